"""Runs cells under a real kernel. Nothing that a cell prints to stdout can change its result."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import tempfile
import time
from pathlib import Path
from typing import IO

from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat import NotebookNode, from_dict

from cell_log import CellLog
from documents import Cell, Json, Notebook, read_outputs
from errors import CannotRun
from kernels import Client, Kernel
from literals import NoLiteral, assignments
from outcomes import CellRun, Execution, Failure
from parameters import InjectedCell
from verdicts import Checks, error_of, exits_cleanly, failure_of, may_raise

START_SECONDS = 120
SHELL_COMMANDS = Path(__file__).with_name("shell_commands.py")


def execute(
    notebook: Notebook, injected: InjectedCell | None, kernel: Kernel, checks: Checks, log: CellLog
) -> Execution:
    # The kernel's own streams stay out of ours, which carries the report.
    with tempfile.TemporaryFile() as kernel_log:
        return asyncio.run(Session(notebook, kernel, kernel_log, checks, log).run(injected))


def code_after(cell: Cell, language: str) -> dict[str, str]:
    """What nbmake's metadata asks to run after the cell, by the name of its setting."""
    try:
        mocks = assignments(cell.mocks, language) if cell.mocks else ""
    except NoLiteral as error:
        raise CannotRun("InvalidNotebook", f"Cannot set the mocks of cell {cell.position}: {error}") from None
    settings = {"mock": mocks, "post_cell_execute": cell.post_cell_execute}
    return {name: source for name, source in settings.items() if source.strip()}


def node_of(source: str) -> NotebookNode:
    node: NotebookNode = from_dict({"cell_type": "code", "source": source, "metadata": {}, "outputs": []})
    return node


class Session:
    def __init__(
        self, notebook: Notebook, kernel: Kernel, kernel_log: IO[bytes], checks: Checks, log: CellLog
    ) -> None:
        self.runs = [CellRun(cell) for cell in notebook.cells]
        self.code_after = [code_after(cell, kernel.language) for cell in notebook.cells]
        self.kernel = kernel
        self.kernel_log = kernel_log
        self.checks = checks
        self.log = log
        self.reply: Json = {}
        self.interrupted = False
        self.cell_timeout = max(checks.get("cellTimeoutSeconds", 0), 0) or None
        cells = [node_of(cell.source) for cell in notebook.cells]
        self.client = Client(
            from_dict({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}),
            log,
            kernel_name=kernel.name,
            resources={"metadata": {"path": str(notebook.path.parent.resolve())}},
            startup_timeout=START_SECONDS,
            # Output that is slow to arrive after the reply would otherwise be dropped.
            iopub_timeout=300,
            shutdown_kernel="immediate",
            allow_errors=True,
            record_timing=False,
            on_cell_executed=self.note_reply,
        )

    def note_reply(self, execute_reply: Json, **_: object) -> None:
        self.reply = execute_reply["content"]
        # IPython's own exit(1) raises nothing. It asks to quit, and passes its argument on under this name.
        for request in self.reply.get("payload") or []:
            if request.get("source") == "ask_exit" and self.reply.get("status") == "ok":
                code = str(request.get("keepkernel") or 0)
                self.reply = {**self.reply, "status": "error", "ename": "SystemExit", "evalue": code}

    async def run(self, injected: InjectedCell | None) -> Execution:
        async with contextlib.AsyncExitStack() as stack:
            try:
                kernel = self.client.async_setup_kernel(stdout=self.kernel_log, stderr=self.kernel_log)
                await stack.enter_async_context(kernel)
            except (OSError, RuntimeError) as error:
                message = f"The kernel did not start: {error}\n{self.last_words()}"
                raise CannotRun("KernelFailed", message.strip()) from None
            self.stop_on_signal()
            await self.run_cells(injected)
        # A later cell may have updated the display of an earlier one.
        for run in self.runs:
            run.outputs = read_outputs(run.raw_outputs)
        return Execution(self.runs, self.client.widgets.as_saved())

    async def run_cells(self, injected: InjectedCell | None) -> None:
        if self.kernel.language == "python" and self.runs:
            # In a namespace of its own, so that the notebook sees none of its names.
            call = f"exec({SHELL_COMMANDS.read_text(encoding='utf-8')!r}, {{'__name__': 'evenkeel'}})"
            # The kernel's Python may be too old to read it.
            source = f"if __import__('sys').version_info >= (3, 7): {call}"
            await self.set_up(source, "KernelFailed", "The kernel could not be prepared")
        for run in self.runs:
            if injected and injected.position == run.cell.position:
                await self.set_up(injected.source, "InvalidParameters", "The kernel refused the parameters")
            is_skipped = "skip" in run.cell.markers or (injected and "injected" in run.cell.markers)
            if run.cell.kind != "code" or is_skipped:
                continue
            ends_notebook = await self.run_cell(run)
            self.log.ended(run)
            if ends_notebook:
                return

    async def set_up(self, source: str, reason: str, message: str) -> None:
        failure = await self.run_hidden(source, timeout=START_SECONDS)
        # After an interruption, the next cell is the one that reports it.
        if failure and not self.interrupted:
            raise CannotRun(reason, f"{message}: {failure.message}")

    async def run_cell(self, run: CellRun) -> bool:
        """Returns whether the notebook ends here."""
        run.ran, run.started, started = True, time.time(), time.monotonic()
        await self.send(run, run.cell.position, self.cell_timeout)
        reply = self.reply
        run.count = reply.get("execution_count")
        run.outputs = read_outputs(run.raw_outputs)
        run.failure = run.failure or failure_of(run, reply, self.checks)
        # As in nbmake, nothing runs after a cell that raised, even if it may.
        if not run.failure and not error_of(run, reply):
            run.failure = await self.run_code_after(run.cell)
        run.seconds = time.monotonic() - started
        return bool(run.failure) or (exits_cleanly(reply) and not may_raise(run, self.checks))

    async def run_code_after(self, cell: Cell) -> Failure | None:
        for name, source in self.code_after[cell.position].items():
            failure = await self.run_hidden(source, self.cell_timeout)
            if failure:
                return failure._replace(message=f"in its {name}, {failure.message}")
        return None

    async def run_hidden(self, source: str, timeout: float | None) -> Failure | None:
        """Runs code that is no cell of the notebook. Its outputs are not kept, and IPython does not count it."""
        cells = self.client.nb.cells
        cells.append(node_of(source))
        run = CellRun(self.runs[0].cell)
        await self.send(run, len(cells) - 1, timeout, store_history=False)
        return run.failure or error_of(run, self.reply)

    async def send(
        self, run: CellRun, position: int, timeout: float | None, store_history: bool = True
    ) -> None:
        """Notes the outputs, and a failure if the kernel gives no reply."""
        node = self.client.nb.cells[position]
        self.reply = {"status": "ok"}
        try:
            if self.interrupted:
                raise asyncio.CancelledError
            await self.client.run(node, position, run.captured, timeout, store_history)
        except CellTimeoutError:
            run.failure = Failure("CellTimeout", f"it ran for longer than its limit of {timeout:g} s.")
        except (DeadKernelError, asyncio.CancelledError):
            run.failure = (
                Failure("Interrupted", "it was still running when the run was stopped.")
                if self.interrupted
                else Failure(
                    "KernelDied", "the kernel died. It may have run out of memory.", self.last_words()
                )
            )
        run.raw_outputs = node.outputs

    def stop_on_signal(self) -> None:
        """A run that is out of time still says how far it came."""
        task = asyncio.current_task()

        def stop() -> None:
            if task and not self.interrupted:
                self.interrupted = True
                task.cancel()

        with contextlib.suppress(NotImplementedError):  # on Windows
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, stop)

    def last_words(self) -> str:
        """The end of the kernel's log. A line that was cut could hold half a secret, which no mask fits."""
        start = max(0, self.kernel_log.seek(0, os.SEEK_END) - 1500)
        self.kernel_log.seek(start)
        text = self.kernel_log.read().decode(errors="replace")
        return text.partition("\n")[2] if start else text

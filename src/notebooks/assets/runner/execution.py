"""Runs cells under a real kernel. Nothing that a cell prints to stdout can change its result."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import tempfile
import time
from typing import IO, Any

from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbclient.util import ensure_async
from nbformat import NotebookNode, from_dict

from cell_log import CellLog
from documents import Json, Notebook, read_outputs
from errors import CannotRun
from outcomes import CellRun, Failure
from parameters import InjectedCell
from verdicts import Checks, exits_cleanly, failure_of, may_raise

START_SECONDS = 120


def execute(
    notebook: Notebook, injected: InjectedCell | None, kernel: str | None, checks: Checks, log: CellLog
) -> list[CellRun]:
    if not hasattr(NotebookClient, "on_cell_executed"):
        raise CannotRun("RunnerMissing", "This nbclient is too old. Install version 0.6 or later.")
    name = kernel or notebook.kernel or "python3"
    installed = sorted(KernelSpecManager().find_kernel_specs())
    if name.lower() not in installed:
        known = (
            f"Install it, or choose one of: {', '.join(installed)}." if installed else "Install ipykernel."
        )
        raise CannotRun("KernelMissing", f'There is no kernel named "{name}". {known}')
    language = KernelSpecManager().get_kernel_spec(name).language if injected else "python"
    if language.lower() != "python":
        raise CannotRun(
            "InvalidParameters", f'Parameters need a Python kernel, but "{name}" runs {language}.'
        )
    # The kernel's own streams stay out of ours, which carries the report.
    with tempfile.TemporaryFile() as kernel_log:
        return asyncio.run(Session(notebook, name, kernel_log, checks, log).run(injected))


class LoggingClient(NotebookClient):
    cell_log: CellLog

    def output(self, *args: Any, **kwargs: Any) -> NotebookNode | None:
        output = super().output(*args, **kwargs)
        if output:
            self.cell_log.output(output)
        return output


class Session:
    def __init__(
        self, notebook: Notebook, kernel: str, kernel_log: IO[bytes], checks: Checks, log: CellLog
    ) -> None:
        self.runs = [CellRun(cell) for cell in notebook.cells]
        self.kernel_log = kernel_log
        self.checks = checks
        self.log = log
        self.reply: Json = {}
        self.interrupted = False
        self.cell_timeout = max(checks.get("cellTimeoutSeconds", 0), 0) or None
        cells = [
            {"cell_type": cell.kind, "source": cell.source, "metadata": {}, "outputs": []}
            for cell in notebook.cells
        ]
        self.client = LoggingClient(
            from_dict({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}),
            timeout_func=lambda _: self.cell_timeout,
            kernel_name=kernel,
            resources={"metadata": {"path": str(notebook.path.parent.resolve())}},
            startup_timeout=START_SECONDS,
            # Output that is slow to arrive after the reply would otherwise be dropped.
            iopub_timeout=300,
            shutdown_kernel="immediate",
            allow_errors=True,
            record_timing=False,
            store_widget_state=False,
            on_cell_executed=self.note_reply,
        )
        self.client.cell_log = log

    def note_reply(self, execute_reply: Json, **_: object) -> None:
        self.reply = execute_reply["content"]
        # IPython's own exit(1) raises nothing. It asks to quit, and passes its argument on under this name.
        for request in self.reply.get("payload") or []:
            if request.get("source") == "ask_exit" and self.reply.get("status") == "ok":
                code = str(request.get("keepkernel") or 0)
                self.reply = {**self.reply, "status": "error", "ename": "SystemExit", "evalue": code}

    async def run(self, injected: InjectedCell | None) -> list[CellRun]:
        async with contextlib.AsyncExitStack() as stack:
            try:
                kernel = self.client.async_setup_kernel(stdout=self.kernel_log, stderr=self.kernel_log)
                await stack.enter_async_context(kernel)
            except (OSError, RuntimeError) as error:
                message = f"The kernel did not start: {error}\n{self.last_words()}"
                raise CannotRun("KernelFailed", message.strip()) from None
            self.stop_on_signal()
            for run in self.runs:
                if injected and injected.position == run.cell.position:
                    await self.set_parameters(injected)
                is_skipped = "skip" in run.cell.markers or (injected and "injected" in run.cell.markers)
                if run.cell.kind != "code" or is_skipped:
                    continue
                await self.run_cell(run)
                self.log.ended(run)
                if run.failure or (exits_cleanly(self.reply) and not may_raise(run, self.checks)):
                    break
        # A later cell may have updated the display of an earlier one.
        for run in self.runs:
            self.collect_outputs(run)
        return self.runs

    async def set_parameters(self, injected: InjectedCell) -> None:
        """Outside the history, so that the cells get the execution counts that they have without parameters."""
        assert self.client.kc
        request = await ensure_async(self.client.kc.execute(injected.source, silent=True))
        reply = (await self.client.async_wait_for_reply(request) or {}).get("content", {})
        if reply.get("status") != "ok":
            raise CannotRun("InvalidParameters", f"The kernel refused the parameters: {reply.get('evalue')}")

    async def run_cell(self, run: CellRun) -> None:
        run.ran, started, self.reply = True, time.monotonic(), {}
        if not run.cell.source.strip():
            return
        try:
            await self.client.async_execute_cell(self.client.nb.cells[run.cell.position], run.cell.position)
        except CellTimeoutError:
            run.failure = Failure(
                "CellTimeout", f"it ran for longer than its limit of {self.cell_timeout:g} s."
            )
        except (DeadKernelError, asyncio.CancelledError):
            run.failure = (
                Failure("Interrupted", "it was still running when the run was stopped.")
                if self.interrupted
                else Failure(
                    "KernelDied", "the kernel died. It may have run out of memory.", self.last_words()
                )
            )
        run.seconds = time.monotonic() - started
        self.collect_outputs(run)
        run.count = self.reply.get("execution_count")
        run.failure = run.failure or failure_of(run, self.reply, self.checks)

    def collect_outputs(self, run: CellRun) -> None:
        run.raw_outputs = self.client.nb.cells[run.cell.position].outputs
        run.outputs = read_outputs(run.raw_outputs)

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

"""Runs cells under a real kernel. The kernel's reply decides each result, and never its output."""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import tempfile
import time
from typing import IO, Any, Callable

from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import DeadKernelError
from nbformat import from_dict

from documents import Notebook, read_outputs
from outcomes import CannotRun, CellRun, Failure

START_SECONDS = 120
CLEAN_EXITS = ("", "0", "None")


def execute(notebook: Notebook, kernel: str | None, on_cell: Callable[[CellRun], None]) -> list[CellRun]:
    if not hasattr(NotebookClient, "on_cell_executed"):
        raise CannotRun("RunnerMissing", "This nbclient is too old. Install version 0.6 or later.")
    name = kernel or notebook.kernel or "python3"
    installed = sorted(KernelSpecManager().find_kernel_specs())
    if name.lower() not in installed:
        known = (
            f"Install it, or choose one of: {', '.join(installed)}." if installed else "Install ipykernel."
        )
        raise CannotRun("KernelMissing", f'There is no kernel named "{name}". {known}')
    # The kernel's own streams stay out of ours, which carries the report.
    with tempfile.TemporaryFile() as kernel_log:
        return asyncio.run(Session(notebook, name, kernel_log).run(on_cell))


class Session:
    def __init__(self, notebook: Notebook, kernel: str, kernel_log: IO[bytes]) -> None:
        self.runs = [CellRun(cell) for cell in notebook.cells]
        self.kernel_log = kernel_log
        self.reply: dict[str, Any] = {}
        self.interrupted = False
        cells = [
            {"cell_type": cell.kind, "source": cell.source, "metadata": {}, "outputs": []}
            for cell in notebook.cells
        ]
        self.client = NotebookClient(
            from_dict({"nbformat": 4, "nbformat_minor": 4, "metadata": {}, "cells": cells}),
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

    def note_reply(self, execute_reply: dict[str, Any], **_: object) -> None:
        self.reply = execute_reply["content"]

    async def run(self, on_cell: Callable[[CellRun], None]) -> list[CellRun]:
        async with contextlib.AsyncExitStack() as stack:
            try:
                kernel = self.client.async_setup_kernel(stdout=self.kernel_log, stderr=self.kernel_log)
                await stack.enter_async_context(kernel)
            except (OSError, RuntimeError) as error:
                message = f"The kernel did not start: {error}\n{self.last_words()}"
                raise CannotRun("KernelFailed", message.strip()) from None
            self.stop_on_signal()
            for run in self.runs:
                if run.cell.kind != "code" or "skip" in run.cell.markers:
                    continue
                goes_on = await self.run_cell(run)
                on_cell(run)
                if not goes_on:
                    break
        # A later cell may have updated the display of an earlier one.
        for run, cell in zip(self.runs, self.client.nb.cells):
            run.outputs = read_outputs(cell.outputs)
        return self.runs

    async def run_cell(self, run: CellRun) -> bool:
        """Returns whether the next cell is to run."""
        run.ran, started = True, time.monotonic()
        if not run.cell.source.strip():
            return True
        self.reply = {}
        try:
            await self.client.async_execute_cell(self.client.nb.cells[run.cell.position], run.cell.position)
        except (DeadKernelError, asyncio.CancelledError):
            run.failure = (
                Failure("Interrupted", "it was still running when the run was stopped.")
                if self.interrupted
                else Failure(
                    "KernelDied", "the kernel died. It may have run out of memory.", self.last_words()
                )
            )
            return False
        finally:
            run.seconds = time.monotonic() - started

        run.count = self.reply.get("execution_count")
        if self.reply.get("status") == "ok" or "may-raise" in run.cell.markers:
            return True
        name, value = self.reply.get("ename", "Aborted"), str(self.reply.get("evalue", ""))
        if name != "SystemExit" or value not in CLEAN_EXITS:
            run.failure = Failure(
                "CellFailed", f"{name}: {value}", "\n".join(self.reply.get("traceback", []))
            )
        return False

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

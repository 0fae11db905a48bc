"""Finds a kernel, and is its client."""

from __future__ import annotations

from typing import Any, NamedTuple

from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbformat import NotebookNode
from nbformat.v4 import output_from_msg

from cell_log import CellLog
from documents import Json
from errors import CannotRun
from widgets import Widgets

OUTPUT_TYPES = ("stream", "display_data", "execute_result", "error")


class Kernel(NamedTuple):
    name: str
    #: In lower case.
    language: str


def find_kernel(name: str) -> Kernel:
    if not hasattr(NotebookClient, "on_cell_executed"):
        raise CannotRun("RunnerMissing", "This nbclient is too old. Install version 0.6 or later.")
    specs = KernelSpecManager()
    installed = sorted(specs.find_kernel_specs())
    if name.lower() not in installed:
        known = (
            f"Install it, or choose one of: {', '.join(installed)}." if installed else "Install ipykernel."
        )
        raise CannotRun("KernelMissing", f'There is no kernel named "{name}". {known}')
    return Kernel(name, specs.get_kernel_spec(name).language.lower())


class Client(NotebookClient):
    """nbclient, with widgets that send nothing while a cell runs.

    nbclient's own Output widget answers each output on the shell socket, while a poll of that socket waits for the
    cell's reply. ZeroMQ signals a socket's activity only once, and jupyter_client sends through a second handle that
    asyncio does not know. So a send can use up the signal of the reply, and then the poll never ends.
    """

    def __init__(self, notebook: NotebookNode, cell_log: CellLog, **options: Any) -> None:
        super().__init__(notebook, **options)
        self.cell_log = cell_log
        self.widgets = Widgets()
        self.captured: list[Json] = []

    async def run(
        self,
        cell: NotebookNode,
        position: int,
        captured: list[Json],
        timeout: float | None,
        store_history: bool,
    ) -> None:
        """Adds to `captured` what the cell shows inside widgets."""
        assert self.kc
        for update in self.widgets.take_updates():
            self.kc.shell_channel.send(self.kc.session.msg("comm_msg", update))
        self.captured = captured
        # Unlike the setting `timeout`, this takes a fraction of a second.
        self.set_trait("timeout_func", lambda _: timeout)
        await self.async_execute_cell(cell, position, store_history=store_history)

    def handle_comm_msg(self, outs: list[NotebookNode], msg: Json, cell_index: int) -> None:
        self.widgets.handle(msg)

    def clear_output(self, outs: list[NotebookNode], msg: Json, cell_index: int) -> None:
        widget = self.widgets.capturing(msg)
        if widget:
            widget.clear(wait=bool(msg["content"].get("wait")))
        else:
            super().clear_output(outs, msg, cell_index)

    def output(
        self, outs: list[NotebookNode], msg: Json, display_id: str | None, cell_index: int
    ) -> NotebookNode | None:
        widget = self.widgets.capturing(msg)
        output: NotebookNode | None
        if widget and msg["msg_type"] in OUTPUT_TYPES:
            output = output_from_msg(msg)
            widget.show(output)
            # Pictures are left out, since an animation would keep each of its frames.
            if msg["msg_type"] in ("stream", "error"):
                self.captured.append(output)
        else:
            output = super().output(outs, msg, display_id, cell_index)
        if output:
            self.cell_log.output(output)
        return output

"""The front end's half of Jupyter's widgets: it keeps their state, and takes what an Output widget captures."""

from __future__ import annotations

import base64
from dataclasses import dataclass, field

from documents import Json, joined_streams

COMM_TARGET = "jupyter.widget"
STATE_TYPE = "application/vnd.jupyter.widget-state+json"


@dataclass
class Widget:
    state: Json = field(default_factory=dict)
    #: Binary values, by their path in the state.
    buffers: dict[tuple[str | int, ...], bytes] = field(default_factory=dict)
    clears_on_next_output: bool = False
    #: Whether it has outputs that the kernel has not been told of.
    is_ahead_of_kernel: bool = False

    def show(self, output: Json) -> None:
        if self.clears_on_next_output:
            self.clear(wait=False)
        self.state.setdefault("outputs", []).append(output)
        self.is_ahead_of_kernel = True

    def clear(self, wait: bool) -> None:
        self.clears_on_next_output = wait
        if not wait:
            self.state["outputs"], self.is_ahead_of_kernel = [], True

    def as_saved(self) -> Json:
        saved = {
            name: self.state.get(f"_{name}")
            for name in ("model_name", "model_module", "model_module_version")
        }
        buffers = [
            {"path": list(path), "encoding": "base64", "data": base64.b64encode(data).decode()}
            for path, data in self.buffers.items()
        ]
        return {**saved, "state": self.state, **({"buffers": buffers} if buffers else {})}


class Widgets:
    def __init__(self) -> None:
        self.by_id: dict[str, Widget] = {}
        #: The Output widgets that a `with` has entered, innermost last.
        self.entered: dict[str, Widget] = {}

    def handle(self, message: Json) -> None:
        """Takes a comm message from the kernel."""
        kind, content = message["msg_type"], message["content"]
        name, data = content["comm_id"], content.get("data") or {}
        if kind == "comm_open" and content.get("target_name") == COMM_TARGET:
            self.by_id[name] = Widget()
        if kind == "comm_close":
            self.by_id.pop(name, None)
            self.entered.pop(name, None)
        widget = self.by_id.get(name)
        if not widget or "state" not in data:
            return
        state, paths = data["state"], [tuple(path) for path in data.get("buffer_paths") or []]
        widget.state.update(state)
        widget.buffers = {path: old for path, old in widget.buffers.items() if path[0] not in state}
        widget.buffers.update(zip(paths, map(bytes, message.get("buffers") or [])))
        if widget.state.get("_model_name") == "OutputModel" and "msg_id" in state:
            if state["msg_id"]:
                self.entered[name] = widget
            else:
                self.entered.pop(name, None)

    def capturing(self, message: Json) -> Widget | None:
        """The widget that shows this output in the cell's place."""
        request = message["parent_header"].get("msg_id")
        return next(
            (each for each in reversed(self.entered.values()) if each.state["msg_id"] == request), None
        )

    def take_updates(self) -> list[Json]:
        """The comm messages that tell the kernel what its Output widgets now show."""
        updates = []
        for name, widget in self.by_id.items():
            if widget.is_ahead_of_kernel:
                widget.is_ahead_of_kernel = False
                outputs = widget.state["outputs"] = joined_streams(widget.state["outputs"])
                data = {"method": "update", "state": {"outputs": outputs}, "buffer_paths": []}
                updates.append({"comm_id": name, "data": data})
        return updates

    def as_saved(self) -> dict[str, Json]:
        return {name: widget.as_saved() for name, widget in self.by_id.items()}

"""The executed notebook: the file as it was read, with this run's outputs and no secret."""

from __future__ import annotations

import base64
import gzip
import hashlib
import json
import os
import shutil
import uuid
from functools import partial
from pathlib import Path
from typing import Any, TypedDict

import cell_log
from documents import INJECTED_TAG, Json, Notebook, is_json, joined_streams, object_at, text_of
from errors import CannotRun
from masking import Masker
from outcomes import CellRun, Execution
from parameters import InjectedCell
from widgets import STATE_TYPE

#: After compression. As base64 it is a third larger, and with the cells' output it stays under 10 MiB.
LARGEST_IN_LOG = 5 * 2**20
LOG_PREFIX = "executed-notebook: "
LOG_LINE = 8000


class LoggedNotebook(TypedDict):
    digest: str
    outputsLeftOut: int


def executed_notebook(
    notebook: Notebook, execution: Execution, injected: InjectedCell | None, masker: Masker
) -> Json:
    runs = execution.runs
    cells = [executed_cell(run, masker) for run in runs]
    if injected:
        # It takes the place of any that an earlier run left, and those come no sooner than its position.
        cells = [cell for cell, run in zip(cells, runs) if "injected" not in run.cell.markers]
        has_ids = any(cell.id for cell in notebook.cells)
        cell = {
            "cell_type": "code",
            **({"id": INJECTED_TAG} if has_ids else {}),
            "metadata": {"tags": [INJECTED_TAG]},
            "source": lines_of(masker.coloured(injected.source)),
            "execution_count": None,
            "outputs": [],
        }
        cells.insert(injected.position, cell)
    # The state that the file had belongs to the widgets of an earlier run.
    metadata = {
        name: item for name, item in object_at(notebook.stored, "metadata").items() if name != "widgets"
    }
    if execution.widgets:
        state = {name: masked_widget(widget, masker) for name, widget in execution.widgets.items()}
        metadata["widgets"] = {STATE_TYPE: {"version_major": 2, "version_minor": 0, "state": state}}
    return {**notebook.stored, "metadata": metadata, "cells": cells}


def masked_widget(widget: Json, masker: Masker) -> Json:
    state = dict(widget["state"])
    outputs = state.pop("outputs", []) if widget["model_name"] == "OutputModel" else None
    state = masked_json(state, masker)
    if outputs is not None:
        state["outputs"] = [masked_output(output, masker) for output in joined_streams(outputs)]
    return {**widget, "state": state}


def executed_cell(run: CellRun, masker: Masker) -> Json:
    cell = {**run.cell.stored, "source": lines_of(masker.coloured(run.cell.source))}
    if run.cell.kind != "code":
        return cell
    if "skip" in run.cell.markers:
        return {**cell, "outputs": [masked_output(output, masker) for output in cell.get("outputs") or []]}
    outputs = joined_streams(run.raw_outputs)
    if run.failure and not any(output["output_type"] == "error" for output in outputs):
        reason, message, detail = run.failure
        traceback = [f"{reason}: {message}", *detail.splitlines()]
        outputs.append({"output_type": "error", "ename": reason, "evalue": message, "traceback": traceback})
    return {
        **cell,
        "execution_count": run.count,
        "outputs": [masked_output(each, masker) for each in outputs],
    }


def masked_json(value: Any, masker: Masker) -> Any:
    if isinstance(value, dict):
        return {masker.coloured(key): masked_json(item, masker) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_json(item, masker) for item in value]
    return masker.coloured(value) if isinstance(value, str) else value


def masked_output(output: Json, masker: Masker) -> Json:
    masked = partial(masked_json, masker=masker)

    def masked_data(mime: str, data: Any) -> Any:
        if is_json(mime):
            return masked(data)
        # A short secret can occur in base64 by chance, and masking it would only break the picture.
        is_base64 = mime == "application/pdf" or (mime.startswith("image/") and mime != "image/svg+xml")
        return data if is_base64 else lines_of(masked(text_of(data)))

    if output["output_type"] == "stream":
        return {**output, "text": lines_of(masked(text_of(output["text"])))}
    if output["output_type"] == "error":
        return {
            **output,
            "evalue": masked(output["evalue"]),
            "traceback": masked(output.get("traceback", [])),
        }
    data = {mime: masked_data(mime, each) for mime, each in output["data"].items()}
    return {**output, "data": data, "metadata": masked(output.get("metadata", {}))}


def lines_of(text: str) -> list[str]:
    return text.splitlines(keepends=True)


def as_saved(value: object) -> bytes:
    """As Jupyter saves it, so that an updated golden copy has a short diff."""
    return f"{json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False)}\n".encode(errors="replace")


def check_writable(path: Path) -> None:
    """Comes before the cells, which may run for hours."""
    if path.is_dir():
        raise CannotRun("OutputNotWritable", f"Cannot write {path}: it is a folder. Name a file.")
    write_notebook(path, None)


def write_notebook(path: Path, notebook: Json | None) -> None:
    """Replaces the file in one step, so that a full disk cannot leave half of it."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(as_saved(notebook))
            if notebook:
                if target.exists():
                    shutil.copymode(target, draft)
                draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        fix = "Choose a place that has room and that this user may write to."
        raise CannotRun("OutputNotWritable", f"Cannot write {path}: {error.strerror}. {fix}") from None


def print_notebook(notebook: Json) -> LoggedNotebook | None:
    """Writes it to the log, without its largest outputs if it is too large. If that does not help, it is None."""
    packed, left_out = pack(notebook), 0
    excess = len(packed) - LARGEST_IN_LOG
    outputs = [output for cell in notebook["cells"] for output in cell.get("outputs") or []]
    widgets = object_at(notebook, "metadata", "widgets", STATE_TYPE)
    parts = [*outputs, widgets] if widgets else outputs
    sizes = [(len(pack(part)), part) for part in parts] if excess > 0 else []
    for size, part in sorted(sizes, key=lambda each: each[0], reverse=True):
        note = "This output was left out for its size. A job with spec.output keeps all outputs.\n"
        if part is widgets:
            del notebook["metadata"]["widgets"]
        else:
            part.clear()
            part.update(output_type="stream", name="stderr", text=[note])
        left_out, excess = left_out + 1, excess - size
        if excess <= 0:
            packed = pack(notebook)
            excess = len(packed) - LARGEST_IN_LOG
        if excess <= 0:
            break
    if excess > 0:
        return None
    text = base64.b64encode(packed).decode()
    for start in range(0, len(text), LOG_LINE):
        cell_log.write(LOG_PREFIX + text[start : start + LOG_LINE])
    return {"digest": f"sha256:{hashlib.sha256(text.encode()).hexdigest()}", "outputsLeftOut": left_out}


def pack(value: object) -> bytes:
    # The quickest level, since a pod that is out of time has only its grace period for this.
    return gzip.compress(as_saved(value), compresslevel=1)

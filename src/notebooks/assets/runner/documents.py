"""Reads notebooks into one form, however they were saved."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Dict, Iterable, Mapping, NamedTuple

from errors import CannotRun

#: An object of the notebook format or of the kernel's protocol.
Json = Dict[str, Any]

INJECTED_TAG = "injected-parameters"
MARKERS = {
    "parameters": "parameters",
    INJECTED_TAG: "injected",
    "skip-execution": "skip",
    "nbval-skip": "skip",
    "raises-exception": "may-raise",
    "nbval-raises-exception": "may-raise",
    "nbval-ignore-output": "ignore-output",
    "pytest-validate-ignore-output": "ignore-output",
    "nbval-check-output": "check-output",
}
MARKER_COMMENT = re.compile(r"^[ \t]*#+[ \t]*((?:NBVAL|PYTEST_VALIDATE)_[A-Z_]+)[ \t]*$", re.MULTILINE)


class Output(NamedTuple):
    kind: str
    #: Text by stream name, by MIME type, or under "error".
    parts: dict[str, str]


class Cell(NamedTuple):
    position: int
    #: Empty before version 4.5 of the format.
    id: str
    kind: str
    source: str
    markers: frozenset[str]
    execution_count: int | None
    outputs: list[Output]
    #: nbmake's settings, in metadata.nbmake: values to assign after the cell, and code to run after that.
    mocks: Json
    post_cell_execute: str
    stored: Json


class Notebook(NamedTuple):
    path: Path
    kernel: str | None
    #: nbmake's settings, in metadata.execution.
    execution: Json
    cells: list[Cell]
    stored: Json


def read_notebook(path: Path) -> Notebook:
    def refuse(why: str) -> CannotRun:
        return CannotRun("InvalidNotebook", f"{path} is not a notebook that can be read: {why}.")

    try:
        content = path.read_bytes()
    except OSError as error:
        raise CannotRun(
            "NotebookNotFound", f"Cannot read {path}: {error.strerror}. Check the path."
        ) from None
    if content.startswith(b"version https://git-lfs"):
        raise refuse("it is a Git LFS pointer. Commit the notebook itself")
    try:
        document = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise refuse(f"it is not JSON ({error}). Save it from Jupyter, as UTF-8") from None
    if not isinstance(document, dict) or "nbformat" not in document:
        raise refuse('it has no "nbformat" field')
    if document["nbformat"] != 4:
        raise refuse("its format is not version 4. Convert it with `jupyter nbconvert --to notebook`")
    if not isinstance(document.get("cells"), list):
        raise refuse('it has no list of "cells"')

    cells = []
    for position, cell in enumerate(document["cells"]):
        try:
            cells.append(read_cell(position, cell))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise refuse(f"cell {position} is malformed ({type(error).__name__}: {error})") from None
    kernel = object_at(document, "metadata", "kernelspec").get("name")
    return Notebook(
        path, kernel and str(kernel), object_at(document, "metadata", "execution"), cells, document
    )


def object_at(document: Json, *path: str) -> Json:
    for name in path:
        document = document[name] if isinstance(document.get(name), dict) else {}
    return document


def read_cell(position: int, cell: Json) -> Cell:
    if cell["cell_type"] not in ("code", "markdown", "raw"):
        raise ValueError("cell_type must be code, markdown or raw")
    source = text_of(cell["source"])
    comments = [name.lower().replace("_", "-") for name in MARKER_COMMENT.findall(source)]
    tags = (cell.get("metadata") or {}).get("tags") or []
    markers = frozenset(MARKERS[name] for name in [*tags, *comments] if name in MARKERS)
    outputs = read_outputs(cell.get("outputs") or [])
    name, count = str(cell.get("id") or ""), cell.get("execution_count")
    return Cell(position, name, cell["cell_type"], source, markers, count, outputs, *read_nbmake(cell), cell)


def read_nbmake(cell: Json) -> tuple[Json, str]:
    settings = object_at(cell, "metadata", "nbmake")
    mocks, lines = settings.get("mock") or {}, pieces_of(settings.get("post_cell_execute") or [])
    if not isinstance(mocks, dict):
        raise TypeError("metadata.nbmake.mock must map names to values")
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise TypeError("metadata.nbmake.post_cell_execute must be a list of lines")
    return mocks, text_of("\n".join(lines))


def read_outputs(outputs: Iterable[Mapping[str, Any]]) -> list[Output]:
    """Streams come first, each whole, since timing alone decides how a kernel cuts and orders them."""
    streams: dict[str, list[str]] = {}
    others = []
    for output in outputs:
        kind = output["output_type"]
        if kind == "stream":
            streams.setdefault(output["name"], []).extend(pieces_of(output["text"]))
        elif kind == "error":
            others.append(Output(kind, {"error": f"{output['ename']}: {output['evalue']}"}))
        else:
            others.append(Output(kind, {mime: data_of(mime, data) for mime, data in output["data"].items()}))
    merged = [(name, as_displayed(text_of(pieces))) for name, pieces in sorted(streams.items())]
    return [Output("stream", {name: text}) for name, text in merged if text] + others


def joined_streams(outputs: list[Json]) -> list[Json]:
    """Joins the chunks that follow each other, and those of one line, which may each hold half a secret."""
    joined: list[Json] = []
    last: dict[str, Json] = {}
    for output in outputs:
        if output["output_type"] != "stream":
            joined.append(output)
            continue
        earlier = last.get(output["name"])
        if not earlier or (earlier is not joined[-1] and earlier["text"][-1].endswith("\n")):
            earlier = last[output["name"]] = {**output, "text": []}
            joined.append(earlier)
        earlier["text"].append("".join(output["text"]))
    return [{**each, "text": "".join(each["text"])} if "text" in each else each for each in joined]


def pieces_of(text: str | list[str]) -> list[str]:
    return [text] if isinstance(text, str) else text


def text_of(text: str | list[str]) -> str:
    return "".join(pieces_of(text)).replace("\r\n", "\n")


def is_json(mime: str) -> bool:
    return mime.endswith("json")


def data_of(mime: str, data: Any) -> str:
    return json.dumps(data, indent=1, sort_keys=True) if is_json(mime) else text_of(data)


def as_displayed(text: str) -> str:
    """A progress bar draws over itself, and only its last state is kept."""
    if "\r" in text:
        text = "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in text.split("\n"))
    if "\b" not in text:
        return text
    shown: list[str] = []
    for character in text:
        if character != "\b":
            shown.append(character)
        elif shown and shown[-1] != "\n":
            shown.pop()
    return "".join(shown)

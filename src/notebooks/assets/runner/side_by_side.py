"""Writes each cell beside its golden cell, for the HTML report. See src/notebooks/local/side-by-side.ts."""

from __future__ import annotations

import json
from pathlib import Path

from comparison import Comparison, Pair
from documents import Cell, Output
from line_diff import line_diff
from masking import COLOUR
from outcomes import CellRun

LONGEST_TEXT = 100_000


def write_side_by_side(path: Path, runs: list[CellRun], comparison: Comparison | None) -> None:
    pairs = comparison.pairs if comparison else [Pair(run, None, run.outputs) for run in runs]
    path.write_text(json.dumps([row_of(pair, comparison) for pair in pairs]))


def row_of(pair: Pair, comparison: Comparison | None) -> dict[str, object]:
    row: dict[str, object] = {"matches": pair.matches, "overlays": [draw() for draw in pair.overlays]}
    if pair.why_not_compared:
        row["whyNotCompared"] = pair.why_not_compared
    run, golden, difference = pair.run, pair.golden, pair.difference
    if run:
        shown = [output for output in pair.actual if not (run.failure and output.kind == "error")]
        row["actual"] = side_of(run.cell, shown)
        row["status"] = run.status
        if run.ran:
            row["duration"] = run.duration
        if run.failure:
            row["failure"] = {"message": cut(run.failure.message), "detail": cut(run.failure.detail)}
    if golden:
        row["golden"] = side_of(golden, pair.expected)
    if comparison and difference and difference.kind == "output_mismatch":
        row["diff"] = line_diff(cut(difference.expected), cut(difference.actual), comparison.same)
    return row


def side_of(cell: Cell, outputs: list[Output]) -> dict[str, object]:
    bundles = [
        {name: text if name.startswith("image/") else cut(text) for name, text in output.parts.items()}
        for output in outputs
    ]
    return {"index": cell.position, "kind": cell.kind, "source": cut(cell.source), "outputs": bundles}


def cut(text: str) -> str:
    return COLOUR.sub("", text[:LONGEST_TEXT]) + ("… [cut]" if len(text) > LONGEST_TEXT else "")

"""Compares a run with a golden notebook, cell by cell."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import zip_longest
from typing import Callable, NamedTuple

from documents import Cell, Output
from matching import Matcher
from noise import without_random_ids
from outcomes import CellRun
from pairing import pair_cells

#: They differ from run to run though nothing has changed.
NEVER_COMPARED = ("image/png", "image/jpeg", "application/pdf", "application/vnd.jupyter.widget-view+json")


class Difference(NamedTuple):
    position: int
    cell_kind: str
    kind: str
    severity: str
    expected: str
    actual: str


@dataclass
class Pair:
    run: CellRun | None
    golden: Cell | None
    compared: bool = False
    difference: Difference | None = None


@dataclass
class Comparison:
    strategy: str
    same: Callable[[str, str], bool]
    pairs: list[Pair]
    differences: list[Difference]
    matched: int
    #: How many of the cells that matched have an output that was compared.
    matched_outputs: int


def compare(runs: list[CellRun], golden: list[Cell], matcher: Matcher) -> Comparison:
    # A cell of injected parameters belongs to one run, and not to the notebook.
    ours, theirs = (
        [cell for cell in cells if "injected" not in cell.markers]
        for cells in ([run.cell for run in runs], golden)
    )
    pairs = [Pair(cell and runs[cell.position], wanted) for cell, wanted in pair_cells(ours, theirs)]
    for pair in pairs:
        run, wanted = pair.run, pair.golden
        if run and run.failure:
            cell, message = run.cell, run.failure.message
            pair.difference = Difference(cell.position, cell.kind, "execution_error", "critical", "", message)
            break
        if run and wanted:
            pair.compared = is_compared(run, wanted)
            pair.difference = compare_cell(run, wanted, matcher) if pair.compared else None
        elif run:
            cell = run.cell
            pair.difference = Difference(cell.position, cell.kind, "extra_cell", "major", "", cell.source)
        elif wanted:
            pair.difference = Difference(
                wanted.position, wanted.kind, "missing_cell", "major", wanted.source, ""
            )

    matched = [pair.golden for pair in pairs if pair.golden and pair.compared and not pair.difference]
    return Comparison(
        matcher.rules["strategy"],
        matcher.same,
        pairs,
        differences=[pair.difference for pair in pairs if pair.difference],
        matched=len(matched),
        matched_outputs=sum(bool(compared_parts(cell.outputs, matcher)) for cell in matched),
    )


def is_compared(run: CellRun, wanted: Cell) -> bool:
    if run.cell.kind != "code" or wanted.kind != "code":
        return True
    markers = run.cell.markers | wanted.markers
    if "skip" in markers:
        return False
    if "check-output" in markers:
        return True
    return "ignore-output" not in markers and (wanted.execution_count is not None or bool(wanted.outputs))


def compare_cell(run: CellRun, wanted: Cell, matcher: Matcher) -> Difference | None:
    cell = run.cell

    def differs(expected: str, actual: str, severity: str = "major") -> Difference:
        return Difference(cell.position, cell.kind, "output_mismatch", severity, expected, actual)

    if cell.kind != wanted.kind:
        return differs(f"a {wanted.kind} cell", f"a {cell.kind} cell")
    if cell.kind != "code":
        return (
            None if matcher.same(wanted.source, cell.source) else differs(wanted.source, cell.source, "minor")
        )

    expected, actual = compared_parts(wanted.outputs, matcher), compared_parts(run.outputs, matcher)
    if not all(
        a and b and a[0] == b[0] and matcher.same(a[1], b[1]) for a, b in zip_longest(expected, actual)
    ):
        return differs(as_text(expected), as_text(actual))
    if not matcher.rules["ignoreExecutionCount"] and wanted.execution_count != run.count:
        return differs(f"execution count {wanted.execution_count}", f"execution count {run.count}", "minor")
    return None


def compared_parts(outputs: list[Output], matcher: Matcher) -> list[tuple[str, str]]:
    """Each text that is compared, with a label that says what it is."""
    ignored = {*NEVER_COMPARED, *matcher.rules["ignoreOutputTypes"]}
    return [
        (
            name if output.kind in ("stream", "error") else f"{output.kind} {name}",
            text if matcher.rules["strategy"] == "exact" else without_random_ids(name, text),
        )
        for output in outputs
        for name, text in sorted(output.parts.items())
        if output.kind not in ignored and name not in ignored
    ]


def as_text(parts: list[tuple[str, str]]) -> str:
    return "\n".join(f"[{label}]\n{text}" for label, text in parts)

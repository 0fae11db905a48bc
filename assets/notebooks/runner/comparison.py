"""Compares a run with a golden notebook, cell by cell."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Callable, NamedTuple

from documents import Cell, Output
from matching import Matcher
from outcomes import CellRun

#: They differ from run to run though nothing has changed.
NEVER_COMPARED = ("image/png", "image/jpeg", "application/vnd.jupyter.widget-view+json")


class Difference(NamedTuple):
    position: int
    cell_kind: str
    kind: str
    severity: str
    expected: str
    actual: str


@dataclass
class Comparison:
    strategy: str
    same: Callable[[str, str], bool]
    total: int
    matched: int = 0
    matched_code: int = 0
    differences: list[Difference] = field(default_factory=list)


def compare(runs: list[CellRun], golden: list[Cell], matcher: Matcher) -> Comparison:
    result = Comparison(matcher.rules["strategy"], matcher.same, max(len(runs), len(golden)))
    for run, wanted in zip(runs, golden):
        if not is_compared(run, wanted):
            continue
        difference = compare_cell(run, wanted, matcher)
        if difference:
            result.differences.append(difference)
        else:
            result.matched += 1
            result.matched_code += wanted.kind == "code"
        if run.failure:
            return result
    for cell in golden[len(runs) :]:
        result.differences.append(
            Difference(cell.position, cell.kind, "missing_cell", "major", cell.source, "")
        )
    for cell in (run.cell for run in runs[len(golden) :]):
        result.differences.append(
            Difference(cell.position, cell.kind, "extra_cell", "major", "", cell.source)
        )
    return result


def is_compared(run: CellRun, wanted: Cell) -> bool:
    if run.failure or run.cell.kind != "code" or wanted.kind != "code":
        return True
    markers = run.cell.markers | wanted.markers
    if "skip" in markers:
        return False
    if "check-output" in markers:
        return True
    return "ignore-output" not in markers and (wanted.execution_count is not None or bool(wanted.outputs))


def compare_cell(run: CellRun, wanted: Cell, matcher: Matcher) -> Difference | None:
    cell = run.cell

    def differs(
        expected: str, actual: str, severity: str = "major", kind: str = "output_mismatch"
    ) -> Difference:
        return Difference(cell.position, cell.kind, kind, severity, expected, actual)

    if run.failure:
        return differs("", run.failure.message, "critical", "execution_error")
    if cell.kind != wanted.kind:
        return differs(f"a {wanted.kind} cell", f"a {cell.kind} cell")
    if cell.kind != "code":
        return (
            None if matcher.same(wanted.source, cell.source) else differs(wanted.source, cell.source, "minor")
        )

    ignored = {*NEVER_COMPARED, *matcher.rules["ignoreOutputTypes"]}
    expected, actual = labelled(wanted.outputs, ignored), labelled(run.outputs, ignored)
    if not all(
        a and b and a[0] == b[0] and matcher.same(a[1], b[1]) for a, b in zip_longest(expected, actual)
    ):
        return differs(as_text(expected), as_text(actual))
    if not matcher.rules["ignoreExecutionCount"] and wanted.execution_count != run.count:
        return differs(f"execution count {wanted.execution_count}", f"execution count {run.count}", "minor")
    return None


def labelled(outputs: list[Output], ignored: set[str]) -> list[tuple[str, str]]:
    return [
        (name if output.kind in ("stream", "error") else f"{output.kind} {name}", text)
        for output in outputs
        for name, text in sorted(output.parts.items())
        if output.kind not in ignored and name not in ignored
    ]


def as_text(parts: list[tuple[str, str]]) -> str:
    return "\n".join(f"[{label}]\n{text}" for label, text in parts)

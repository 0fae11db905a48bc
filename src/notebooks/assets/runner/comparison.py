"""Compares a run with a golden notebook, cell by cell."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Callable, NamedTuple

from documents import Cell, Json, Notebook, Output, object_at
from matching import Matcher, Rules
from outcomes import CellRun, Execution
from output_parts import Part, compared_parts, has_only_pdf, inside_widgets, widgets_in
from pairing import pair_cells
from times import Period
from widgets import STATE_TYPE

# Why a cell, or some of its output, was not compared.
NEVER_RUN = "never run in the golden notebook"
MARKED = "marked to be left out"
IGNORED = "with only ignored types of output"
ONLY_PDF = "with a PDF"
NO_WIDGET_STATE = "with a widget that has no saved state to compare"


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
    #: The outputs of both, with those inside their widgets.
    actual: list[Output] = field(default_factory=list)
    expected: list[Output] = field(default_factory=list)
    difference: Difference | None = None
    matches: bool = False
    why_not_compared: str | None = None
    has_compared_output: bool = False
    #: For each picture that differs, a function that draws where, as a PNG in base64.
    overlays: list[Callable[[], str]] = field(default_factory=list)


@dataclass
class Comparison:
    strategy: str
    same: Callable[[str, str], bool]
    pairs: list[Pair]

    @property
    def differences(self) -> list[Difference]:
        return [pair.difference for pair in self.pairs if pair.difference]

    @property
    def matched(self) -> int:
        return sum(pair.matches for pair in self.pairs)

    @property
    def has_compared_output(self) -> bool:
        return any(pair.has_compared_output for pair in self.pairs)

    @property
    def golden_was_never_run(self) -> bool:
        """Or it was cleared. A notebook of assertions has no output either, but it has execution counts."""
        return not self.has_compared_output and any(pair.why_not_compared == NEVER_RUN for pair in self.pairs)


def compares_pictures(golden: Notebook, rules: Rules) -> bool:
    widgets = saved_widgets(golden)
    outputs = ([*cell.outputs, *inside_widgets(cell.outputs, widgets)] for cell in golden.cells)
    return any(part.is_picture for each in outputs for part in compared_parts(each, rules))


def saved_widgets(notebook: Notebook) -> dict[str, Json]:
    # Colab leaves out the level of "state".
    saved = object_at(notebook.stored, "metadata", "widgets", STATE_TYPE)
    return object_at(saved, "state") or saved


def compare(execution: Execution, golden: Notebook, matcher: Matcher) -> Comparison:
    runs, widgets = execution.runs, saved_widgets(golden)
    ran = [run for run in runs if run.ran]
    is_whole = not any(run.failure for run in ran)
    if ran:
        matcher.period = Period(ran[0].started, ran[-1].started + ran[-1].seconds)
    # A cell of injected parameters belongs to one run, and not to the notebook.
    ours, theirs = (
        [cell for cell in cells if "injected" not in cell.markers]
        for cells in ([run.cell for run in runs], golden.cells)
    )
    pairs = [Pair(cell and runs[cell.position], wanted) for cell, wanted in pair_cells(ours, theirs)]
    for pair in pairs:
        if pair.run:
            pair.actual = [*pair.run.outputs, *inside_widgets(pair.run.outputs, execution.widgets)]
        if pair.golden:
            pair.expected = [*pair.golden.outputs, *inside_widgets(pair.golden.outputs, widgets)]
    for pair in pairs:
        run, wanted = pair.run, pair.golden
        if run and run.failure:
            cell, message = run.cell, run.failure.message
            pair.difference = Difference(cell.position, cell.kind, "execution_error", "critical", "", message)
            break
        if run and wanted:
            # Later cells may change a widget, so its saved state fits only a run that came to its end.
            has_state = is_whole and all(name in widgets for name in widgets_in(wanted.outputs))
            compare_cell(pair, run, wanted, has_state, matcher)
            pair.matches = not pair.difference and not pair.why_not_compared
        elif run:
            cell = run.cell
            pair.difference = Difference(cell.position, cell.kind, "extra_cell", "major", "", cell.source)
        elif wanted:
            pair.difference = Difference(
                wanted.position, wanted.kind, "missing_cell", "major", wanted.source, ""
            )
    return Comparison(matcher.rules["strategy"], matcher.same, pairs)


def exemption_of(cell: Cell, wanted: Cell) -> str | None:
    markers = cell.markers | wanted.markers
    if "skip" in markers or ("ignore-output" in markers and "check-output" not in markers):
        return MARKED
    # Jupyter gives a blank cell no execution count.
    has_run = wanted.execution_count is not None or wanted.outputs or not wanted.source.strip()
    return None if has_run or "check-output" in markers else NEVER_RUN


def compare_cell(pair: Pair, run: CellRun, wanted: Cell, has_widget_state: bool, matcher: Matcher) -> None:
    cell = run.cell

    def differs(expected: str, actual: str, severity: str = "major") -> None:
        pair.difference = Difference(cell.position, cell.kind, "output_mismatch", severity, expected, actual)

    if cell.kind != wanted.kind:
        return differs(f"a {wanted.kind} cell", f"a {cell.kind} cell")
    if cell.kind != "code":
        return (
            None if matcher.same(wanted.source, cell.source) else differs(wanted.source, cell.source, "minor")
        )
    pair.why_not_compared = exemption_of(cell, wanted)
    if pair.why_not_compared:
        return None

    sides = (pair.expected, pair.actual) if has_widget_state else (wanted.outputs, run.outputs)
    expected, actual = (compared_parts(outputs, matcher.rules) for outputs in sides)
    pair.has_compared_output = bool(expected)
    texts = [texts_of(a, b, pair, matcher) for a, b in zip_longest(expected, actual)]
    if not all(are_same for _, _, are_same in texts):
        return differs("\n".join(a for a, _, _ in texts if a), "\n".join(b for _, b, _ in texts if b))
    if not matcher.rules["ignoreExecutionCount"] and wanted.execution_count != run.count:
        return differs(f"execution count {wanted.execution_count}", f"execution count {run.count}", "minor")
    if not has_widget_state and pair.actual != run.outputs:
        pair.why_not_compared = NO_WIDGET_STATE
    elif any(map(has_only_pdf, pair.actual)):
        pair.why_not_compared = ONLY_PDF
    elif not actual and compared_parts(pair.actual, {**matcher.rules, "ignoreOutputTypes": []}):
        pair.why_not_compared = IGNORED
    return None


def texts_of(
    expected: Part | None, actual: Part | None, pair: Pair, matcher: Matcher
) -> tuple[str, str, bool]:
    """How a diff shows two parts, and whether they match."""
    left, right = (
        f"[{part.label}]\n{'a picture' if part.is_picture else part.text}" if part else ""
        for part in (expected, actual)
    )
    if not expected or not actual or expected.label != actual.label:
        return left, right, False
    if not actual.is_picture:
        return left, right, matcher.same(expected.text, actual.text)
    if "".join(expected.text.split()) == "".join(actual.text.split()):
        return left, right, True

    # It needs Pillow, which only a golden notebook with pictures asks for.
    from pictures import difference_of

    difference = difference_of(expected.text, actual.text, is_exact=matcher.rules["strategy"] == "exact")
    if difference and difference.draw:
        pair.overlays.append(difference.draw)
    return left, f"{right} {difference.text}" if difference else right, not difference

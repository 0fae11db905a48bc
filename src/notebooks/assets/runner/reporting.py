"""Writes the report: with secrets masked, and cut to a size that fits in a status."""

from __future__ import annotations

import json
from typing import Callable

from comparison import Comparison, Difference
from executed import LoggedNotebook
from line_diff import line_diff
from masking import Masker
from outcomes import CellRun, Verdict

# Sizes are in bytes of JSON. Together they keep a report under 240 KiB.
MOST_RESULTS = 1000
MOST_DIFFS = 20
ALL_OUTPUT = 100_000
ONE_OUTPUT = 2000
TRACEBACK = 4000
TRACEBACK_LINE = 400
MESSAGE = 1000
DIFF_SIDE = 500
DIFF = 1500


class Reporter:
    def __init__(self, masker: Masker) -> None:
        self.mask = masker.plain
        self.texts_cut = 0

    def report(
        self,
        verdict: Verdict,
        runs: list[CellRun],
        comparison: Comparison | None,
        logged: LoggedNotebook | None,
    ) -> str:
        # A failure is always listed, and is first to get room for its text.
        listed = sorted(runs, key=lambda run: run.failure is None)[:MOST_RESULTS]
        results, room = {}, ALL_OUTPUT
        for run in listed:
            output = self.cut(output_of(run), min(ONE_OUTPUT, room), keep_end=run.failure is not None)
            if run.failure:
                output += self.traceback(run.failure.detail)
            room -= size_of(output)
            results[run.cell.position] = self.result(run, output)
        report: dict[str, object] = {
            "outcome": verdict.outcome,
            "reason": verdict.reason,
            "message": self.cut(verdict.message, MESSAGE),
            "results": [result for _, result in sorted(results.items())],
        }
        if comparison:
            report["comparisonResult"] = self.comparison_result(comparison)
        if logged:
            report["loggedNotebook"] = logged

        differences = len(comparison.differences) if comparison else 0
        cuts = [
            len(runs) > MOST_RESULTS and f"Only {MOST_RESULTS} of {len(runs)} cells are listed.",
            differences > MOST_DIFFS and f"Only {MOST_DIFFS} of {differences} differences are listed.",
            self.texts_cut > 0 and f"Texts that were cut or left out for their length: {self.texts_cut}.",
        ]
        if any(cuts):
            report["truncated"] = " ".join(cut for cut in cuts if cut)
        return json.dumps(report, separators=(",", ":"))

    def result(self, run: CellRun, output: str) -> dict[str, object]:
        result: dict[str, object] = {"cellIndex": run.cell.position, "status": run.status}
        if run.ran:
            result["executionTime"] = run.duration
        if output:
            result["output"] = output
        if run.failure:
            result["errorMessage"] = self.cut(run.failure.message, MESSAGE)
        return result

    def traceback(self, text: str) -> str:
        """Keeps its first lines, which name the cell's own line, and its last, which name the error."""
        lines = [self.cut(line, TRACEBACK_LINE) for line in self.mask(text).split("\n")]
        whole = "\n".join(lines)
        if size_of(whole) <= TRACEBACK:
            return whole
        start = self.cut(whole, TRACEBACK // 3)
        return f"{start}\n{self.cut(whole, TRACEBACK - size_of(start) - 2, keep_end=True)}"

    def comparison_result(self, comparison: Comparison) -> dict[str, object]:
        mismatched = len(comparison.differences)
        return {
            "strategy": comparison.strategy,
            "result": "failed" if mismatched else "matched" if comparison.has_compared_output else "skipped",
            "totalCells": len(comparison.pairs),
            "matchedCells": comparison.matched,
            "mismatchedCells": mismatched,
            "diffs": [self.diff(each, comparison.same) for each in comparison.differences[:MOST_DIFFS]],
        }

    def diff(self, difference: Difference, same: Callable[[str, str], bool]) -> dict[str, object]:
        expected, actual = self.mask(difference.expected), self.mask(difference.actual)
        return {
            "cellIndex": difference.position,
            "cellType": difference.cell_kind,
            "diffType": difference.kind,
            "severity": difference.severity,
            "expected": self.cut(expected, DIFF_SIDE),
            "actual": self.cut(actual, DIFF_SIDE),
            "diff": self.cut(line_diff(expected, actual, same), DIFF),
        }

    def cut(self, text: str, limit: int, keep_end: bool = False) -> str:
        # Half of a surrogate pair is legal in a notebook, but the API server would rewrite it.
        text = self.mask(text).encode(errors="replace").decode()
        if len(text) <= limit and size_of(text) <= limit:
            return text
        self.texts_cut += 1
        for length in range(limit - 20, 0, -20):
            kept = f"[cut] …{text[-length:]}" if keep_end else f"{text[:length]}… [cut]"
            if size_of(kept) <= limit:
                return kept
        return ""


def size_of(text: str) -> int:
    # The API server writes each of these three as a six-byte escape.
    return len(json.dumps(text)) - 2 + 5 * sum(text.count(character) for character in "<>&")


def output_of(run: CellRun) -> str:
    texts = [
        text if text.endswith("\n") else f"{text}\n"
        for output in run.outputs
        for name, text in output.parts.items()
        if name in ("stdout", "stderr", "text/plain") or (name == "error" and not run.failure)
    ]
    return "".join(texts)

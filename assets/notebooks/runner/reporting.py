"""Writes the report: with secrets masked, and cut to a size that fits in a status."""

from __future__ import annotations

import contextlib
import difflib
import json
import os
from itertools import zip_longest
from pathlib import Path
from typing import Callable, NamedTuple

from comparison import Comparison, Difference
from matching import COLOUR
from outcomes import CellRun

# Sizes are in bytes of JSON. Together they keep a report under 240 KiB.
MOST_RESULTS = 1000
MOST_DIFFS = 20
ALL_OUTPUT = 100_000
ONE_OUTPUT = 2000
MESSAGE = 1000
DIFF_SIDE = 500
DIFF = 1500
SHORTEST_SECRET = 4


class Verdict(NamedTuple):
    outcome: str
    reason: str
    message: str


class Reporter:
    def __init__(self, secret_variables: list[str], secret_folders: list[str]) -> None:
        values = [os.environ.get(name, "") for name in secret_variables]
        for file in (file for folder in secret_folders for file in [Path(folder), *Path(folder).rglob("*")]):
            with contextlib.suppress(OSError, UnicodeError):
                values.append(file.read_text(encoding="utf-8"))
        lines = {line.strip() for value in values for line in value.splitlines()}
        self.secrets = sorted((line for line in lines if len(line) >= SHORTEST_SECRET), key=len, reverse=True)
        self.texts_cut = 0

    def progress(self, run: CellRun) -> None:
        print(f"Cell {run.cell.position}: {status_of(run)} in {duration_of(run)}", flush=True)

    def report(self, verdict: Verdict, runs: list[CellRun], comparison: Comparison | None) -> str:
        # A failure is always listed, and is first to get room for its text.
        listed = sorted(runs, key=lambda run: run.failure is None)[:MOST_RESULTS]
        results, room = {}, ALL_OUTPUT
        for run in listed:
            output = self.cut(output_of(run), min(ONE_OUTPUT, room), keep_end=run.failure is not None)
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
        result: dict[str, object] = {"cellIndex": run.cell.position, "status": status_of(run)}
        if run.ran:
            result["executionTime"] = duration_of(run)
        if output:
            result["output"] = output
        if run.failure:
            result["errorMessage"] = self.cut(run.failure.message, MESSAGE)
        return result

    def comparison_result(self, comparison: Comparison) -> dict[str, object]:
        mismatched = len(comparison.differences)
        return {
            "strategy": comparison.strategy,
            "result": "failed" if mismatched else "matched" if comparison.matched_code else "skipped",
            "totalCells": comparison.total,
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

    def mask(self, text: str) -> str:
        text = COLOUR.sub("", text)
        for secret in self.secrets:
            text = text.replace(secret, "***")
        return text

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


def status_of(run: CellRun) -> str:
    return "Failure" if run.failure else "Success" if run.ran else "Skipped"


def duration_of(run: CellRun) -> str:
    return f"{run.seconds * 1000:.0f}ms" if run.seconds < 1 else f"{run.seconds:.2f}s"


def output_of(run: CellRun) -> str:
    texts = [
        text if text.endswith("\n") else f"{text}\n"
        for output in run.outputs
        for name, text in output.parts.items()
        if name in ("stdout", "stderr", "text/plain") or (name == "error" and not run.failure)
    ]
    return "".join(texts) + (run.failure.detail if run.failure else "")


def line_diff(expected: str, actual: str, same: Callable[[str, str], bool]) -> str:
    """Starts just before the first difference that counts, which may lie far into a long output."""
    old, new = expected.split("\n") if expected else [], actual.split("\n") if actual else []
    pairs = enumerate(zip_longest(old, new))
    first = next((at for at, (a, b) in pairs if a is None or b is None or not same(a, b)), 0)
    start = max(0, first - 2)
    old, new = old[start : first + 100], new[start : first + 100]
    # Lines that differ only in what the rules allow are shown as unchanged.
    new = [old[at] if at < len(old) and same(old[at], line) else line for at, line in enumerate(new)]
    lines = list(difflib.unified_diff(old, new, lineterm="", n=2))[2:]
    column = len(os.path.commonprefix([[*side, ""][first - start] for side in (old, new)]))
    shown = ["…" if line.startswith("@@") else line[0] + around(line[1:], column) for line in lines[1:]]
    return "\n".join(["--- golden", "+++ actual", f"@@ from line {start + 1} @@", *shown])


def around(line: str, column: int, width: int = 160) -> str:
    start = max(0, min(column - width // 2, len(line) - width))
    return ("…" if start else "") + line[start : start + width] + ("…" if len(line) > start + width else "")

"""Runs a notebook and reports on it. It needs Python 3.8 or later.

The one argument is a request, as JSON. The last line of output is the report, as JSON.
The exit code is 0 for a pass, 1 for a failed notebook and 2 if it could not be run.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from pathlib import Path
from typing import TypedDict

from comparison import Comparison, compare
from documents import read_notebook
from environment import ensure_home, ensure_libraries
from matching import Matcher, Rules
from outcomes import CannotRun, CellRun
from reporting import Reporter, Verdict


class Request(TypedDict, total=False):
    notebook: str
    golden: str
    rules: Rules
    kernel: str
    install: bool
    secretVariables: list[str]
    secretFolders: list[str]
    receipt: str


def validate(request: Request, reporter: Reporter) -> tuple[Verdict, str]:
    runs: list[CellRun] = []
    comparison = None
    try:
        # Both are read before any cell runs, so that no cell can change what it is compared with.
        notebook = read_notebook(Path(request["notebook"]))
        golden = read_notebook(Path(request["golden"])) if "golden" in request else None
        matcher = Matcher(request["rules"])
        ensure_home()
        ensure_libraries(may_install=request.get("install", False))

        from execution import execute

        runs = execute(notebook, request.get("kernel"), reporter.progress)
        comparison = compare(runs, golden.cells, matcher) if golden else None
        verdict = judge(runs, comparison)
    except CannotRun as error:
        verdict = Verdict("error", error.reason, str(error))
    return verdict, reporter.report(verdict, runs, comparison)


def judge(runs: list[CellRun], comparison: Comparison | None) -> Verdict:
    for run in runs:
        if run.failure:
            return Verdict(
                "failed", run.failure.reason, f"Cell {run.cell.position} failed: {run.failure.message}"
            )
    if comparison and comparison.differences:
        first, count = comparison.differences[0].position, len(comparison.differences)
        cells = f"Cell {first} differs" if count == 1 else f"{count} cells, from cell {first} on, differ"
        return Verdict("failed", "GoldenMismatch", f"{cells} from the golden notebook.")
    code = [run for run in runs if run.cell.kind == "code"]
    message = f"{sum(run.ran for run in code)} of {len(code)} code cells ran and none failed."
    if comparison:
        message += f" {comparison.matched} of {comparison.total} cells were compared, and all match."
    return Verdict("passed", "ValidationComplete", message)


def main() -> int:
    # With two streams, a warning could land in the middle of the report.
    os.dup2(1, 2)
    request: Request = json.loads(sys.argv[1])
    reporter = Reporter(request.get("secretVariables", []), request.get("secretFolders", []))
    verdict, report = validate(request, reporter)
    print(f"\n{report}", flush=True)
    if "receipt" in request:
        # The controller trusts only the line of the log that has this digest.
        Path(request["receipt"]).write_text(f"sha256:{hashlib.sha256(report.encode()).hexdigest()}")
    return {"passed": 0, "failed": 1, "error": 2}[verdict.outcome]


# The report must be the last word, and nbclient may complain at exit of a kernel that never started.
os._exit(main())

"""One validation, from its request to its report."""

from __future__ import annotations

from pathlib import Path
from typing import TypedDict

from cell_log import CellLog
from comparison import compare, compares_pictures
from documents import Notebook, read_notebook
from environment import ensure_home, ensure_libraries, ensure_pillow
from errors import CannotRun
from executed import check_writable, executed_notebook, print_notebook, write_notebook
from masking import Masker
from matching import Matcher, Rules
from outcomes import CellRun, Verdict
from parameters import inject
from reporting import Reporter
from side_by_side import write_side_by_side
from verdicts import Checks, checks_for, judge


class Request(TypedDict, total=False):
    """See RunnerRequest in src/notebooks/runner/request.ts."""

    notebook: str
    golden: str
    rules: Rules
    checks: Checks
    kernel: str
    parameters: str
    output: str
    updateGolden: bool
    sideBySide: str
    install: bool
    logCells: bool
    logNotebook: bool
    secretVariables: list[str]
    secretFolders: list[str]
    receipt: str


def validate(request: Request) -> tuple[Verdict, str]:
    masker = Masker(request.get("secretVariables", []), request.get("secretFolders", []))
    runs: list[CellRun] = []
    comparison = logged = None
    try:
        # Both are read before any cell runs, so that no cell can change what it is compared with.
        notebook = read_notebook(Path(request["notebook"]))
        golden = read_golden(request)
        matcher = Matcher(request["rules"])
        checks = checks_for(notebook, request.get("checks", {}))
        if "output" in request:
            check_writable(Path(request["output"]))
        ensure_home()
        ensure_libraries(may_install=request.get("install", False))
        if golden and compares_pictures(golden, matcher.rules):
            ensure_pillow(may_install=request.get("install", False))

        from execution import execute
        from kernels import find_kernel

        kernel = find_kernel(request.get("kernel") or notebook.kernel or "python3")
        injected = inject(notebook, request.get("parameters", "{}"), kernel.language)
        log = CellLog(masker, with_output=request.get("logCells", False))
        execution = execute(notebook, injected, kernel, checks, log)
        runs = execution.runs
        comparison = compare(execution, golden, matcher) if golden else None
        verdict = judge(runs, comparison, checks, injected)

        if "sideBySide" in request:
            write_side_by_side(Path(request["sideBySide"]), runs, comparison)
        if request.get("logNotebook"):
            logged = print_notebook(executed_notebook(notebook, execution, injected, masker))
        if "output" in request:
            write_notebook(Path(request["output"]), executed_notebook(notebook, execution, injected, masker))
        if request.get("updateGolden") and not any(run.failure for run in runs):
            write_notebook(Path(request["golden"]), executed_notebook(notebook, execution, None, masker))
            verdict = Verdict("passed", "GoldenUpdated", f"The new outputs are saved in {request['golden']}.")
    except CannotRun as error:
        verdict = Verdict("error", error.reason, str(error))
    return verdict, Reporter(masker).report(verdict, runs, comparison, logged)


def read_golden(request: Request) -> Notebook | None:
    if "golden" not in request:
        return None
    path = Path(request["golden"])
    if request.get("updateGolden"):
        check_writable(path)
        if not path.exists():
            return None
    return read_notebook(path)

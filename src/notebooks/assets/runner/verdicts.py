"""Decides whether a cell, and then a notebook, has passed."""

from __future__ import annotations

import re
from collections import Counter
from typing import TypedDict

from comparison import Comparison
from documents import Json, Notebook, read_outputs
from errors import CannotRun
from masking import COLOUR
from outcomes import CellRun, Failure, Verdict
from parameters import InjectedCell

CLEAN_EXITS = ("", "0", "None")
#: As Python's warnings and logging modules write them, and as R and most programs do.
WARNING = re.compile(r"(?<=\d: )\w*Warning: .*|^(?:WARNING|Warning)\b.*", re.MULTILINE)


class Checks(TypedDict, total=False):
    cellTimeoutSeconds: float
    allowErrors: bool
    failOnStderr: bool
    failOnWarnings: bool
    failIfNotRaised: bool
    failIfNothingCompared: bool


def checks_for(notebook: Notebook, asked: Checks) -> Checks:
    """As in nbmake, what a notebook says of itself wins over what was asked of all notebooks."""
    checks = asked.copy()
    allow_errors, timeout = notebook.execution.get("allow_errors"), notebook.execution.get("timeout")
    if not isinstance(allow_errors, (bool, type(None))) or not isinstance(timeout, (int, float, type(None))):
        fix = "allow_errors must be true or false, and timeout a number of seconds."
        raise CannotRun("InvalidNotebook", f"In metadata.execution of {notebook.path}, {fix}")
    if allow_errors is not None:
        checks["allowErrors"] = allow_errors
    if timeout is not None:
        checks["cellTimeoutSeconds"] = timeout
    return checks


def exits_cleanly(reply: Json) -> bool:
    return reply.get("ename") == "SystemExit" and str(reply.get("evalue", "")) in CLEAN_EXITS


def may_raise(run: CellRun, checks: Checks) -> bool:
    return "may-raise" in run.cell.markers or checks.get("allowErrors", False)


def error_of(run: CellRun, reply: Json) -> Failure | None:
    # If a figure cannot be drawn or a widget catches the error, only an output has it. The reply is "ok".
    shown = [output for output in [*run.raw_outputs, *run.captured] if output["output_type"] == "error"]
    raised = [error for error in shown if error["ename"] == reply.get("ename")]
    errors = [*raised[-1:], *shown, *([] if reply.get("status") == "ok" else [reply])]
    if not errors:
        return None
    # Bash's errors have no name, and the exit code as their value.
    name, value = errors[0].get("ename", "Aborted") or "Error", errors[0].get("evalue", "")
    return Failure("CellFailed", f"{name}: {value}", "\n".join(errors[0].get("traceback", [])))


def failure_of(run: CellRun, reply: Json, checks: Checks) -> Failure | None:
    if exits_cleanly(reply):
        return None
    error = error_of(run, reply)
    if error and not may_raise(run, checks):
        return error
    if not error and "may-raise" in run.cell.markers and checks.get("failIfNotRaised"):
        return Failure("CellDidNotRaise", "it is marked raises-exception, but raised nothing.")

    outputs = [*run.outputs, *read_outputs(run.captured)]
    stderr = COLOUR.sub("", "".join(output.parts.get("stderr", "") for output in outputs)).strip()
    warning = WARNING.search(stderr) if checks.get("failOnWarnings") else None
    if warning:
        return Failure("CellWarned", f"it gave a warning: {warning[0]}")
    if stderr and checks.get("failOnStderr"):
        return Failure("CellWroteToStderr", f"it wrote to stderr: {stderr}")
    return None


def judge(
    runs: list[CellRun], comparison: Comparison | None, checks: Checks, injected: InjectedCell | None
) -> Verdict:
    verdict = judge_cells(runs, comparison, checks)
    if injected and injected.unused:
        note = f"No cell mentions these parameters: {', '.join(injected.unused)}."
        return verdict._replace(message=f"{verdict.message.rstrip('.')}. {note}")
    return verdict


def judge_cells(runs: list[CellRun], comparison: Comparison | None, checks: Checks) -> Verdict:
    for run in runs:
        if run.failure:
            message = f"Cell {run.cell.position} failed: {run.failure.message}"
            return Verdict("failed", run.failure.reason, message)
    if comparison and comparison.differences:
        return Verdict("failed", "GoldenMismatch", describe_differences(comparison))

    code = [run for run in runs if run.cell.kind == "code"]
    message = f"{sum(run.ran for run in code)} of {len(code)} code cells ran and none failed."
    raised = sum(
        any(output["output_type"] == "error" for output in [*run.raw_outputs, *run.captured]) for run in code
    )
    if raised and checks.get("allowErrors"):
        message += f" Cells with an error that was allowed: {raised}."
    if not comparison:
        return Verdict("passed", "ValidationComplete", message)

    if comparison.golden_was_never_run:
        cause = "No output was compared, since the golden notebook was cleared or never run."
        return Verdict("failed", "NothingCompared", f"{message} {cause} Save it with its outputs.")
    if comparison.has_compared_output:
        message += f" {comparison.matched} of {len(comparison.pairs)} cells were compared, and all match."
    else:
        message += " No output was compared, since the golden notebook has none that can be."
    reasons = Counter(pair.why_not_compared for pair in comparison.pairs if pair.why_not_compared)
    if reasons:
        message += f" Not compared: {', '.join(f'{count} {why}' for why, count in reasons.items())}."
    if not comparison.has_compared_output and checks.get("failIfNothingCompared"):
        return Verdict("failed", "NothingCompared", message)
    return Verdict("passed", "ValidationComplete", message)


def describe_differences(comparison: Comparison) -> str:
    first, *others = comparison.differences
    if others:
        return f"{len(others) + 1} cells, from cell {first.position} on, differ from the golden notebook."
    return {
        "extra_cell": f"Cell {first.position} is not in the golden notebook.",
        "missing_cell": f"Cell {first.position} of the golden notebook is missing.",
    }.get(first.kind, f"Cell {first.position} differs from the golden notebook.")

"""Decides whether two texts are the same, under a job's rules."""

from __future__ import annotations

import contextlib
import re
import signal
from typing import Callable, Iterator, TypedDict

from errors import CannotRun
from noise import TEMPORARY_PATH, are_temporary, without_process_details
from times import TIME, Period, without_timings
from tolerance import Tolerance

OUTPUT_TYPES = ("stream", "stdout", "stderr", "display_data", "execute_result", "error")
PATTERN_SECONDS = 5


class OptionalRules(TypedDict, total=False):
    floatingPointTolerance: str


class Rules(OptionalRules):
    strategy: str
    ignoreTimestamps: bool
    ignoreExecutionCount: bool
    customTimestampPatterns: list[str]
    ignoreOutputTypes: list[str]


class Matcher:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        #: When the cells ran. It is set once they have.
        self.period = Period(0, 0)
        self.tolerance = Tolerance(rules.get("floatingPointTolerance"))
        self.patterns = [compile_pattern(pattern) for pattern in rules["customTimestampPatterns"]]
        for name in rules["ignoreOutputTypes"]:
            if name not in OUTPUT_TYPES and "/" not in name:
                fix = f"Use a MIME type or one of: {', '.join(OUTPUT_TYPES)}."
                raise CannotRun("InvalidComparison", f'"{name}" is not an output type. {fix}')

    def same(self, expected: str, actual: str) -> bool:
        if expected == actual or self.rules["strategy"] == "exact":
            return expected == actual
        if self.tolerance.same(expected, actual):
            return True
        expected = self.normalize(expected)
        actual = excused(TEMPORARY_PATH, are_temporary, expected, self.normalize(actual))
        if self.rules["ignoreTimestamps"]:
            actual = excused(TIME, self.period.explains, expected, actual)
        return self.tolerance.same(expected, actual)

    def normalize(self, text: str) -> str:
        text = without_process_details(text)
        if not self.rules["ignoreTimestamps"]:
            return text
        for pattern in self.patterns:
            with time_limit(pattern.pattern):
                text = pattern.sub("[TIMESTAMP]", text)
        return without_timings(text)


def excused(
    pattern: re.Pattern[str],
    is_noise: Callable[[re.Match[str], re.Match[str]], bool],
    expected: str,
    actual: str,
) -> str:
    """Pairs the matches of both texts in order. Where two differ by noise, `actual` gets the expected one."""
    wanted = pattern.finditer(expected)

    def replacement(found: re.Match[str]) -> str:
        partner = next(wanted, None)
        return partner[0] if partner and partner[0] != found[0] and is_noise(partner, found) else found[0]

    return pattern.sub(replacement, actual)


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        message = f"The timestamp pattern `{pattern}` is not a Python regular expression: {error}."
        raise CannotRun("InvalidComparison", message) from None


@contextlib.contextmanager
def time_limit(pattern: str) -> Iterator[None]:
    def give_up(*_: object) -> None:
        message = f"The timestamp pattern `{pattern}` ran for over {PATTERN_SECONDS} s on one output."
        raise CannotRun("InvalidComparison", f"{message} Remove nested repeats such as (a+)+.")

    if not hasattr(signal, "setitimer"):  # on Windows
        yield
        return
    # Processor time, so that a busy node cannot fail a sound pattern.
    signal.signal(signal.SIGVTALRM, give_up)
    signal.setitimer(signal.ITIMER_VIRTUAL, PATTERN_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)

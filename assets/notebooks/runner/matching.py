"""Decides whether two texts are the same, under a job's rules."""

from __future__ import annotations

import contextlib
import re
import signal
from decimal import Decimal, DecimalException
from typing import Iterator, TypedDict

from outcomes import CannotRun

OUTPUT_TYPES = ("stream", "stdout", "stderr", "display_data", "execute_result", "error")
PATTERN_SECONDS = 5
#: The last digits of a float are noise at any magnitude.
RELATIVE_TOLERANCE = Decimal("1e-12")

COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
TIMESTAMP = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?"
    r"|\d\d/\d\d/\d{4} \d\d:\d\d:\d\d"
    r"|(?:Execution time|Duration): \d+(?:\.\d+)? ?m?s\b"
    r"|(?:CPU times|Wall time): .*"
    r"|(?<![\w.])\d+\.\d+s\b"
    # Seconds or milliseconds since 1970, for the years 2014 to 2036.
    r"|(?<![\w.])(?:1[4-9]|20)\d{8}(?:\d{3}|\.\d+)?(?!\w|\.\d)"
)
# Digits inside a name, a hash or a version such as 1.2.3 are text.
NUMBER = re.compile(r"((?<![\w.])-?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?(?![\da-fA-F_]|\.\d))", re.ASCII)


class Rules(TypedDict):
    strategy: str
    floatingPointTolerance: str
    ignoreTimestamps: bool
    ignoreExecutionCount: bool
    customTimestampPatterns: list[str]
    ignoreOutputTypes: list[str]


class Matcher:
    def __init__(self, rules: Rules) -> None:
        self.rules = rules
        self.tolerance = Decimal(rules["floatingPointTolerance"])
        self.patterns = [compile_pattern(pattern) for pattern in rules["customTimestampPatterns"]]
        for name in rules["ignoreOutputTypes"]:
            if name not in OUTPUT_TYPES and "/" not in name:
                mend = f"Use a MIME type or one of: {', '.join(OUTPUT_TYPES)}."
                raise CannotRun("InvalidComparison", f'"{name}" is not an output type. {mend}')

    def same(self, expected: str, actual: str) -> bool:
        if expected == actual or self.rules["strategy"] == "exact":
            return expected == actual
        left, right = NUMBER.split(self.normalize(expected)), NUMBER.split(self.normalize(actual))
        return (
            len(left) == len(right)
            and all(a.split() == b.split() for a, b in zip(left[::2], right[::2]))
            and all(self.close(a, b) for a, b in zip(left[1::2], right[1::2]))
        )

    def normalize(self, text: str) -> str:
        text = ADDRESS.sub(" at [ADDRESS]", COLOUR.sub("", text))
        if not self.rules["ignoreTimestamps"]:
            return text
        for pattern in self.patterns:
            with time_limit(pattern.pattern):
                text = pattern.sub("[TIMESTAMP]", text)
        return TIMESTAMP.sub("[TIMESTAMP]", text)

    def close(self, expected: str, actual: str) -> bool:
        if expected == actual or (expected.lstrip("-").isdigit() and actual.lstrip("-").isdigit()):
            return expected == actual
        try:
            a, b = Decimal(expected), Decimal(actual)
            return abs(a - b) <= max(self.tolerance, abs(a) * RELATIVE_TOLERANCE)
        except DecimalException:
            return False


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

"""Decides whether two texts are the same, under a job's rules."""

from __future__ import annotations

import contextlib
import re
import signal
import time
from decimal import Decimal, DecimalException
from typing import Iterator, TypedDict

from errors import CannotRun
from noise import TIMESTAMP, are_times, without_process_details

OUTPUT_TYPES = ("stream", "stdout", "stderr", "display_data", "execute_result", "error")
PATTERN_SECONDS = 5
#: The last digits of a float are noise at any magnitude.
RELATIVE_TOLERANCE = Decimal("1e-12")

# Without a tolerance from the user, two numbers must be close both in size and in proportion.
DEFAULT_DIFFERENCE = Decimal("1e-4")
DEFAULT_PROPORTION = Decimal("0.01")
#: What is left of a result that should be zero, and the more that is allowed if the two lie on either side of it.
NOISE = Decimal("1e-12")
NOISE_ACROSS_ZERO = Decimal("1e-5")

# Digits inside a name, a hash or a version such as 1.2.3 are text.
NUMBER = re.compile(r"((?<![\w.])-?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?(?![\da-fA-F_]|\.\d))", re.ASCII)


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
        self.started = time.time()
        self.tolerance = (
            Decimal(rules["floatingPointTolerance"]) if "floatingPointTolerance" in rules else None
        )
        self.patterns = [compile_pattern(pattern) for pattern in rules["customTimestampPatterns"]]
        for name in rules["ignoreOutputTypes"]:
            if name not in OUTPUT_TYPES and "/" not in name:
                fix = f"Use a MIME type or one of: {', '.join(OUTPUT_TYPES)}."
                raise CannotRun("InvalidComparison", f'"{name}" is not an output type. {fix}')

    def same(self, expected: str, actual: str) -> bool:
        if expected == actual or self.rules["strategy"] == "exact":
            return expected == actual
        left, right = NUMBER.split(self.normalize(expected)), NUMBER.split(self.normalize(actual))
        return (
            len(left) == len(right)
            and all(a.split() == b.split() for a, b in zip(left[::2], right[::2]))
            and all(
                self.close(a, b) or (self.rules["ignoreTimestamps"] and are_times(a, b, before, self.started))
                for a, b, before in zip(left[1::2], right[1::2], left[::2])
            )
        )

    def normalize(self, text: str) -> str:
        text = without_process_details(text)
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
            tolerance = default_tolerance(a, b) if self.tolerance is None else self.tolerance
            return abs(a - b) <= max(tolerance, abs(a) * RELATIVE_TOLERANCE)
        except DecimalException:
            return False


def default_tolerance(a: Decimal, b: Decimal) -> Decimal:
    if a * b <= 0:
        return NOISE_ACROSS_ZERO
    return min(DEFAULT_DIFFERENCE, max(NOISE, DEFAULT_PROPORTION * max(abs(a), abs(b))))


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

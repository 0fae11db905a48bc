"""Decides whether two texts are the same but for white space and the rounding of their numbers."""

from __future__ import annotations

import re
from decimal import Decimal, DecimalException

# Digits inside a name, a hash or a version such as 1.2.3 are text.
NUMBER = re.compile(r"((?<![\w.])-?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?(?![\da-fA-F_]|\.\d))", re.ASCII)

#: The last digits of a float are noise, whatever the tolerance is.
LAST_DIGITS = Decimal("1e-12")
DEFAULT_PROPORTION = Decimal("1e-5")
#: A number that is written out may be an amount or a time, where this much counts however large it is.
CENT = Decimal("0.01")
#: What rounding leaves of a result that should be zero. Two such remainders match only in the narrower range.
BESIDE_ZERO = (Decimal("1e-18"), Decimal("1e-12"))
BESIDE_EACH_OTHER = (Decimal("1e-17"), Decimal("1e-15"))

#: Release 0.1.0 stored this in each job that named no tolerance. It must not make all small numbers equal.
STORED_DEFAULT = "0.0001"
STORED_PROPORTION = Decimal("0.01")


class Tolerance:
    def __init__(self, setting: str | None) -> None:
        self.setting = setting

    def same(self, expected: str, actual: str) -> bool:
        left, right = NUMBER.split(expected), NUMBER.split(actual)
        return (
            len(left) == len(right)
            and all(a == b or a.split() == b.split() for a, b in zip(left[::2], right[::2]))
            and all(a == b or self.close(a, b) for a, b in zip(left[1::2], right[1::2]))
        )

    def close(self, expected: str, actual: str) -> bool:
        if expected.lstrip("-").isdigit() and actual.lstrip("-").isdigit():
            return False
        try:
            a, b = Decimal(expected), Decimal(actual)
            difference, size = abs(a - b), max(abs(a), abs(b))
            if difference <= size * LAST_DIGITS:
                return True
            if self.setting is None:
                has_exponent = "e" in (expected + actual).lower()
                is_close = difference <= size * DEFAULT_PROPORTION and (has_exponent or difference < CENT)
            elif self.setting == STORED_DEFAULT:
                is_close = difference <= min(Decimal(STORED_DEFAULT), size * STORED_PROPORTION)
            else:
                return difference <= Decimal(self.setting)
            return is_close or are_remainders(a, b)
        except DecimalException:
            return False


def are_remainders(a: Decimal, b: Decimal) -> bool:
    least, most = BESIDE_EACH_OTHER if a and b else BESIDE_ZERO
    return all(least <= abs(number) <= most for number in (a, b) if number)

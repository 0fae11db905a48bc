"""Shows where two texts differ."""

from __future__ import annotations

import difflib
import os
from itertools import zip_longest
from typing import Callable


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

"""Hides the values of a job's Secrets."""

from __future__ import annotations

import contextlib
import html
import json
import os
import re
from pathlib import Path
from typing import Callable
from urllib.parse import quote, quote_plus

COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
SHORTEST_SECRET = 4

#: How a value comes to be shown in an error, a cell's result or a table.
QUOTINGS: list[Callable[[str], str]] = [
    lambda text: text,
    lambda text: repr(text)[1:-1],
    # Python escapes a single quote only in a text that also holds a double one.
    lambda text: repr(f'{text}"')[1:-2],
    lambda text: ascii(text)[1:-1],
    lambda text: repr(os.fsencode(text))[2:-1],
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    html.escape,
    lambda text: html.escape(text, quote=False),
    lambda text: quote(os.fsencode(text), safe=""),
    lambda text: quote_plus(os.fsencode(text)),
]


class Masker:
    def __init__(self, variables: list[str], folders: list[str]) -> None:
        values = [os.environ.get(name, "") for name in variables]
        for file in (file for folder in folders for file in [Path(folder), *Path(folder).rglob("*")]):
            with contextlib.suppress(OSError, UnicodeError):
                values.append(file.read_text(encoding="utf-8"))
        lines = {line.strip() for value in values for line in value.splitlines()}
        forms = {line for line in lines if len(line) >= SHORTEST_SECRET}
        # Twice, as when a cell's result is a string of JSON.
        for _ in range(2):
            forms = {quoting(form) for form in forms for quoting in QUOTINGS}
        self.forms = sorted(forms, key=len, reverse=True)

    def plain(self, text: str) -> str:
        """The text without colours or secrets. A traceback's colours can fall in the middle of a secret."""
        text = COLOUR.sub("", text)
        for form in self.forms:
            text = text.replace(form, "***")
        return text

    def coloured(self, text: str) -> str:
        """The text as it is, unless it holds a secret."""
        plain = self.plain(text)
        return text if plain == COLOUR.sub("", text) else plain

"""Finds the values of Secrets in a text, in time that is linear in both."""

from __future__ import annotations

import base64
import re
from typing import Callable, Iterable, Tuple

from escapes import BACKSLASH_ESCAPE, MARKUP_ESCAPE, meaning_of
from secret_parts import SHORTEST_SECRET, secret_parts

Span = Tuple[int, int]

#: A longer value is searched for in chunks. That bounds the work at each position, and finds a value that was cut.
CHUNK = 32
#: One at a time, since a value may itself hold what looks like an escape of the other sort.
QUOTINGS = (BACKSLASH_ESCAPE, BACKSLASH_ESCAPE, MARKUP_ESCAPE, MARKUP_ESCAPE)
#: What wrapping, quoting, a table or colours can put in the middle of a value.
LAYOUT = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\s\\\u2500-\u257f]+")


class SecretSearch:
    def __init__(self) -> None:
        self.chunks: set[str] = set()
        #: The lengths of the chunks, by their first characters.
        self.lengths: dict[str, set[int]] = {}

    def add(self, key: str, value: bytes) -> None:
        parts = secret_parts(key, value.decode(errors="replace"))
        if not parts:
            return
        encoded = [form for data in (value, *map(str.encode, parts)) for form in base64_forms(data)]
        for form in {*parts, *(part.replace(" ", "+") for part in parts), *encoded}:
            text = LAYOUT.sub("", form)
            if len(text) < SHORTEST_SECRET:
                continue
            for end in range(CHUNK, len(text) + CHUNK, CHUNK):
                chunk = text[max(0, min(end, len(text)) - CHUNK) : end]
                self.chunks.add(chunk)
                self.lengths.setdefault(chunk[:SHORTEST_SECRET], set()).add(len(chunk))

    def find(self, text: str, escapes: tuple[re.Pattern[str], ...] = QUOTINGS) -> list[Span]:
        """Searches the text as it stands, and again with each level of quoting undone."""
        if not self.chunks:
            return []
        spans = find_rewritten(text, LAYOUT, lambda _: "", self.search)
        while escapes and not escapes[0].search(text):
            escapes = escapes[1:]
        if not escapes:
            return spans
        quoted = find_rewritten(text, escapes[0], meaning_of, lambda plain: self.find(plain, escapes[1:]))
        return merged(sorted(spans + quoted))

    def search(self, text: str) -> list[Span]:
        lengths, chunks = self.lengths, self.chunks
        starts = [at for at in range(len(text)) if text[at : at + SHORTEST_SECRET] in lengths]
        return merged(
            (at, at + length)
            for at in starts
            for length in lengths[text[at : at + SHORTEST_SECRET]]
            if at + length <= len(text) and text[at : at + length] in chunks
        )

    def ends_in_part(self, text: str) -> bool:
        """Whether the text ends in the start of a value, so that it can be masked only with what follows."""
        end = LAYOUT.sub("", text)[1 - CHUNK :]
        for start in (end[at:] for at in range(len(end))):
            if start in self.chunks:
                return False
            if start[:SHORTEST_SECRET] in self.lengths and any(
                chunk.startswith(start) for chunk in self.chunks
            ):
                return True
        return False


def find_rewritten(
    text: str,
    pattern: re.Pattern[str],
    rewrite: Callable[[re.Match[str]], str],
    find: Callable[[str], list[Span]],
) -> list[Span]:
    """Runs `find` on a rewritten text, and gives its spans as positions in the original."""
    edits = pattern.finditer(text)
    edit, shift = next(edits, None), 0

    def origin_of(at: int) -> Span:
        nonlocal edit, shift
        while edit and edit.start() <= at + shift:
            length = len(rewrite(edit))
            if at + shift < edit.start() + length:
                return edit.span()
            shift += len(edit[0]) - length
            edit = next(edits, None)
        return at + shift, at + shift + 1

    return merged(
        (origin_of(start)[0], origin_of(end - 1)[1]) for start, end in find(pattern.sub(rewrite, text))
    )


def merged(spans: Iterable[Span]) -> list[Span]:
    """Joins the spans that overlap. They are in order of their starts."""
    joined: list[Span] = []
    for start, end in spans:
        if joined and start <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], end)
        else:
            joined.append((start, end))
    return joined


def base64_forms(value: bytes) -> list[str]:
    """Alone, after `echo`, and at each offset within other text, as in `user:password`. Also in the URL alphabet."""
    forms = []
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        forms += [encode(value), encode(value + b"\n")]
        for before in range(3):
            forms.append(
                encode(bytes(before) + value)[(before * 4 + 2) // 3 : (before + len(value)) * 4 // 3]
            )
    return [form.decode() for form in forms]

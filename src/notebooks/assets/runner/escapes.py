"""Undoes one level of the quoting that JSON, Python, URLs and HTML give a text."""

from __future__ import annotations

import re

HEX = "[0-9a-fA-F]"
#: One character as JSON and Python escape it.
BACKSLASH_ESCAPE = re.compile(
    rf"\\U000[0-9a-f]{{5}}|\\u[dD][89abAB]{HEX}{{2}}\\u{HEX}{{4}}|\\u{HEX}{{4}}"
    rf"|\\x(?:[0-7]{HEX}|{HEX}{{2}}(?:\\x[89abAB]{HEX}){{0,3}})|\\[^\r\n]"
)
#: One character as URLs and HTML escape it, or the mark with which a quotation, a comment or a diff starts a line.
MARKUP_ESCAPE = re.compile(
    rf"%(?:[0-7]{HEX}|{HEX}{{2}}(?:%[89abAB]{HEX}){{0,3}})"
    rf"|&(?:#[0-9]{{1,6}}|#x{HEX}{{1,5}}|amp|lt|gt|quot|apos);|\n[>|+#]"
)
NAMED = {
    "\\n": "\n",
    "\\r": "\r",
    "\\t": "\t",
    "&amp;": "&",
    "&lt;": "<",
    "&gt;": ">",
    "&quot;": '"',
    "&apos;": "'",
}


def meaning_of(match: re.Match[str]) -> str:
    found = match[0]
    if found in NAMED:
        return NAMED[found]
    if found[0] == "\n":
        return "\n"
    if len(found) == 2:
        return found[1]
    if found[0] == "&":
        return chr(int(found[3:-1], 16) if found[2] == "x" else int(found[2:-1]))
    if found[1] == "U":
        return chr(int(found[2:], 16))
    if found[1] == "u":
        return bytes.fromhex(found.replace("\\u", "")).decode("utf-16-be", errors="replace")
    data = bytes.fromhex(found.replace("%", "").replace("\\x", ""))
    try:
        return data.decode()
    except UnicodeError:
        return data.decode("latin-1")


def unescaped(text: str, escape: re.Pattern[str] = BACKSLASH_ESCAPE) -> str:
    return escape.sub(meaning_of, text)

"""Which texts within a Secret's value must not be shown.

src/agents/logs/secret-parts.ts has the same rules, and test/support/masking-vectors.ts holds both to them.
"""

from __future__ import annotations

import base64
import contextlib
import re

from escapes import MARKUP_ESCAPE, unescaped

SHORTEST_SECRET = 4
#: Within a file, a shorter value counts only under a name such as `password`.
SHORTEST_TOKEN = 8
#: A longer word counts even if it has no digit and no name.
LONGEST_WORD = 19
DEEPEST = 4

SECRET_NAME = re.compile(
    r"(pass(word|wd|phrase)?|pwd?|secret|token|key|auth|credentials?|pin|sig|cookie|bearer)$", re.I
)
LITERAL = re.compile(r"true|false|null|none|bearer|basic", re.I)
SETTING = re.compile(
    r"\d{1,5}(\.\d{1,3}){0,3}|(en|dis)abled|trace|debug|info|warn(ing)?|error|prod(uction)?|staging|development"
    r"|test|default|main|master|latest|https?|json|text|localhost",
    re.I,
)
HOST = re.compile(r"([a-z]+://)?([a-z0-9-]{1,30}\.){1,6}[a-z]{2,8}(:\d+)?/?")

ASSIGNMENT = re.compile(r"""(?:- +|export +)?["']?([\w.-]+)["']? *[=:](.*)""", re.A)
PAIRS = [
    re.compile(r"""(?<![\w.-])([\w.-]+)=([^\s;&"']+)""", re.A),
    re.compile(r'\b(password|bearer)\s+([^\s"]+)', re.I),
    re.compile(r'://[^\s/:@]*(:)([^\s/"]*)@'),
]
TOKEN = re.compile(r"""(?:"([^"\\]*(?:\\.[^"\\]*)*)"?|'([^']*)'?|([^\s"'=:,;&@<>?#()[\]{}]+))( *[=:>])?""")


def secret_parts(key: str, value: str) -> set[str]:
    """The value of one key of a Secret, unless it is a setting such as `true` or `8080`, and each credential in it."""
    whole = value.lstrip("\ufeff").strip()
    if not is_secret(key, whole, SHORTEST_SECRET):
        return set()
    scanner = Scanner()
    scanner.add(key, whole, 0)
    scanner.scan(whole, 0)
    return {whole, *scanner.parts}


class Scanner:
    def __init__(self) -> None:
        self.parts: set[str] = set()
        self.scanned: set[str] = set()

    def add(self, name: str, text: str, depth: int) -> None:
        if not is_secret(name, text, SHORTEST_TOKEN) or (
            HOST.fullmatch(text) and not SECRET_NAME.search(name)
        ):
            return
        self.parts.update((text, unescaped(text), unescaped(text, MARKUP_ESCAPE)))
        # As the `auth` of a Docker configuration is.
        if re.fullmatch(r"[\w+/-]+=*", text, re.A):
            with contextlib.suppress(ValueError):
                decoded = base64.urlsafe_b64decode(f"{text}==")
                if min(decoded) >= 9:
                    self.scan(decoded.decode(), depth + 1)

    def scan(self, text: str, depth: int) -> None:
        if depth > DEEPEST or text in self.scanned:
            return
        self.scanned.add(text)
        lines = [line.strip() for line in re.split(r"[\r\n]+", text)]
        for line in lines:
            assigned = ASSIGNMENT.fullmatch(line)
            if assigned:
                self.add(assigned[1], bare(assigned[2]), depth)
            elif len(lines) > 1 and re.search(r"\w", line) and is_secret("", bare(line), SHORTEST_SECRET):
                self.parts.add(bare(line))
            for pattern in PAIRS:
                for name, found in pattern.findall(line):
                    self.add("password" if name == ":" else name, found, depth)
            self.scan_tokens(line, depth)

    def scan_tokens(self, line: str, depth: int) -> None:
        name = None
        for double, single, word, separator in TOKEN.findall(line):
            text = double or single or word
            is_value = not separator and (name is not None or not word)
            if (is_value or looks_random(text)) and not word.startswith("/"):
                self.add((name or "") if is_value else "", text, depth)
            if not word:
                self.scan(unescaped(text), depth + 1)
            elif "/" in word:
                for each in filter(looks_random, word.split("/")):
                    self.add("", each, depth)
            name = text if separator else None


def is_secret(name: str, value: str, shortest: int) -> bool:
    if LITERAL.fullmatch(value):
        return False
    if SECRET_NAME.search(name):
        return len(value) >= SHORTEST_SECRET
    return len(value) >= shortest and not SETTING.fullmatch(value)


def looks_random(word: str) -> bool:
    return len(word) > LONGEST_WORD or any(map(str.isdigit, word))


def bare(text: str) -> str:
    """A value without the list marker, comment, comma and quotes that its file puts around it."""
    value = re.sub(r"^- ", "", text.strip()).partition(" #")[0]
    return re.sub(r"""^["']|["']?,?$""", "", value.strip())

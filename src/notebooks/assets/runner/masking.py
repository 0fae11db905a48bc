"""Hides the values of a job's Secrets.

src/agents/logs/masking.ts does the same for agents, and test/support/masking-vectors.ts holds both to it.
"""

from __future__ import annotations

import contextlib
import json
import os
import queue
import re
import threading
import time
from pathlib import Path
from typing import Iterator

from secret_search import SecretSearch

COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
#: Stands for each hidden character, until a run of them becomes `***`. Unicode reserves it for such use.
HIDDEN = "\uffff"
JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[^\s,:{}[\]"]+')
POLL_SECONDS = 0.5


class Masker:
    def __init__(self, variables: list[str], folders: list[str]) -> None:
        self.search = SecretSearch()
        self.mounts = MountedSecrets(folders)
        keys = {Path(path).name for path in self.mounts.versions}
        # A Secret can be rotated between its mount and the container's start, so a variable may differ from its file.
        for name, value in os.environ.items():
            if name in variables or name in keys:
                self.search.add(name, os.fsencode(value))

    def plain(self, text: str) -> str:
        """The text without colours, and with `***` for each value. A line of JSON stays JSON."""
        for key, value in self.mounts.new_values():
            self.search.add(key, value)
        text = COLOUR.sub("", text)
        pieces, last = [], 0
        for start, end in self.search.find(text):
            pieces += [text[last:start], re.sub(r"[^\n]", HIDDEN, text[start:end])]
            last = end
        if not pieces:
            return text
        marked = "".join([*pieces, text[last:]])
        return "\n".join(map(masked_line, text.split("\n"), marked.split("\n")))

    def coloured(self, text: str) -> str:
        """The text as it is, unless it holds a secret."""
        plain = self.plain(text)
        return text if plain == COLOUR.sub("", text) else plain


class MountedSecrets:
    """Every value that the files have had. The kubelet replaces them when their Secret is rotated."""

    def __init__(self, folders: list[str]) -> None:
        self.folders = folders
        #: Of each file and folder, as it was last read.
        self.versions: dict[str, tuple[int, int] | None] = {}
        self.unread: queue.SimpleQueue[tuple[str, bytes]] = queue.SimpleQueue()
        self.lock = threading.Lock()
        self.read()
        if folders:
            threading.Thread(target=self.poll, daemon=True).start()

    def new_values(self) -> Iterator[tuple[str, bytes]]:
        if any(version_of(path) != version for path, version in self.versions.items()):
            self.read()
        while not self.unread.empty():
            yield self.unread.get()

    def poll(self) -> None:
        """A cell may read a value, and print it only after the next rotation."""
        while True:
            time.sleep(POLL_SECONDS)
            self.read()

    def read(self) -> None:
        with self.lock:
            files = [
                os.path.join(top, name)
                for each in self.folders
                for top, _, names in os.walk(each)
                for name in names
            ]
            versions = {path: version_of(path) for path in [*self.folders, *files]}
            for path, version in versions.items():
                if version != self.versions.get(path):
                    with contextlib.suppress(OSError):
                        self.unread.put((Path(path).name, Path(path).read_bytes()))
            self.versions = versions


def version_of(path: str) -> tuple[int, int] | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_ino, stat.st_mtime_ns


def masked_line(line: str, marked: str) -> str:
    if marked == line:
        return line
    return re.sub(f"{HIDDEN}+", "***", marked_as_json(line, marked) if is_json(line) else marked)


def marked_as_json(line: str, marked: str) -> str:
    """Hides only whole escapes and whole numbers, and no punctuation."""

    def mark_token(token: re.Match[str]) -> str:
        marks = marked[token.start() : token.end()]
        if HIDDEN not in marks:
            return token[0]
        if token[0][0] != '"':
            return f'"{HIDDEN}"'
        inner = re.sub(
            r"\\u.{4}|\\.|.",
            lambda unit: HIDDEN if HIDDEN in marks[unit.start() + 1 : unit.end() + 1] else unit[0],
            token[0][1:-1],
        )
        return f'"{inner}"'

    return JSON_TOKEN.sub(mark_token, line)


def is_json(line: str) -> bool:
    try:
        return isinstance(json.loads(line), (dict, list, str))
    except (ValueError, RecursionError):
        return False

"""Writes to the log while the cells run."""

from __future__ import annotations

import sys

from documents import Json, as_displayed
from masking import Masker
from outcomes import CellRun

# The kubelet serves only the last 10 MiB of a log, which must also hold the executed notebook and the report.
ALL_OUTPUT = 2 * 2**20
BYTES_ADDED_TO_EACH_LINE = 100
LONGEST_LINE = 2000
MOST_HELD = 10_000


class CellLog:
    def __init__(self, masker: Masker, with_output: bool) -> None:
        self.masker = masker
        self.room = ALL_OUTPUT if with_output else 0
        #: By stream name. A line is held until it ends, and longer if it ends in half a secret, which no mask fits.
        self.unfinished: dict[str, list[str]] = {}

    def output(self, output: Json) -> None:
        if self.room <= 0:
            return
        if output["output_type"] == "stream":
            pieces = self.unfinished.setdefault(output["name"], [])
            lines, line_end, rest = output["text"].rpartition("\n")
            if line_end:
                text = "".join([*pieces, lines])
                pieces.clear()
                if len(text) < MOST_HELD and self.masker.search.ends_in_part(text):
                    pieces.append(f"{text}\n")
                else:
                    self.show(text)
            pieces.append(rest)
        elif output["output_type"] == "error":
            self.show_unfinished()
            self.show("\n".join(output["traceback"]))
        elif "text/plain" in output["data"]:
            self.show(output["data"]["text/plain"])

    def ended(self, run: CellRun) -> None:
        self.show_unfinished()
        write(f"Cell {run.cell.position}: {run.status} in {run.duration}")

    def show_unfinished(self) -> None:
        for text in filter(None, map("".join, self.unfinished.values())):
            self.show(text)
        self.unfinished.clear()

    def show(self, text: str) -> None:
        for line in self.masker.plain(as_displayed(text)).split("\n"):
            if self.room <= 0:
                return
            # Indented, so that no output can pass for a line of the runner's own.
            shown = f"  {line[:LONGEST_LINE]}{'… [cut]' if len(line) > LONGEST_LINE else ''}"
            self.room -= write(shown) + BYTES_ADDED_TO_EACH_LINE
            if self.room <= 0:
                write("The log has reached its limit, so it leaves out the rest of the cells' output.")


def write(line: str) -> int:
    """As UTF-8, whatever the image's locale is."""
    size = sys.stdout.buffer.write(f"{line}\n".encode(errors="replace"))
    sys.stdout.buffer.flush()
    return size

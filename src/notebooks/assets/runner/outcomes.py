"""What can come of a cell, or of a whole notebook."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from documents import Cell, Json, Output


class Verdict(NamedTuple):
    outcome: str
    reason: str
    message: str


class Failure(NamedTuple):
    reason: str
    message: str
    detail: str = ""


@dataclass
class CellRun:
    cell: Cell
    ran: bool = False
    #: In seconds since 1970.
    started: float = 0
    seconds: float = 0
    count: int | None = None
    #: As the kernel sent them.
    raw_outputs: list[Json] = field(default_factory=list)
    #: What went to an Output widget in place of the cell, even if it was cleared since.
    captured: list[Json] = field(default_factory=list)
    outputs: list[Output] = field(default_factory=list)
    failure: Failure | None = None

    @property
    def status(self) -> str:
        return "Failure" if self.failure else "Success" if self.ran else "Skipped"

    @property
    def duration(self) -> str:
        return f"{self.seconds * 1000:.0f}ms" if self.seconds < 1 else f"{self.seconds:.2f}s"


class Execution(NamedTuple):
    runs: list[CellRun]
    #: Each widget's state when the last cell ended, by its id.
    widgets: dict[str, Json]

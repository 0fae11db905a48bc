"""What can come of a cell, or of trying to run a notebook."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from documents import Cell, Output


class CannotRun(Exception):
    """No verdict can be given. The message names the cause and the mend."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Failure(NamedTuple):
    reason: str
    message: str
    detail: str = ""


@dataclass
class CellRun:
    cell: Cell
    ran: bool = False
    seconds: float = 0
    count: int | None = None
    outputs: list[Output] = field(default_factory=list)
    failure: Failure | None = None

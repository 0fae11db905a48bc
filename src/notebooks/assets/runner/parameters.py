"""Gives a notebook its parameters in a cell of their own, as papermill does."""

from __future__ import annotations

import json
import keyword
import math
import re
from typing import NamedTuple

from documents import Notebook
from errors import CannotRun


class InjectedCell(NamedTuple):
    #: It runs before the cell that has this position in the file.
    position: int
    source: str
    #: Names that no cell mentions, and that are probably misspelt.
    unused: list[str]


def inject(notebook: Notebook, parameters_json: str) -> InjectedCell | None:
    parameters = json.loads(parameters_json)
    if not parameters:
        return None
    for name in parameters:
        if not name.isidentifier() or keyword.iskeyword(name):
            fix = "Use letters, digits and underscores, and no keyword."
            raise CannotRun("InvalidParameters", f"The parameter {name!r} is not a Python name. {fix}")
    earlier = [cell.position for cell in notebook.cells if "injected" in cell.markers]
    after_defaults = [cell.position + 1 for cell in notebook.cells if "parameters" in cell.markers]
    code = [cell.source for cell in notebook.cells if cell.kind == "code" and cell.position not in earlier]
    mentioned = {word for source in code for word in re.findall(r"\w+", source)}
    return InjectedCell(
        position=[*earlier, *after_defaults, 0][0],
        source="# Parameters\n"
        + "".join(f"{name} = {literal(value)}\n" for name, value in parameters.items()),
        unused=[name for name in parameters if name not in mentioned],
    )


def literal(value: object) -> str:
    """One line of Python that gives the value and does nothing else, whatever the value holds."""
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {literal(item)}" for key, item in value.items()) + "}"
    if isinstance(value, float) and not math.isfinite(value):
        return f"float('{value}')"
    return repr(value)

"""Gives a notebook its parameters in a cell of their own, as papermill does."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from documents import Notebook
from errors import CannotRun
from literals import NoLiteral, assignments, check_names


class InjectedCell(NamedTuple):
    #: It runs before the cell that has this position in the file.
    position: int
    source: str
    #: Names that no cell mentions, and that are probably misspelt.
    unused: list[str]


def inject(notebook: Notebook, parameters_json: str, language: str) -> InjectedCell | None:
    parameters = json.loads(parameters_json)
    if not parameters:
        return None
    try:
        check_names(parameters, language)
        source = assignments(parameters, language)
    except NoLiteral as error:
        raise CannotRun("InvalidParameters", f"Cannot set the parameters: {error}") from None
    earlier = [cell.position for cell in notebook.cells if "injected" in cell.markers]
    after_defaults = [cell.position + 1 for cell in notebook.cells if "parameters" in cell.markers]
    code = [cell.source for cell in notebook.cells if cell.kind == "code" and cell.position not in earlier]
    # A dot can be part of a name in R.
    mentioned = {word for words in (r"\w+", r"[\w.]+") for each in code for word in re.findall(words, each)}
    return InjectedCell(
        position=[*earlier, *after_defaults, 0][0],
        source=f"# Parameters\n{source}",
        unused=[name for name in parameters if name not in mentioned],
    )

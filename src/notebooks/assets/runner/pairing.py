"""Finds the golden cell that belongs to each cell of a notebook."""

from __future__ import annotations

from collections import Counter
from difflib import SequenceMatcher
from typing import Iterator

from documents import Cell

#: How many added or removed cells an edited one is sought among, and how much of each is read for that.
MOST_CANDIDATES = 20
SOURCE_READ = 500


def pair_cells(cells: list[Cell], golden: list[Cell]) -> list[tuple[Cell | None, Cell | None]]:
    """In the notebook's order. A cell that was added or removed has no partner."""
    ids, golden_ids = by_id(cells), by_id(golden)
    shared = ids.keys() & golden_ids.keys()
    partners = {ids[name].position: golden_ids[name] for name in shared}

    def keys(side: list[Cell]) -> list[tuple[str, str]]:
        return [("id", cell.id) if cell.id in shared else ("source", cell.source) for cell in side]

    for same, ours, theirs in align(keys(cells), keys(golden)):
        new, old = (
            [cell for cell in side if cell.id not in shared] for side in (cells[ours], golden[theirs])
        )
        for cell, partner in zip(new, old) if same else pair_edited(new, old):
            partners[cell.position] = partner

    taken = {partner.position for partner in partners.values()}
    removed = [cell for cell in reversed(golden) if cell.position not in taken]
    pairs: list[tuple[Cell | None, Cell | None]] = []
    for cell in cells:
        found = partners.get(cell.position)
        while found and removed and removed[-1].position < found.position:
            pairs.append((None, removed.pop()))
        pairs.append((cell, found))
    return pairs + [(None, cell) for cell in reversed(removed)]


def by_id(cells: list[Cell]) -> dict[str, Cell]:
    # nbstripout numbers the cells anew at each commit, so such ids say nothing of which cell is which.
    if all(cell.id == str(cell.position) for cell in cells):
        return {}
    uses = Counter(cell.id for cell in cells)
    return {cell.id: cell for cell in cells if cell.id and uses[cell.id] == 1}


def align(new: list[tuple[str, str]], old: list[tuple[str, str]]) -> Iterator[tuple[bool, slice, slice]]:
    """Stretches of the two lists, each with whether it is the same in both."""
    # difflib's time grows faster than its input, so it gets only what lies between the first and last change.
    shorter = min(len(new), len(old))
    start = next((at for at in range(shorter) if new[at] != old[at]), shorter)
    end = next((at for at in range(shorter - start) if new[-1 - at] != old[-1 - at]), shorter - start)
    new_end, old_end = len(new) - end, len(old) - end
    yield True, slice(start), slice(start)
    for change, a, b, c, d in SequenceMatcher(None, new[start:new_end], old[start:old_end]).get_opcodes():
        yield change == "equal", slice(start + a, start + b), slice(start + c, start + d)
    yield True, slice(new_end, None), slice(old_end, None)


def pair_edited(new: list[Cell], old: list[Cell]) -> Iterator[tuple[Cell, Cell]]:
    """Pairs cells of one kind in order. Where one side has more, it leaves out those that are least alike."""
    for kind in ("code", "markdown", "raw"):
        ours, theirs = ([cell for cell in side if cell.kind == kind] for side in (new, old))
        fewer, more = sorted((ours, theirs), key=len)
        skipped = 0
        for at, cell in enumerate(fewer):
            spare = min(len(more) - len(fewer) - skipped, MOST_CANDIDATES)
            if spare:
                scores = [likeness(cell, other) for other in more[at + skipped : at + skipped + spare + 1]]
                skipped += scores.index(max(scores))
            yield (cell, more[at + skipped]) if fewer is ours else (more[at + skipped], cell)


def likeness(a: Cell, b: Cell) -> float:
    return SequenceMatcher(None, a.source[:SOURCE_READ], b.source[:SOURCE_READ]).ratio()

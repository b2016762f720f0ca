"""Which of a file's first rows is its header."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dmsg_catalog.schema.names import IDS, LAST_TITLES, LONGEST_NAME, STOCK_CODES, TITLES, key, ranked

HEADER_ROWS = 50  # how far down a header may be
SURE = 2
Naming = Callable[[Sequence[str]], int]  # how surely cells are the names looked for: from 0 to SURE


class Score(NamedTuple):
    """How much a row looks like a header. Readings of one file are compared by it."""

    naming: int = -1
    loose_title: bool = False  # it has a name such as "recipe_name"
    filled: int = 0


def catalog_naming(title: str | None = None, item_id: str | None = None) -> Naming:
    """Counts a title's name and an id's. The names that the user gave count too."""

    def naming(cells: Sequence[str]) -> int:
        keys = {key(cell) for cell in cells if 0 < len(cell) <= LONGEST_NAME}
        if title and key(title) in keys:
            return SURE
        has_id = (item_id and key(item_id) in keys) or any(ranked(keys, IDS + STOCK_CODES))
        return any(ranked(keys, TITLES)) + bool(has_id)

    return naming


def find_header(rows: Sequence[Sequence[str]], naming: Naming) -> tuple[int, Score]:
    """Titles and export details above a header are narrow.

    Below the first full row, where the data may have begun, only sure names make a header.
    """
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    widest = max(filled, default=0)
    first_full, best, best_score = filled.index(widest) if rows else 0, 0, Score()
    for place, row in enumerate(rows):
        if not filled[place] or (place > first_full and best_score.naming == SURE):
            continue
        found = naming(row)
        opens_file = len(row) > 1 and not any(filled[:place])
        wide = filled[place] * 2 > widest or (found and opens_file)
        if found == SURE or (place <= first_full and wide):
            short = [cell for cell in row if len(cell) <= LONGEST_NAME]
            loose = any(ranked(short, LAST_TITLES)) and not any(
                re.fullmatch(r"[\d.]+", cell) for cell in short
            )
            if (score := Score(found, not found and loose, filled[place])) > best_score:
                best, best_score = place, score
    return best, best_score

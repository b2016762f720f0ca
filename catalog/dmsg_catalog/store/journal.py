"""Edits made while a build is under way are noted, and applied again on top of the build."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import orjson

from dmsg.errors import CatalogError, StoreError
from dmsg_catalog.store.files.parts import verified, write_part
from dmsg_catalog.store.ledger import Journal, Ledger, Part

if TYPE_CHECKING:
    from dmsg_catalog.store.files.commits import Files

EDIT = "edit.json"
NO_VERSION = "0" * 12  # names an edit that changed nothing, and may yet change the build
# A killed build leaves its journal open, so both are bounded.
MAX_EDITS = 2_000
MAX_AGE_S = 24 * 3_600


@dataclass(frozen=True)
class Edit:
    upserts: list[dict[str, Any]]
    removals: Sequence[str]


def write_edit(files: Files, version: str | None, edit: Edit) -> Part:
    """`version` is the one that the edit made, if any."""
    data = orjson.dumps(edit, default=str, option=orjson.OPT_SERIALIZE_NUMPY)
    return write_part(files, version or NO_VERSION, lambda folder: (folder / EDIT).write_bytes(data))[0]


def opening(build: str, ledger: Ledger) -> Ledger:
    return replace(ledger, journals={**ledger.journals, build: Journal(time.time())})


def closing(build: str, ledger: Ledger) -> Ledger:
    return replace(ledger, journals={name: kept for name, kept in ledger.journals.items() if name != build})


def noting(edit: Part, ledger: Ledger) -> Ledger:
    journals = {
        build: replace(journal, edits=(*journal.edits, edit))
        for build, journal in ledger.journals.items()
        if len(journal.edits) < MAX_EDITS and time.time() < journal.began + MAX_AGE_S
    }
    return replace(ledger, journals=journals)


def undoing(version: str, ledger: Ledger) -> Ledger:
    """An edit that is rolled back must not come back with a build."""

    def without(journal: Journal) -> Journal:
        last = [edit for edit in journal.edits if edit.version == version][-1:]
        return replace(journal, edits=tuple(edit for edit in journal.edits if edit not in last))

    return replace(ledger, journals={build: without(journal) for build, journal in ledger.journals.items()})


def noted(build: str, ledger: Ledger) -> tuple[Part, ...]:
    if build not in ledger.journals:
        raise CatalogError(
            f"the build took over a day, or over {MAX_EDITS:,} edits were made during it, and they would be "
            "lost: build the file again, which is quick now that its items are embedded"
        )
    return ledger.journals[build].edits


def replay(files: Files, edits: Sequence[Part], apply: Callable[[Edit], None]) -> list[str]:
    """Apply the edits in as few steps as will do. Returns the reasons why some changes no longer apply."""
    singles: list[Edit] = []
    for part in edits:
        with verified(files, part) as folder:
            edit = Edit(**orjson.loads((folder / EDIT).read_bytes()))
        singles += [Edit([upsert], []) for upsert in edit.upserts]
        singles += [Edit([], [removal]) for removal in edit.removals]
    return _in_halves(singles, apply) if singles else []


def _in_halves(singles: list[Edit], apply: Callable[[Edit], None]) -> list[str]:
    upserts = [upsert for edit in singles for upsert in edit.upserts]
    try:
        apply(Edit(upserts, [removal for edit in singles for removal in edit.removals]))
    except StoreError:
        raise
    except CatalogError as error:
        if len(singles) == 1:
            return [str(error)]
        middle = len(singles) // 2
        return _in_halves(singles[:middle], apply) + _in_halves(singles[middle:], apply)
    return []

"""What a build would do to a store's active version, and the guard against a cut or failed export."""

import filecmp
from dataclasses import dataclass
from pathlib import Path

from dmsg.errors import CatalogError
from dmsg.starter import SAMPLE_CATALOG
from dmsg_catalog.build import version_id
from dmsg_catalog.changes import compare
from dmsg_catalog.items.records import Records
from dmsg_catalog.store.ledger import Damaged
from dmsg_catalog.store.versions import Store


class TooManyRemoved(CatalogError):
    """A build would lose over half of the active items, and was not forced."""


@dataclass(frozen=True)
class Counts:
    added: int
    changed: int
    removed: int


@dataclass(frozen=True)
class Preview:
    version: str
    items: int
    changes: Counts
    needs_force: bool

    def sentence(self) -> str:
        counts = self.changes
        return f"{counts.added:,} added, {counts.changed:,} changed, {counts.removed:,} removed."

    def refuse_a_large_loss(self, force: str) -> None:
        """`force` is how the caller would spell the override."""
        if self.needs_force:
            before = self.items - self.changes.added + self.changes.removed
            raise TooManyRemoved(
                f"this file would remove {self.changes.removed:,} of the {before:,} active items, so it may "
                f"be cut short or have other ids. If that is what you mean, add {force}"
            )


def preview(store: Store, records: Records) -> Preview:
    """Nothing is embedded or written."""
    ledger = store.ledger()
    active = ledger.get(ledger.active)
    try:
        old = store.without_keys(active) if active else None
    except Damaged:  # this build may be the repair
        old = None
    changes = compare(old, records)
    guarded = len(old) if old and active and not active.sample else None
    needs_force = guarded is not None and changes.removed > guarded / 2
    counts = Counts(changes.added, changes.changed, changes.removed)
    return Preview(version_id(records), len(records), counts, needs_force)


def is_sample(file: Path) -> bool:
    return filecmp.cmp(file, SAMPLE_CATALOG, shallow=False)

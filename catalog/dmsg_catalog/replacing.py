"""A file that is to replace a store's catalog, and the guard against a cut or failed export."""

import filecmp
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dmsg.errors import CatalogError
from dmsg.starter import SAMPLE_CATALOG
from dmsg_catalog.build import check_latents, checked_records, version_id
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.changes import Changes, compare
from dmsg_catalog.items.records import Records
from dmsg_catalog.reading import Columns, ReadReport, read_items
from dmsg_catalog.space import Floats, ItemSpace, Progress
from dmsg_catalog.store.ledger import Damaged, VersionInfo
from dmsg_catalog.store.versions import Store


class TooManyRemoved(CatalogError):
    """A build would lose over half of the active items, and was not forced."""


@dataclass(frozen=True)
class Replacement:
    """A file that has been read. Nothing is embedded or written until `add_to`."""

    records: Records
    latents: Floats | None
    report: ReadReport
    sample: bool
    changes: Changes
    loss: str | None  # why it needs force

    def preview(self) -> dict[str, Any]:
        return {
            "version": version_id(self.records),
            "items": len(self.records),
            "changes": self.changes,
            "needs_force": self.loss is not None,
            "loss": self.loss,
        }

    def refuse_a_large_loss(self, force: str) -> None:
        """`force` is how the caller would spell the override."""
        if self.loss:
            raise TooManyRemoved(f"{self.loss}. If that is what you mean, add {force}")

    def add_to(self, store: Store, spaces: Sequence[ItemSpace], progress: Progress) -> VersionInfo:
        """Store it as a version that is not yet active, with keys in each item space."""
        first, *others = spaces
        check_latents(self.latents, first.latent_dim)
        info = store.add(self.records, self.latents, first, progress, sample=self.sample)
        for space in others:
            store.open(space, info.version, progress, mend=True)
        return info


def read_replacement(store: Store, file: Path, columns: Columns) -> Replacement:
    items, report = read_items(file, columns)
    records = checked_records(items)
    return Replacement(records, items.latents, report, is_sample(file), *weigh(store, records))


def weigh(store: Store, records: Records) -> tuple[Changes, str | None]:
    """What these items would change in the active version, and what they would lose if it is over half."""
    ledger = store.ledger()
    active = ledger.get(ledger.active)
    try:
        old = store.without_keys(active) if active else None
    except Damaged:  # this build may be the repair
        old = None
    changes, off_sale = compare(old, records)
    if old is None or active is None or (active.sample and _mostly_as_built(old)):
        return changes, None
    if changes.removed > len(old) / 2:
        return changes, (
            f"this file would remove {changes.removed:,} of the {len(old):,} active items, "
            "so it may be cut short or have other ids"
        )
    if off_sale > old.count_for_sale / 2:
        return changes, (
            f"this file would take {off_sale:,} of the {old.count_for_sale:,} items for sale off sale, "
            "so its stock or status column may be wrong"
        )
    return changes, None


def is_sample(file: Path) -> bool:
    return filecmp.cmp(file, SAMPLE_CATALOG, shallow=False)


def _mostly_as_built(catalog: Catalog) -> bool:
    return len(catalog.segments[0]) - len(catalog.removed) >= len(catalog) / 2

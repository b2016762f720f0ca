"""A store's one mutable file: its versions, their checksums, and the order they were activated in."""

from dataclasses import dataclass, replace
from itertools import groupby
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from dmsg.errors import CatalogError

LEDGER = "store.json"
KEEP_BUILDS = 10
KEEP_EDITS = 20
MAX_HISTORY = 200
FOLDER_NAME = r"^[0-9a-f]{12}-[0-9a-f]{8}$"  # the version that wrote it, and a random part


@dataclass(frozen=True)
class Part:
    """A folder under versions/, never changed once a ledger names it. No name is ever used twice."""

    folder: Annotated[str, Field(pattern=FOLDER_NAME)]
    checksums: dict[Annotated[str, Field(pattern=r"^\w+\.\w+$")], str]  # XXH3-128, by file name

    @property
    def version(self) -> str:
        return self.folder.partition("-")[0]


@dataclass(frozen=True)
class VersionInfo:
    version: str
    created: str
    items: int
    index: str
    recall: float
    space: str
    base: Part
    edits: Part | None = None  # all that has changed since `base` was built
    source: str | None = None  # a fingerprint of the file that it was read from, in the cache of files

    @property
    def parts(self) -> list[Part]:
        return [self.base, self.edits] if self.edits else [self.base]


@dataclass(frozen=True)
class Ledger:
    format: Literal[1] = 1
    stamp: str = ""  # new at each write
    history: tuple[str, ...] = ()  # the last is active; a rollback drops it
    versions: tuple[VersionInfo, ...] = ()  # oldest first

    @property
    def active(self) -> str | None:
        return self.history[-1] if self.history else None

    def get(self, version: str | None) -> VersionInfo | None:
        return next((info for info in self.versions if info.version == version), None)

    def folders(self) -> set[str]:
        return {part.folder for info in self.versions for part in info.parts}

    def adding(self, new: VersionInfo) -> "Ledger":
        others = (info for info in self.versions if info.version != new.version)
        return replace(self, versions=(*others, new))

    def activating(self, version: str) -> "Ledger":
        return self if version == self.active else replace(self, history=(*self.history, version))

    def keeping(self, versions: set[str]) -> "Ledger":
        """Only these and the active one."""
        kept = tuple(info for info in self.versions if info.version in versions | {self.active})
        names = {info.version for info in kept}
        history = [version for version, _ in groupby(filter(names.__contains__, self.history))]
        return replace(self, versions=kept, history=tuple(history))

    def trimmed(self) -> "Ledger":
        """Builds and edits are counted apart, so that no number of edits pushes out the last builds."""
        edited = {info.version: info.edits is not None for info in self.versions}
        kept: set[str] = set()
        for order in (list(edited), self.history):
            latest = list(dict.fromkeys(reversed(order)))
            kept.update([version for version in latest if not edited[version]][:KEEP_BUILDS])
            kept.update([version for version in latest if edited[version]][:KEEP_EDITS])
        history = self.keeping(kept).history
        early = [version for version in history[:-MAX_HISTORY] if not edited[version]]
        history = (*list(dict.fromkeys(reversed(early)))[::-1], *history[-MAX_HISTORY:])
        return replace(self, history=history).keeping(kept)


_JSON = TypeAdapter(Ledger)


def dump_ledger(ledger: Ledger) -> bytes:
    return _JSON.dump_json(ledger, indent=1)


def parse_ledger(data: bytes, location: str) -> Ledger:
    try:
        ledger = _JSON.validate_json(data)
    except ValidationError as error:
        newer = error.errors()[0]["loc"] == ("format",)
        cause = "is in a format that this release of DMSG does not read" if newer else "is damaged"
    else:
        if ledger.stamp and all(map(ledger.get, set(ledger.history))):
            return ledger
        cause = "is damaged"
    raise CatalogError(f"{location}/{LEDGER} {cause}: restore it, or build into an empty store")

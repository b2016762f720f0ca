"""A store's one mutable file: its versions and their keys, the order of activation, and what serves them."""

from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Annotated, Any, Literal

import orjson
from pydantic import Field, TypeAdapter

from dmsg.errors import CatalogError, StoreError

LEDGER = "store.json"
KEEP_BUILDS = 10
KEEP_EDITS = 20
KEEP_SPACES = 4  # item spaces whose keys stay, besides those of the chosen model and of an experiment
MAX_HISTORY = 200
FOLDER_NAME = r"^[0-9a-f]{12}-[0-9a-f]{8}$"  # the version that wrote it, and a random part
SAMPLE_IN_FORMAT_1 = "26a988352325"  # the version of the sample catalog, with the starter model of the time
FILE_NAME = r"^(\.?[\w-][\w.-]*/)*\.?[\w-][\w.-]*$"  # with no way out of the folder
EMPTY_STORE = "the store holds no catalog: add one with `dmsg catalog build`"


class Damaged(StoreError):
    """A stored file is not as it was written."""


@dataclass(frozen=True)
class Part:
    """Files in a folder under versions/, never changed once a ledger names them. No name is used twice."""

    folder: Annotated[str, Field(pattern=FOLDER_NAME)]
    checksums: dict[Annotated[str, Field(pattern=FILE_NAME)], str]  # XXH3-128, by file name

    @property
    def version(self) -> str:
        return self.folder.partition("-")[0]


@dataclass(frozen=True)
class KeySet:
    """The keys and index of one part's items, in one item space. They share that part's version."""

    space: str
    part: Part
    original: bool  # written with the items, so it holds any vectors that the user supplied


@dataclass(frozen=True)
class VersionInfo:
    version: str
    created: str
    items: int
    index: str
    recall: float  # of the index, in `space`
    space: str  # the one that it was built with
    base: Part
    edits: Part | None = None  # all that has changed since `base` was built
    sample: bool = False  # the sample catalog, or an edit of it
    source: str | None = None  # a fingerprint of the file that it was read from, in the cache of files
    warnings: tuple[str, ...] = ()  # from reading that file

    @property
    def parts(self) -> list[Part]:
        return [self.base, self.edits] if self.edits else [self.base]


@dataclass(frozen=True)
class Package:
    """The store's own copy of a model package, so that every replica can load it."""

    part: Part  # its version is the model's
    space: str
    copied_from: str


@dataclass(frozen=True)
class ArmPlan:
    name: str
    share: float
    package: Package | None = None  # None: the model being served
    search: bool = False
    defaults: dict[str, Any] = field(default_factory=dict)  # fields of a slate request


@dataclass(frozen=True)
class Experiment:
    name: str
    started: str
    arms: tuple[ArmPlan, ...]


@dataclass(frozen=True)
class Lineup:
    """What makes slates from the catalog."""

    model: Package | None = None  # None: the one that each replica was started with
    experiment: Experiment | None = None

    @property
    def packages(self) -> list[Package]:
        of_arms = [arm.package for arm in self.experiment.arms] if self.experiment else []
        return [package for package in (self.model, *of_arms) if package]


@dataclass(frozen=True)
class Journal:
    """The edits made since a build began, which are applied again on top of it."""

    began: float  # seconds since the epoch
    edits: tuple[Part, ...] = ()


@dataclass(frozen=True)
class Ledger:
    format: Literal[2] = 2
    stamps: tuple[str, ...] = ()  # one for each of the last writes, by which a writer knows that it landed
    history: tuple[str, ...] = ()  # the last is active; a rollback drops it
    versions: tuple[VersionInfo, ...] = ()  # oldest first
    keys: tuple[KeySet, ...] = ()  # oldest first
    lineup: Lineup = Lineup()
    journals: dict[str, Journal] = field(default_factory=dict)  # of the builds under way

    @property
    def active(self) -> str | None:
        return self.history[-1] if self.history else None

    def get(self, version: str | None) -> VersionInfo | None:
        return next((info for info in self.versions if info.version == version), None)

    def find(self, version: str | None = None) -> VersionInfo:
        """A version that must be there: by default, the active one."""
        if info := self.get(self.active if version is None else version):
            return info
        if not self.versions:
            raise CatalogError(EMPTY_STORE)
        missing = "no active version" if version is None else f"no version {version!r}"
        raise CatalogError(f"the store has {missing}: see `dmsg catalog list`")

    def key_sets(self, items: Part) -> dict[str, KeySet]:
        """By item space."""
        return {keys.space: keys for keys in self.keys if keys.part.version == items.version}

    def folders(self) -> set[str]:
        parts = [part for info in self.versions for part in info.parts]
        parts += [keys.part for keys in self.keys]
        parts += [package.part for package in self.lineup.packages]
        parts += [edit for journal in self.journals.values() for edit in journal.edits]
        return {part.folder for part in parts}

    def adding(self, new: VersionInfo) -> Ledger:
        """Edits of the same base move to the new one's files, which mends them if theirs were damaged."""
        others = (
            replace(info, base=new.base) if info.base.version == new.base.version else info
            for info in self.versions
            if info.version != new.version
        )
        return replace(self, versions=(*others, new))

    def adding_keys(self, new: KeySet) -> Ledger:
        replaced = self.key_sets(new.part).get(new.space)
        return replace(self, keys=(*(keys for keys in self.keys if keys is not replaced), new))

    def activating(self, version: str) -> Ledger:
        return self if version == self.active else replace(self, history=(*self.history, version))

    def keeping(self, versions: set[str]) -> Ledger:
        """Only these and the active one."""
        kept = tuple(info for info in self.versions if info.version in versions | {self.active})
        names = {info.version for info in kept}
        history = [version for version, _ in groupby(filter(names.__contains__, self.history))]
        parts = {part.version for info in kept for part in info.parts}
        keys = tuple(keys for keys in self.keys if keys.part.version in parts)
        return replace(self, versions=kept, history=tuple(history), keys=keys)

    def trimmed(self) -> Ledger:
        """Builds and edits are counted apart, so that no number of edits pushes out the last builds."""
        edited = {info.version: info.edits is not None for info in self.versions}
        kept: set[str] = set()
        for order in (list(edited), self.history):
            latest = _latest_first(order)
            kept.update([version for version in latest if not edited[version]][:KEEP_BUILDS])
            kept.update([version for version in latest if edited[version]][:KEEP_EDITS])
        history = self.keeping(kept).history
        early_builds = [version for version in history[:-MAX_HISTORY] if not edited[version]]
        history = (*reversed(_latest_first(early_builds)), *history[-MAX_HISTORY:])

        in_use = {package.space for package in self.lineup.packages}
        others = _latest_first([keys.space for keys in self.keys if keys.space not in in_use])
        stale = others[KEEP_SPACES:]
        keys = tuple(keys for keys in self.keys if keys.original or keys.space not in stale)
        return replace(self, history=history, keys=keys).keeping(kept)


def _latest_first(names: list[str] | tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(reversed(names)))


_JSON = TypeAdapter(Ledger)


def dump_ledger(ledger: Ledger) -> bytes:
    return _JSON.dump_json(ledger, indent=1)


def parse_ledger(data: bytes, location: str) -> Ledger:
    remedy = "restore it, or build into an empty store"
    try:
        stored = orjson.loads(data)
        if stored["format"] > Ledger.format:
            raise StoreError(f"{location}/{LEDGER} has format {stored['format']}: upgrade DMSG")
        ledger = _JSON.validate_python(_from_format_1(stored) if stored["format"] == 1 else stored)
    except ValueError, LookupError, TypeError, AttributeError:
        raise Damaged(f"{location}/{LEDGER} is damaged: {remedy}") from None
    if not ledger.stamps or not all(map(ledger.get, set(ledger.history))):
        raise Damaged(f"{location}/{LEDGER} is damaged: {remedy}")
    return ledger


def _from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept items and keys in one folder. The files stay there, and are listed as two parts."""
    item_files = {"records.arrow", "removed.npy"}
    key_sets = {}
    for version in stored["versions"]:
        version["sample"] = version["base"]["folder"].startswith(SAMPLE_IN_FORMAT_1)
        for part in filter(None, (version["base"], version["edits"])):
            folder, checksums = part["folder"], part["checksums"]
            part["checksums"] = {name: checksums[name] for name in checksums if name in item_files}
            of_keys = {name: checksums[name] for name in checksums if name not in item_files}
            key_sets[folder] = KeySet(version["space"], Part(folder, of_keys), original=True)
    return stored | {"format": 2, "stamps": [stored["stamp"]], "keys": list(key_sets.values())}

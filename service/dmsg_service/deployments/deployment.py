"""What serves a request: one immutable pair of model and catalog version, which the request's arm names."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from xxhash import xxh3_64_intdigest

from dmsg.inference.model import Model
from dmsg.inference.request import SlateRequest
from dmsg_catalog.catalog import Catalog
from dmsg_catalog.store.ledger import Lineup, Package

DEFAULT_ARM = "default"  # the only one, when no experiment runs
SEARCH = "search"  # the built-in search, wherever a model's name or version would stand
HASHES = 2**64


@dataclass(frozen=True, eq=False)
class Arm:
    name: str
    share: float
    model: Model
    catalog: Catalog
    search: bool = False  # hybrid search, to which the model lends only its text encoder
    defaults: Mapping[str, Any] = field(default_factory=dict)

    @property
    def made_by(self) -> str:
        """As metrics and the event log name it."""
        return SEARCH if self.search else self.model.version

    def request(self, asked: SlateRequest) -> SlateRequest:
        """The request, with this arm's defaults in the fields that it leaves out or sets to null."""
        unset = {
            name: default
            for name, default in self.defaults.items()
            if name not in asked.model_fields_set or getattr(asked, name) is None
        }
        return asked.model_copy(update=unset) if unset else asked


@dataclass(frozen=True, eq=False)
class Deployment:
    """It is swapped whole, and freed when the last request that read it ends."""

    lineup: Lineup
    model: Model
    catalog: Catalog
    arms: tuple[Arm, ...]
    experiment: str | None = None
    shares: dict[str, float] | None = None  # by arm, in an experiment

    def arm(self, user: str | None) -> Arm:
        """Only the user and the experiment's name are hashed, so every replica agrees, at every start."""
        if not user or self.experiment is None:
            return self.arms[0]
        point = xxh3_64_intdigest(f"{self.experiment}\0{user}".encode(errors="surrogatepass")) / HASHES
        for arm in self.arms:
            point -= arm.share
            if point < 0:
                return arm
        return self.arms[-1]

    def pairs(self) -> set[tuple[Model, Catalog]]:
        return {(self.model, self.catalog), *((arm.model, arm.catalog) for arm in self.arms)}


def deploy(lineup: Lineup, pair: Callable[[Package | None], tuple[Model, Catalog]]) -> Deployment:
    """`pair` gives a package's model, with the catalog in that model's item space."""
    main = pair(lineup.model)
    if lineup.experiment is None:
        return Deployment(lineup, *main, (Arm(DEFAULT_ARM, 1.0, *main),))
    arms = []
    for plan in lineup.experiment.arms:
        model, catalog = pair(plan.package) if plan.package else main
        arms.append(Arm(plan.name, plan.share, model, catalog, plan.search, plan.defaults))
    shares = {arm.name: arm.share for arm in arms}
    return Deployment(lineup, *main, tuple(arms), lineup.experiment.name, shares)

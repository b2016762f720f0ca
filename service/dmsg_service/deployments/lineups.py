"""Changing the model or the experiment. A package is loaded, embedded for and tried before it is stored."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from dmsg.errors import DmsgError, RequestError
from dmsg.inference.generator import generate_one, warm_up
from dmsg.inference.model import Model
from dmsg.inference.package.download import local_copy
from dmsg.inference.package.manifest import MANIFEST, read_manifest
from dmsg.inference.request import SlateRequest
from dmsg_catalog.catalog import Catalog, now
from dmsg_catalog.space import Progress
from dmsg_catalog.store.ledger import ArmPlan, Experiment, Lineup, Package
from dmsg_catalog.store.versions import Store
from dmsg_service.deployments.live import Live
from dmsg_service.errors import ApiError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tried:
    """A package that works. It holds its model and catalog, so that the switch finds them loaded."""

    location: str
    folder: Path
    model: Model
    catalog: Catalog


def choose_model(live: Live, location: str | None, progress: Progress) -> None:
    """None goes back to the model that the service was started with."""
    if location is None and not live.stored:
        return
    if location is None:
        held = _try(live, live.models.address(live.store, None), "model", progress)
        _change(live, [], lambda lineup, _: replace(lineup, model=None))
        del held  # only now, so that the switch found it loaded
    else:
        tried = _try(live, location, "model", progress)
        _change(live, [tried], lambda lineup, packages: replace(lineup, model=packages[location]))


def start_experiment(
    live: Live, name: str, arms: Sequence[tuple[ArmPlan, str | None]], progress: Progress
) -> None:
    """Each arm comes with where its package is, if it has one."""
    all_tried: dict[str, Tried] = {}
    for number, (plan, location) in enumerate(arms):
        if location and location not in all_tried:
            all_tried[location] = _try(live, location, f"arms.{number}.model", progress)
        serving = all_tried[location] if location else live.current
        try:
            trial = SlateRequest(prompt="trial", **plan.defaults)
            generate_one(serving.model, serving.catalog, trial, search_only=plan.search)
        except RequestError as error:
            raise RequestError(f"arms.{number}.defaults.{error.field}", error.cause) from None

    def change(lineup: Lineup, packages: Mapping[str, Package]) -> Lineup:
        running = lineup.experiment
        started = running.started if running and running.name == name else now()
        plans = tuple(replace(plan, package=packages[where] if where else None) for plan, where in arms)
        return replace(lineup, experiment=Experiment(name, started, plans))

    _change(live, list(all_tried.values()), change)


def stop_experiment(live: Live) -> None:
    if live.stored:
        _change(live, [], lambda lineup, _: replace(lineup, experiment=None))


def _try(live: Live, location: str, field: str, progress: Progress) -> Tried:
    progress("loading", 0, 0)
    with _as_refusal(field):
        folder = local_copy(location)
        model = live.models.load(folder)
        model.embed_texts(["trial"])
    catalog = live.writable_store().open(model.space, progress=progress, mend=True)
    progress("warming", 0, 0)
    with _as_refusal(field):
        warm_up(model, catalog)
    return Tried(location, folder, model, catalog)


def _change(
    live: Live, all_tried: list[Tried], change: Callable[[Lineup, Mapping[str, Package]], Lineup]
) -> None:
    def write(store: Store) -> None:
        packages = {tried.location: _copy(store, tried) for tried in all_tried}
        copied = [package.part for package in packages.values()]
        store.change_lineup(lambda lineup: change(lineup, packages), copied)

    if refused := live.change(write)["refused"]:
        raise ApiError(503, "version_refused", refused["reason"])


def _copy(store: Store, tried: Tried) -> Package:
    """Only the files that the manifest names: the folder may hold anything else."""
    model, manifest = tried.model, tried.model.manifest
    names = {MANIFEST, *manifest.files, *(() if manifest.encoder.hub else manifest.encoder.files)}

    def check(copy: Path) -> None:
        with _as_refusal("model"):
            if read_manifest(copy).version != model.version:
                raise DmsgError(f"{tried.location} changed while it was being loaded")

    part = store.copy_package(tried.folder, names, model.version, check)
    return Package(part, model.space.id, tried.location)


@contextmanager
def _as_refusal(field: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        foreseen = isinstance(error, DmsgError)
        log.error("refused a model", exc_info=not foreseen, extra={"fields": {"cause": str(error)}})
        cause = str(error) if foreseen else "the package did not load; the log has the cause"
        raise ApiError(422, "invalid_model", cause, field) from None

"""From drafts to scored candidates, by whichever network the model holds."""

from collections.abc import Mapping

from dmsg.inference.batch import Batch
from dmsg.inference.draft import Candidates, Draft
from dmsg.inference.fast import steering as fast
from dmsg.inference.fast.denoiser import FastDenoiser
from dmsg.inference.model import Model
from dmsg.inference.paper import steering as paper
from dmsg_catalog.catalog import Catalog


def score_slots(
    model: Model, catalog: Catalog, batch: Batch, drafts: Mapping[int, Draft]
) -> dict[int, Candidates]:
    if isinstance(model.denoiser, FastDenoiser):
        return fast.score_slots(model, model.denoiser, catalog, batch, drafts)
    scored = paper.score_slots(model, model.denoiser, catalog, list(drafts.values()))
    return dict(zip(drafts, scored, strict=True))


def warm_steering(model: Model, catalog: Catalog) -> None:
    if isinstance(model.denoiser, FastDenoiser):
        fast.warm(model, model.denoiser, catalog)

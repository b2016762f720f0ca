"""A checkpoint folder, and what it holds."""

from dataclasses import dataclass
from pathlib import Path

from dmsg.errors import ModelError
from dmsg.inference.fast.memory import Memory
from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.items import ItemEncoder
from dmsg.inference.package.manifest import Document, ItemKind, read_document
from dmsg.inference.paper.freshness import USUAL, Curve
from dmsg.training.fast.network import Denoiser
from dmsg.training.paper.network import Architecture, Network
from dmsg.training.paper.prior import Prior
from dmsg.training.recipe import Recipe
from dmsg.training.tensors import read_arrays, read_tensors
from dmsg_catalog.store.files.folder import write_whole

FORMAT = 2  # format 1 had the paper's network alone, in two sizes
RUN = "checkpoint.json"
ITEMS = "items.safetensors"  # the item encoder
VECTORS = "vectors.safetensors"  # the data's text vectors, kept to resume quickly
BEST = "best.safetensors"  # the denoiser
MEMORY = "memory.safetensors"  # beside the default denoiser
PRIOR = "prior.safetensors"  # beside the paper's
STATE = "state.safetensors"  # the latest weights and optimiser state
TRIAL_STATE = "trial-state.safetensors"  # the same, of the model that the tuning is chosen on


class Run(Document):
    format: int
    recipe: Recipe
    chosen_items: ItemKind | None = None  # where the recipe says auto
    revision: str | None = None  # the encoder's commit, unless it is a folder
    prefixes: tuple[str, str] = ("", "")  # of prompts and of items
    architecture: Architecture | None = None  # of the paper's network
    data: str  # a digest of the data
    length: int
    settings: Tuning | Curve | None = None  # set when the run has finished
    figures: dict[str, float] = {}  # noqa: RUF012  (pydantic copies it)

    @property
    def items(self) -> ItemKind:
        return (self.chosen_items or "text") if self.recipe.items == "auto" else self.recipe.items


@dataclass(frozen=True)
class FastCheckpoint:
    run: Run
    settings: Tuning
    items: ItemEncoder
    network: Denoiser
    memory: Memory


@dataclass(frozen=True)
class PaperCheckpoint:
    run: Run
    settings: Curve
    items: ItemEncoder
    network: Network
    prior: Prior


def write_run(folder: Path, run: Run) -> None:
    write_whole(folder / RUN, run.model_dump_json(indent=2).encode())


def read_run(folder: Path) -> Run:
    if not (folder / RUN).is_file():
        raise ModelError(
            f"{folder} is not a checkpoint: it has no {RUN}. `dmsg train DATA_DIR --out DIR` makes one"
        )
    return read_document(folder / RUN, Run, FORMAT)


def read_items(folder: Path) -> ItemEncoder:
    return ItemEncoder.from_arrays(read_arrays(folder / ITEMS))


def read_checkpoint(folder: Path) -> FastCheckpoint | PaperCheckpoint:
    """A run of format 1 that was cut short is read as far as it got, since it cannot be resumed."""
    run = read_run(folder)
    settings = run.settings or (USUAL if run.format == 1 else None)
    if settings is None:
        raise ModelError(
            f"training in {folder} has not finished: run the same `dmsg train` again to resume it"
        )
    items, weights = read_items(folder), read_tensors(folder / BEST)
    text_dim, latent_dim = items.projection.shape
    if isinstance(settings, Tuning):
        denoiser = Denoiser(latent_dim, text_dim, by_text=run.items == "text")
        denoiser.load_state_dict(weights)
        memory = Memory.from_arrays(read_arrays(folder / MEMORY))
        return FastCheckpoint(run, settings, items, denoiser.eval().requires_grad_(False), memory)
    if run.architecture is None:
        raise ModelError(f"{folder / RUN} is damaged: it has no architecture")
    network, prior = Network(run.architecture, latent_dim, text_dim), Prior(latent_dim, text_dim)
    network.load_state_dict(weights)
    prior.load_state_dict(read_tensors(folder / PRIOR))
    for part in (network, prior):
        part.eval().requires_grad_(False)
    return PaperCheckpoint(run, settings, items, network, prior)

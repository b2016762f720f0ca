"""A checkpoint folder: what it holds, written so that a kill at any moment leaves it whole."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import safetensors.numpy
import safetensors.torch
from safetensors import SafetensorError
from torch import Tensor

from dmsg.errors import ModelError
from dmsg.inference.items import ItemEncoder
from dmsg.inference.package.manifest import Document, read_document
from dmsg.inference.paper.freshness import Curve
from dmsg.training.paper.network import Architecture, Network
from dmsg.training.paper.prior import Prior
from dmsg.training.recipe import Recipe

FORMAT = 1
RUN = "checkpoint.json"
ITEMS = "items.safetensors"  # the item encoder
VECTORS = "vectors.safetensors"  # the data's text vectors, kept to resume quickly
PRIOR = "prior.safetensors"
BEST = "best.safetensors"  # the denoiser with the lowest validation loss
STATE = "state.safetensors"  # the latest weights and optimiser state


class Run(Document):
    format: int
    recipe: Recipe
    architecture: Architecture
    data: str  # a digest of the data
    length: int
    settings: Curve | None = None  # set when the run has finished
    figures: dict[str, float] = {}  # noqa: RUF012  (pydantic copies it)


@dataclass(frozen=True)
class Checkpoint:
    run: Run
    settings: Curve
    items: ItemEncoder
    network: Network
    prior: Prior


def write_whole(path: Path, data: bytes) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_run(folder: Path, run: Run) -> None:
    write_whole(folder / RUN, run.model_dump_json(indent=2).encode())


def read_run(folder: Path) -> Run:
    if not (folder / RUN).is_file():
        raise ModelError(
            f"{folder} is not a checkpoint: it has no {RUN}. `dmsg train DATA_DIR --out DIR` makes one"
        )
    return read_document(folder / RUN, Run, FORMAT)


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    write_whole(
        path, safetensors.torch.save({name: t.detach().cpu().contiguous() for name, t in tensors.items()})
    )


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return safetensors.torch.load(path.read_bytes())
    except (SafetensorError, FileNotFoundError) as error:
        raise ModelError(f"{path} is missing or damaged ({error}): train again, into a new folder") from None


def write_items(folder: Path, items: ItemEncoder) -> None:
    write_whole(folder / ITEMS, safetensors.numpy.save(items.arrays()))


def read_items(folder: Path) -> ItemEncoder:
    return ItemEncoder.from_arrays({name: t.numpy() for name, t in read_tensors(folder / ITEMS).items()})


def read_networks(folder: Path, architecture: Architecture) -> tuple[Network, Prior]:
    text_dim, latent_dim = read_items(folder).projection.shape
    network, prior = Network(architecture, latent_dim, text_dim), Prior(latent_dim, text_dim)
    network.load_state_dict(read_tensors(folder / BEST))
    prior.load_state_dict(read_tensors(folder / PRIOR))
    return network.eval().requires_grad_(False), prior.eval().requires_grad_(False)


def read_checkpoint(folder: Path) -> Checkpoint:
    run = read_run(folder)
    if run.settings is None:
        raise ModelError(
            f"training in {folder} has not finished: run the same `dmsg train` again to resume it"
        )
    return Checkpoint(run, run.settings, read_items(folder), *read_networks(folder, run.architecture))

"""The weights that are timed: a checkpoint, our package of it, and a plain ONNX export for the peers."""

import logging
import shutil
import warnings
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random

import orjson
import torch
from torch import Tensor, nn

from dmsg.errors import ModelError
from dmsg.inference.package.manifest import digest
from dmsg.training.checkpoint import BEST, RUN, PaperCheckpoint, read_checkpoint, read_run
from dmsg.training.paper.network import CONTEXT_TOKENS, Network
from dmsg_catalog.reading import read_items
from loadtest.bench.catalogs import KEPT
from loadtest.bench.samplers.plain import CONTEXT, DENOISER
from loadtest.commands import SAMPLE_CATALOG, dmsg

SLATES, TRAINING_STEPS = 100, 3  # time does not depend on the weights' values
SOURCE = Path(__file__).parents[3]

log = logging.getLogger("dmsg.bench")


@dataclass(frozen=True)
class Weights:
    network: Network
    package: Path  # from `dmsg export`
    plain: Path  # a folder of graphs
    origin: str


class Denoiser(nn.Module):
    """The network's forward pass, but for the context encoder, which a pipeline runs once a slate."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor, given: Tensor, time: Tensor, prompt: Tensor, *memories: Tensor) -> Tensor:
        return self.network.denoise(x, given, self.network.shift(time, prompt), list(memories))


def weights(given: Path | None) -> Weights:
    """What is made is kept under the digest of all that shapes it, so that nothing stale is timed."""
    checkpoint = given or _trained()
    loaded = read_checkpoint(checkpoint)
    if not isinstance(loaded, PaperCheckpoint) or loaded.run.recipe.preset != "paper":
        raise ModelError(f"{checkpoint} holds `{loaded.run.recipe.preset}` weights, not `paper` ones")
    stored = ((checkpoint / name).read_bytes() for name in (BEST, RUN))
    folder = KEPT / f"paper-{digest(*stored, *_sources('model_export'))}"
    if not (folder / "package").exists():
        log.info("exporting %s to %s", checkpoint, folder)
        dmsg("export", checkpoint, "--out", folder / "package", "--without-encoder")
    if not (folder / "plain").exists():
        (folder / "partial").mkdir(exist_ok=True)
        export_plain(loaded.network, folder / "partial")
        (folder / "partial").rename(folder / "plain")
    origin = "barely trained `paper` weights" if given is None else "trained `paper` weights"
    return Weights(loaded.network, folder / "package", folder / "plain", origin)


def export_plain(network: Network, folder: Path) -> None:
    """`torch.onnx.export`, with its own optimiser and nothing more."""
    batch, slots = 3, 7  # tracing would fix an axis of length 1
    tokens = torch.zeros(batch, CONTEXT_TOKENS, network.text_dim)
    memories = {f"memory{i}": memory for i, memory in enumerate(network.memories(tokens))}
    inputs = {
        "x": torch.zeros(batch, slots, network.latent_dim),
        "given": torch.zeros(batch, slots, 1),
        "time": torch.zeros(1),
        "prompt": torch.zeros(batch, network.text_dim),
        **memories,
    }
    by_slot, by_slate = {0: "batch", 1: "slots"}, {0: "batch"}
    axes = [by_slot, by_slot, {}, by_slate, *[(by_slate,) * len(memories)] * bool(memories)]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # about the exporter's own insides
        torch.onnx.export(
            Denoiser(network).eval(),
            tuple(inputs.values()),
            folder / DENOISER,
            input_names=list(inputs),
            dynamic_shapes=axes,
            external_data=False,
            verbose=False,
        )
        if network.context is not None:
            torch.onnx.export(
                network.context,
                (tokens[:1],),
                folder / CONTEXT,
                input_names=["tokens"],
                external_data=False,
                verbose=False,
            )


def write_slates(folder: Path) -> None:
    """A data directory whose slates are five sample items of one category."""
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(SAMPLE_CATALOG, folder / "items.csv")
    items, _ = read_items(SAMPLE_CATALOG)
    groups, random = defaultdict(list), Random(0)
    for item, category in zip(items.table["id"].to_pylist(), items.attributes["category"], strict=True):
        groups[category.as_py()].append(item)
    categories = random.choices([name for name, ids in groups.items() if len(ids) >= 5], k=SLATES)
    slates = [{"prompt": name, "items": random.sample(groups[name], 5)} for name in categories]
    (folder / "train.jsonl").write_bytes(b"\n".join(map(orjson.dumps, slates)))


def _trained() -> Path:
    folder = KEPT / f"trained-{digest(SAMPLE_CATALOG.read_bytes(), *_sources('dmsg/training/paper'))}"
    checkpoint = folder / "paper"
    if not (checkpoint / RUN).exists() or read_run(checkpoint).settings is None:
        log.info("training `paper` for %d steps on the sample catalog, into %s", TRAINING_STEPS, folder)
        write_slates(folder / "data")
        dmsg("train", folder / "data", "--out", checkpoint, "--preset", "paper", "--steps", TRAINING_STEPS)
    return checkpoint


def _sources(folder: str) -> list[bytes]:
    return [file.read_bytes() for file in sorted((SOURCE / folder).rglob("*.py"))]

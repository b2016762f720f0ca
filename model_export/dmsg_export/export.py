"""Checkpoint in, checked model package out."""

import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from safetensors.numpy import save

from dmsg.errors import ModelError
from dmsg.inference.model import load_model
from dmsg.inference.package.golden import PROMPTS
from dmsg.inference.package.manifest import (
    ARRAYS,
    FORMAT,
    GOLDEN,
    MANIFEST,
    PREPARE,
    SAMPLER,
    STEP,
    EncoderSpec,
    Manifest,
    Precision,
    digest,
    read_manifest,
    sha256,
)
from dmsg.training.checkpoint import FastCheckpoint, PaperCheckpoint, read_checkpoint
from dmsg.training.text import SentenceEncoder
from dmsg_export.encoder import export_encoder, named_encoder
from dmsg_export.fast.graphs import fast_graphs
from dmsg_export.graphs import Graphs
from dmsg_export.paper.graphs import paper_graphs

log = logging.getLogger("dmsg")


def export(source: Path, out: Path, *, with_encoder: bool = True, force: bool = False) -> Manifest:
    """`out` appears only once the package has passed its checks."""
    checkpoint = read_checkpoint(source)
    out = out.resolve()
    if out.exists() and any(out.iterdir()) and not (force and (out / MANIFEST).is_file()):
        raise ModelError(f"{out} is not empty: name another --out, or replace a model package with --force")
    run = checkpoint.run
    encoder = SentenceEncoder(run.recipe.encoder, revision=run.revision, prefixes=run.prefixes)
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".export-", dir=out.parent) as scratch:
        package = Path(scratch, "package")
        package.mkdir()
        manifest = write_package(checkpoint, encoder, package, with_encoder)
        if out.exists():  # file by file, which keeps whatever else the user put there
            shutil.copytree(package, out, copy_function=shutil.move, dirs_exist_ok=True)
        else:
            package.rename(out)
    return manifest


def write_package(
    checkpoint: FastCheckpoint | PaperCheckpoint, encoder: SentenceEncoder, package: Path, with_encoder: bool
) -> Manifest:
    log.info("exporting the text encoder")
    spec = export_encoder(encoder, package) if with_encoder else named_encoder(encoder)
    log.info("exporting the denoiser")
    graphs = (
        fast_graphs(checkpoint, encoder)
        if isinstance(checkpoint, FastCheckpoint)
        else paper_graphs(checkpoint, encoder)
    )
    onnx.save(graphs.step, package / STEP)
    (package / ARRAYS).write_bytes(save({**graphs.arrays, **checkpoint.items.arrays()}))
    (package / GOLDEN).write_bytes(save({**graphs.golden, "text": encoder.vectors(PROMPTS)}))
    try:
        _write_sampler(checkpoint, graphs, spec, package, quantised=True)
    except ModelError as error:
        log.warning("%s. The denoiser stays in float", error)
        _write_sampler(checkpoint, graphs, spec, package, quantised=False)
    _check(graphs, package, "float")
    return read_manifest(package)


def _write_sampler(
    checkpoint: FastCheckpoint | PaperCheckpoint,
    graphs: Graphs,
    encoder: EncoderSpec,
    package: Path,
    quantised: bool,
) -> None:
    """The graphs for CPUs, and the manifest that lists them."""
    onnx.save(graphs.prepare(quantised), package / PREPARE)
    onnx.save(graphs.loop(quantised), package / SAMPLER)
    run, items = checkpoint.run, checkpoint.items.arrays().values()
    manifest = Manifest(
        format=FORMAT,
        preset=run.recipe.preset,
        items=run.items,
        length=run.length,
        latent_dim=checkpoint.network.latent_dim,
        text_dim=checkpoint.network.text_dim,
        context_tokens=graphs.context_tokens,
        settings=checkpoint.settings,
        quantised=quantised,
        encoder=encoder,
        space=digest(
            encoder.model_dump_json(exclude_none=True).encode(), *(array.tobytes() for array in items)
        ),
        files={name: sha256(package / name) for name in (PREPARE, SAMPLER, STEP, ARRAYS, GOLDEN)},
        training=run.figures,
    )
    (package / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
    _check(graphs, package, "int8")


def _check(graphs: Graphs, package: Path, precision: Precision) -> None:
    model = load_model(package, device="cpu", precision=precision)
    worst = graphs.check_parity(model)
    log.info("%s agrees with PyTorch after all steps: worst cosine %.4f", model.precisions["denoiser"], worst)

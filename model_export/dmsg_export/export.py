"""Checkpoint in, checked model package out."""

import logging
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx
from safetensors.numpy import save

from dmsg.errors import ModelError
from dmsg.inference.model import GPU_BATCH, load_model
from dmsg.inference.package.manifest import (
    ARRAYS,
    FORMAT,
    GOLDEN,
    MANIFEST,
    PREPARE,
    SAMPLER,
    STEP,
    Manifest,
    digest,
    read_manifest,
    sha256,
)
from dmsg.inference.runtime.schedule import cosine_signal
from dmsg.training.checkpoint import Checkpoint, read_checkpoint
from dmsg.training.paper.network import CONTEXT_TOKENS
from dmsg.training.text import SentenceEncoder
from dmsg_export.encoder import export_encoder, named_encoder
from dmsg_export.group_norm import centred
from dmsg_export.loops import as_counted_step, as_loop
from dmsg_export.parity import Reference, check_parity
from dmsg_export.quantise import quantised
from dmsg_export.tracing import trace_prepare, trace_step

log = logging.getLogger("dmsg")


def export(source: Path, out: Path, *, with_encoder: bool = True, force: bool = False) -> Manifest:
    """`out` appears only once the package has passed its checks."""
    checkpoint = read_checkpoint(source)
    out = out.resolve()
    if out.exists() and any(out.iterdir()) and not (force and (out / MANIFEST).is_file()):
        raise ModelError(f"{out} is not empty: name another --out, or replace a model package with --force")
    encoder = SentenceEncoder(checkpoint.run.recipe.encoder)
    reference = Reference(checkpoint.network, encoder, checkpoint.settings.default)
    out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".export-", dir=out.parent) as scratch:
        package = Path(scratch, "package")
        package.mkdir()
        manifest = write_package(checkpoint, reference, package, with_encoder)
        for precision in ("int8", "float"):
            worst = check_parity(load_model(package, device="cpu", precision=precision), reference, GPU_BATCH)
            log.info("%s agrees with PyTorch after all steps: worst cosine %.4f", precision, worst)
        if out.exists():  # file by file, which keeps whatever else the user put there
            shutil.copytree(package, out, copy_function=shutil.move, dirs_exist_ok=True)
        else:
            package.rename(out)
    return manifest


def write_package(
    checkpoint: Checkpoint, reference: Reference, package: Path, with_encoder: bool
) -> Manifest:
    network, run = centred(checkpoint.network), checkpoint.run
    log.info("exporting the text encoder")
    encoder = export_encoder(reference.encoder, package) if with_encoder else named_encoder(reference.encoder)
    log.info("exporting the denoiser")
    onnx.save(trace_prepare(network, checkpoint.prior), package / PREPARE)
    onnx.save(as_counted_step(trace_step(network)), package / STEP)
    onnx.save(as_loop(trace_step(quantised(network, reference.calibrate))), package / SAMPLER)
    items = checkpoint.items.arrays()
    (package / ARRAYS).write_bytes(save({"signal": cosine_signal(), **items}))
    (package / GOLDEN).write_bytes(save(reference.golden()))
    manifest = Manifest(
        format=FORMAT,
        preset=run.recipe.preset,
        items=run.recipe.items,
        length=run.length,
        latent_dim=network.latent_dim,
        text_dim=network.text_dim,
        context_tokens=0 if network.context is None else CONTEXT_TOKENS,
        settings=checkpoint.settings,
        encoder=encoder,
        space=digest(encoder.model_dump_json().encode(), *(array.tobytes() for array in items.values())),
        files={name: sha256(package / name) for name in (PREPARE, SAMPLER, STEP, ARRAYS, GOLDEN)},
        training=run.figures,
    )
    (package / MANIFEST).write_text(manifest.model_dump_json(indent=2) + "\n", "utf-8")
    return read_manifest(package)

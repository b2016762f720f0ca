"""A model package, loaded on a device."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file

from dmsg.errors import ModelError
from dmsg.inference.items import ItemEncoder
from dmsg.inference.package.download import local_copy
from dmsg.inference.package.golden import AGREEMENT, GOLDEN_STEPS, PROMPTS, require
from dmsg.inference.package.manifest import (
    ARRAYS,
    GOLDEN,
    PREPARE,
    SAMPLER,
    STEP,
    Manifest,
    Precision,
    read_manifest,
)
from dmsg.inference.paper.cues import Cues
from dmsg.inference.paper.freshness import DEFAULT_FRESHNESS, SLOT_COUNTS
from dmsg.inference.runtime.binding import DeviceThread
from dmsg.inference.runtime.cores import usable_cores
from dmsg.inference.runtime.encoder import EncoderFiles, TextEncoder
from dmsg.inference.runtime.providers import CPU, Target, open_session, targets
from dmsg.inference.runtime.sampler import BoundSampler, Job, LoopSampler
from dmsg.inference.runtime.schedule import Steps, ddim_steps
from dmsg_catalog.space import Floats, ItemSpace

CACHED_PROMPTS = 1_024
CPU_BATCH, GPU_BATCH = 8, 32

log = logging.getLogger("dmsg")


@dataclass(frozen=True)
class Prompt:
    """All that sampling and rounding need from a prompt."""

    cues: Cues
    truncated: bool
    steps: Steps
    shifts: Floats
    memories: Sequence[Floats]

    def job(self, start: Floats, given: int) -> Job:
        return Job(start, given, self.steps, self.shifts, self.memories)


def fixed_tokens(tokens: Floats, count: int) -> Floats:
    """Cut, or padded with zeros, to the number that cross-attention reads."""
    fixed = np.zeros((count, tokens.shape[1]), np.float32)
    fixed[: len(tokens)] = tokens[:count]
    return fixed


class Model:
    """Safe to use from many threads."""

    freshness = DEFAULT_FRESHNESS

    def __init__(
        self, package: Path, manifest: Manifest, files: EncoderFiles, target: Target, precision: Precision
    ) -> None:
        self.manifest, self.version, self.length = manifest, manifest.version, manifest.length
        self.provider, self.precision, self.half = target.provider, precision, target.half
        floats = "fp16" if target.half else "fp32"  # the text encoder never runs in fp16
        self.precisions = {
            "encoder": "int8" if precision == "int8" else "fp32",
            "denoiser": "int8" if precision == "int8" else floats,
        }
        # On a GPU, a second caller rounds one batch while the card samples the next.
        self.samplers, self.max_batch = (usable_cores(), CPU_BATCH) if target == CPU else (2, GPU_BATCH)

        thread = DeviceThread(target) if precision == "float" else None
        self._files = files
        self._encoder = TextEncoder(files, manifest.text_dim, thread)
        self.encode = lru_cache(CACHED_PROMPTS)(self._encoder.encode)
        self._prepare = open_session(package / PREPARE)
        self.sample = (
            LoopSampler(package / SAMPLER, self.samplers)
            if thread is None
            else BoundSampler(package / STEP, thread)
        )

        arrays = load_file(package / ARRAYS)
        self._steps = lru_cache(64)(partial(ddim_steps, arrays["signal"]))
        self._items = ItemEncoder.from_arrays(arrays)
        key_dim = manifest.latent_dim + manifest.text_dim + 1
        self.space = ItemSpace(
            manifest.space, manifest.latent_dim, key_dim, self._embed_items, gpu=target != CPU
        )

    def prepare(self, text: str, count: int, *, cache: bool = False) -> Prompt:
        """Encode a prompt, and run the part of the network that is the same at each of `count` steps."""
        encoded, steps = (self.encode if cache else self._encoder.encode)(text), self._steps(count)
        feed = {"times": steps.times, "prompt": encoded.vector[None]}
        if self.manifest.context_tokens:
            feed["tokens"] = fixed_tokens(encoded.tokens, self.manifest.context_tokens)[None]
        prior, centre, doubt, shifts, *memories = self._prepare.run(None, feed)
        cues = Cues(encoded.vector, prior[0], centre[0], doubt.item())
        return Prompt(cues, encoded.truncated, steps, shifts, [memory[0] for memory in memories])

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Unit vectors, always by the int8 encoder on the CPU, so that a catalog suits every device."""
        return self._int8_encoder.vectors(texts).reshape(len(texts), self.manifest.text_dim)

    @cached_property
    def _int8_encoder(self) -> TextEncoder:
        return self._encoder if self.precision == "int8" else TextEncoder(self._files, self.manifest.text_dim)

    def _embed_items(self, ids: Sequence[str], texts: Sequence[str], latents: Floats | None) -> Floats:
        return self._items.keys(ids, self.embed_texts(texts), latents)


def check_golden(model: Model, golden: Mapping[str, Floats], slot_counts: Sequence[int]) -> None:
    """A, B, then A again: a captured graph that ignores new inputs answers B with A's output."""
    least, where = AGREEMENT[model.precision], f"on {model.provider} in {model.precision}"
    for slots in slot_counts:
        for case in (0, 1, 0):
            prompt = model.prepare(PROMPTS[case], GOLDEN_STEPS)
            require(prompt.cues.text, golden["text"][case], least, f"the text encoder {where}")
            latents = model.sample([prompt.job(golden["noise"][case, :slots], given=0)])[0]
            require(latents, golden[f"latents{slots}"][case], least, f"the sampler {where}")


def encoder_files(package: Path, manifest: Manifest, folder: Path | None) -> EncoderFiles:
    """`folder` stands in for Hugging Face. A package that holds its encoder uses its own."""
    return EncoderFiles(manifest.encoder, folder if manifest.encoder.hub else package)


def load_model(
    path: str | Path, *, device: str = "auto", encoder: Path | None = None, precision: Precision | None = None
) -> Model:
    """The model on the best provider, of those that `device` allows, that passes the golden check."""
    package = local_copy(path)
    manifest = read_manifest(package)
    files, golden = encoder_files(package, manifest, encoder), load_file(package / GOLDEN)
    if precision == "int8" and device in ("cuda", "tensorrt"):
        raise ModelError(f"int8 runs on the CPU only, not on {device}")

    def checked(target: Target) -> Model:
        model = Model(package, manifest, files, target, precision or ("int8" if target == CPU else "float"))
        # On a GPU this also builds every bucket's engine and captures its CUDA graph.
        check_golden(model, golden, SLOT_COUNTS[:1] if target == CPU else SLOT_COUNTS)
        log.info(
            "model %s runs on %s in %s",
            model.version,
            model.provider,
            (target.half and "fp16") or model.precision,
        )
        return model

    *preferred, last = targets("cpu" if precision == "int8" else device)
    for target in preferred:
        try:
            return checked(target)
        except ModelError as error:
            log.warning("passing over %s%s: %s", target.provider, " in fp16" * target.half, error)
    return checked(last)

"""A model package, loaded on a device."""

import logging
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from safetensors.numpy import load_file

from dmsg.errors import ModelError
from dmsg.inference.fast.denoiser import FastDenoiser
from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.items import ItemEncoder
from dmsg.inference.package.download import local_copy
from dmsg.inference.package.golden import AGREEMENT, PROMPTS, require
from dmsg.inference.package.manifest import ARRAYS, GOLDEN, Manifest, Precision, read_manifest
from dmsg.inference.paper.denoiser import PaperDenoiser
from dmsg.inference.request import DEFAULT_FRESHNESS
from dmsg.inference.runtime.binding import DeviceThread
from dmsg.inference.runtime.cores import usable_cores
from dmsg.inference.runtime.encoder import EncodedText, EncoderFiles, TextEncoder
from dmsg.inference.runtime.providers import CPU, Target, targets
from dmsg_catalog.space import Floats, ItemSpace, KeyLayout

CACHED_PROMPTS = 1_024
CPU_BATCH, GPU_BATCH = 8, 32
GPU_SAMPLERS = 2  # one rounds a batch while the card samples the next

log = logging.getLogger("dmsg")


class Model:
    """Safe to use from many threads."""

    freshness = DEFAULT_FRESHNESS

    def __init__(
        self, package: Path, manifest: Manifest, files: EncoderFiles, target: Target, precision: Precision
    ) -> None:
        self.manifest, self.version, self.length = manifest, manifest.version, manifest.length
        self.package, self.provider, self.precision = package, target.provider, precision
        self.samplers = usable_cores() if target == CPU else GPU_SAMPLERS
        self.max_batch = CPU_BATCH if target == CPU else GPU_BATCH
        thread = DeviceThread(target) if precision == "float" else None
        in_float = "fp16" if target.half else "fp32"
        self.precisions = {  # of each graph
            "encoder": "fp32" if thread else "int8",
            "denoiser": in_float if thread or not manifest.quantised else "int8",
        }

        self._files = files
        self._encoder = TextEncoder(files, manifest.text_dim, thread)
        self.encode = lru_cache(CACHED_PROMPTS)(self._encode)

        arrays = load_file(package / ARRAYS)
        self.items = ItemEncoder.from_arrays(arrays)
        key_dim = KeyLayout.of(manifest.latent_dim, manifest.text_dim).width
        self.space = ItemSpace(
            manifest.space, manifest.latent_dim, key_dim, self._embed_items, gpu=target != CPU
        )
        self.denoiser = (
            FastDenoiser(package, manifest.settings, self.space.layout, self.items, arrays, thread)
            if isinstance(manifest.settings, Tuning)
            else PaperDenoiser(package, manifest.settings, manifest.context_tokens, arrays, thread)
        )

    @property
    def bound_by_python(self) -> bool:
        """Whether so much of a request holds the GIL that more cores need more processes."""
        return self.precision == "int8" and isinstance(self.denoiser, FastDenoiser)

    def _encode(self, prompt: str) -> EncodedText:
        """Token states are large, so they are kept only for a network that reads them."""
        prefix = self.manifest.encoder.prompt_prefix or ""
        return self._encoder.encode(prefix + prompt, tokens=bool(self.manifest.context_tokens))

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """Unit vectors, always by the int8 encoder on the CPU, so that a catalog suits every device."""
        prefix = self.manifest.encoder.item_prefix or ""
        vectors = self._int8_encoder.vectors([prefix + text for text in texts])
        return vectors.reshape(len(texts), self.manifest.text_dim)

    @cached_property
    def _int8_encoder(self) -> TextEncoder:
        return self._encoder if self.precision == "int8" else TextEncoder(self._files, self.manifest.text_dim)

    def _embed_items(self, ids: Sequence[str], texts: Sequence[str], latents: Floats | None) -> Floats:
        return self.items.keys(ids, self.embed_texts(texts), latents)


def check_golden(model: Model, golden: Mapping[str, Floats], *, every_shape: bool) -> None:
    least, where = AGREEMENT[model.precision], f"on {model.provider} in"
    encoded = [model.encode(prompt) for prompt in PROMPTS]
    for text, wanted in zip(encoded, golden["text"], strict=True):
        require(text.vector, wanted, least, f"the text encoder {where} {model.precisions['encoder']}")
    what = f"the sampler {where} {model.precisions['denoiser']}"
    if isinstance(model.denoiser, FastDenoiser):
        model.denoiser.check(golden, least, what, every_shape)
    else:
        model.denoiser.check(golden, encoded, least, what, every_shape)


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
        check_golden(model, golden, every_shape=target != CPU)
        log.info("model %s runs on %s in %s", model.version, model.provider, model.precisions["denoiser"])
        return model

    *preferred, last = targets("cpu" if precision == "int8" else device)
    for target in preferred:
        try:
            return checked(target)
        except ModelError as error:
            log.warning("passing over %s%s: %s", target.provider, " in fp16" if target.half else "", error)
    return checked(last)

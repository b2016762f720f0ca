"""The text encoder: where its files are, and text to vectors."""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from dmsg.errors import ModelError
from dmsg.inference.package.golden import agreement
from dmsg.inference.package.manifest import (
    ENCODER_GRAPHS,
    TOKENIZER,
    EncoderSpec,
    Pooling,
    Precision,
    verified,
)
from dmsg.inference.runtime.binding import BoundGraph, DeviceThread
from dmsg.inference.runtime.cores import usable_cores
from dmsg.inference.runtime.kept import kept
from dmsg.inference.runtime.providers import open_session
from dmsg_catalog.space import Floats, Rows, unit

SHORT_PROMPT = 16  # tokens; a GPU has buffers of this length and of the longest
CHARACTERS_PER_TOKEN = 100  # no token is longer, so text past max_tokens times this is never read
SHARE = 16  # texts that a thread takes at a time

FUSION_VERSION = 1  # raise it with any change to fusion.py, so that kept graphs are made again
HEAD_SIZES = (32, 64)  # a graph does not state its own, so each is tried
PROBE = "A warm, waterproof jacket for hiking, and boots under $90"
SAME_STATES = 0.995  # the mean cosine of the probe's token states, between a fused graph and its source

Run = Callable[[Rows], Sequence[Floats]]  # ids (1, tokens) to the vector (1, text_dim) and the token states


@dataclass(frozen=True)
class EncoderFiles:
    spec: EncoderSpec
    folder: Path | None  # None: Hugging Face, through its cache

    def path(self, name: str) -> Path:
        """A file that has matched its checksum."""
        if self.folder is not None:
            remedy = "`dmsg fetch-encoder --out DIR` saves it" if self.spec.hub else "export the model again"
            return verified(self.folder / name, self.spec.files[name], remedy)
        return verified(self._download(name), self.spec.files[name], "delete it, and it is fetched again")

    def save(self, out: Path, precisions: Sequence[Precision]) -> None:
        for name in (TOKENIZER, *(ENCODER_GRAPHS[precision] for precision in precisions)):
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.path(name), out / name)

    def _download(self, name: str) -> Path:
        from huggingface_hub import hf_hub_download

        hub = self.spec.hub
        assert hub is not None
        try:
            return Path(hf_hub_download(hub.repository, name, revision=hub.revision))
        except Exception as error:  # the hub's, the HTTP client's and the disk's
            raise ModelError(
                f"cannot fetch the text encoder {hub.repository} from Hugging Face ({type(error).__name__}): "
                "run `dmsg fetch-encoder --out DIR` where there is a connection, and pass `--encoder DIR`"
            ) from error


@dataclass(frozen=True)
class EncodedText:
    vector: Floats  # (text_dim,), of length 1
    tokens: Floats  # (tokens, text_dim); no rows unless they were asked for
    truncated: bool


class TextEncoder:
    """One text a run. Each then has int8 scales of its own, so no text changes another's vector.

    Batches would gain nothing on a CPU: a prompt's ten tokens already keep the multipliers busy.
    """

    def __init__(self, files: EncoderFiles, text_dim: int, thread: DeviceThread | None = None) -> None:
        """int8 on the caller's thread; or, given a device's thread, fp32 on that device."""
        self._most_characters = CHARACTERS_PER_TOKEN * files.spec.max_tokens
        self._no_tokens = np.empty((0, text_dim), np.float32)
        self._tokenizer = Tokenizer.from_file(str(files.path(TOKENIZER)))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(files.spec.max_tokens)
        if thread is None:
            self._run = _on_cpu(files, np.array([self._tokenizer.encode(PROBE).ids]))
        else:
            self._run = _on_device(files, text_dim, thread)

    def encode(self, text: str, *, tokens: bool = True) -> EncodedText:
        encoding = self._tokenizer.encode(text[: self._most_characters])
        vector, states = self._run(np.array([encoding.ids], np.int64))
        return EncodedText(vector[0], states[0] if tokens else self._no_tokens, bool(encoding.overflowing))

    def encode_many(self, texts: Sequence[str], *, tokens: bool = False) -> list[EncodedText]:
        """On the caller's thread."""
        return [self.encode(text, tokens=tokens) for text in texts]

    def vectors(self, texts: Sequence[str]) -> Floats:
        """(texts, text_dim). Many texts are shared among all the cores."""
        distinct = list(dict.fromkeys(texts))
        if len(distinct) <= SHARE:
            encoded = self.encode_many(distinct)
        else:
            shares = (distinct[start : start + SHARE] for start in range(0, len(distinct), SHARE))
            with ThreadPoolExecutor(usable_cores(), "dmsg-embed") as threads:
                encoded = list(chain.from_iterable(threads.map(self.encode_many, shares)))
        found = dict(zip(distinct, encoded, strict=True))
        return np.array([found[text].vector for text in texts], np.float32)


def pool(tokens: Floats, pooling: Pooling) -> Floats:
    """(..., tokens, text_dim) to (..., text_dim)."""
    return unit(tokens[..., 0, :] if pooling == "cls" else tokens.mean(-2))


def token_feed(ids: Rows) -> dict[str, Rows]:
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def _on_cpu(files: EncoderFiles, probe: Rows) -> Run:
    spec, name = files.spec, ENCODER_GRAPHS["int8"]
    path = files.path(name)
    recipe = f"fused encoder {FUSION_VERSION} {spec.files[name]} {spec.pooling}"
    graph = kept(recipe, partial(_fuse, path, spec.pooling, probe))
    return _fused(graph) if graph else _plain(path, spec.pooling)


def _fuse(path: Path, pooling: Pooling, probe: Rows) -> bytes:
    """The fused graph that gives what the plain one gives. Empty if the encoder is no BERT."""
    from dmsg.inference.runtime.fusion import Weights, fused  # onnx is slow to import

    weights, (_, wanted) = Weights(path), _plain(path, pooling)(probe)
    for head_size in HEAD_SIZES:
        try:
            graph = fused(weights, head_size, pooling)
            _, states = _fused(graph)(probe)
        except Exception:  # a missing weight, or shapes that ONNX Runtime refuses; its errors share no base
            continue
        if agreement(states, wanted) >= SAME_STATES:
            return graph
    return b""


def _fused(graph: bytes) -> Run:
    session = open_session(graph)
    return lambda ids: session.run(("vector", "states"), {"ids": ids})


def _plain(path: Path, pooling: Pooling) -> Run:
    session = open_session(path)

    def run(ids: Rows) -> tuple[Floats, Floats]:
        states = session.run(None, token_feed(ids))[0]
        return pool(states, pooling), states

    return run


def _on_device(files: EncoderFiles, text_dim: int, thread: DeviceThread) -> Run:
    """Never in fp16, in which the graph's mask constant and the squares in its layer norms overflow."""
    path, target = files.path(ENCODER_GRAPHS["float"]), replace(thread.target, half=False)

    def bind(length: int) -> BoundGraph:
        inputs = token_feed(np.zeros((1, length), np.int64))
        outputs = {"last_hidden_state": np.zeros((1, length, text_dim), np.float32)}
        return BoundGraph(path, target, {"batch_size": 1, "sequence_length": length}, inputs, outputs)

    lengths = sorted({SHORT_PROMPT, files.spec.max_tokens})
    graphs = {length: thread.run(partial(bind, length)) for length in lengths}

    def run(ids: Rows) -> tuple[Floats, Floats]:
        count = ids.shape[1]
        graph = next(graph for length, graph in graphs.items() if length >= count)
        graph.write(token_feed(ids))
        graph.run()
        states = graph.read("last_hidden_state")[:, :count]
        return pool(states, files.spec.pooling), states

    return lambda ids: thread.run(partial(run, ids))

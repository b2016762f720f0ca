"""The text encoder: where its files are, and text to vectors."""

import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from dmsg.errors import ModelError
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
from dmsg.inference.runtime.providers import open_session
from dmsg_catalog.space import Floats, Rows, unit

SHORT_PROMPT = 16  # tokens; a GPU has buffers of this length and of the longest
CHARACTERS_PER_TOKEN = 100  # no token is longer, so text past max_tokens times this is never read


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
    tokens: Floats  # (tokens, text_dim)
    truncated: bool


def pool(tokens: Floats, pooling: Pooling) -> Floats:
    return unit(tokens[0] if pooling == "cls" else tokens.mean(0))


def token_feed(ids: Rows) -> dict[str, Rows]:
    return {
        "input_ids": ids[None],
        "attention_mask": np.ones_like(ids)[None],
        "token_type_ids": np.zeros_like(ids)[None],
    }


class TextEncoder:
    """One text a run: dynamic int8 would let the texts of a batch change one another's vectors."""

    def __init__(self, files: EncoderFiles, text_dim: int, thread: DeviceThread | None = None) -> None:
        """int8 on the caller's thread; or, given a device's thread, float on that device."""
        self._spec = files.spec
        self._tokenizer = Tokenizer.from_file(str(files.path(TOKENIZER)))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self._spec.max_tokens)
        self._states: Callable[[Rows], Floats]
        if thread is None:
            session = open_session(files.path(ENCODER_GRAPHS["int8"]))
            self._states = lambda ids: session.run(None, token_feed(ids))[0][0]
        else:
            graph, lengths = (
                files.path(ENCODER_GRAPHS["float"]),
                sorted({SHORT_PROMPT, self._spec.max_tokens}),
            )
            graphs = {
                length: thread.run(partial(_bind, graph, thread, length, text_dim)) for length in lengths
            }
            self._states = lambda ids: thread.run(partial(_run_bound, graphs, ids))

    def encode(self, text: str) -> EncodedText:
        encoding = self._tokenizer.encode(text[: CHARACTERS_PER_TOKEN * self._spec.max_tokens])
        tokens = self._states(np.array(encoding.ids, np.int64))
        return EncodedText(pool(tokens, self._spec.pooling), tokens, bool(encoding.overflowing))

    def vectors(self, texts: Sequence[str]) -> Floats:
        """(texts, text_dim), on every core."""
        distinct = list(dict.fromkeys(texts))
        with ThreadPoolExecutor(usable_cores(), "dmsg-embed") as threads:
            found = dict(zip(distinct, threads.map(lambda t: self.encode(t).vector, distinct), strict=True))
        return np.array([found[text] for text in texts], np.float32)


def _bind(graph: Path, thread: DeviceThread, length: int, text_dim: int) -> BoundGraph:
    outputs = {"last_hidden_state": np.zeros((1, length, text_dim), np.float32)}
    axes = {"batch_size": 1, "sequence_length": length}
    return BoundGraph(graph, thread.target, axes, token_feed(np.zeros(length, np.int64)), outputs)


def _run_bound(graphs: dict[int, BoundGraph], ids: Rows) -> Floats:
    graph = next(graph for length, graph in graphs.items() if length >= len(ids))
    graph.write(token_feed(ids))
    graph.run()
    return graph.read("last_hidden_state")[0, : len(ids)]

"""The server peer: LitServe around a plain export, with DMSG's own catalog and rounding."""

import signal
from pathlib import Path
from typing import Any

import click
import litserve
import numpy as np
import orjson
from tokenizers import Tokenizer

from dmsg.inference.generator import encode, round_and_order
from dmsg.inference.model import encoder_files, load_model
from dmsg.inference.package.manifest import ENCODER_GRAPHS, TOKENIZER
from dmsg.inference.request import DEFAULT_STEPS, Slate, SlateRequest
from dmsg.inference.runtime.encoder import EncodedText, EncoderFiles, pool
from dmsg_catalog.store.versions import Store
from loadtest.bench.plain import DENOISER, ddim, onnx_runtime


class FloatEncoder:
    """The text encoder's plain export, run on a whole padded batch."""

    def __init__(self, files: EncoderFiles) -> None:
        self.pooling, self.tokenizer = files.spec.pooling, Tokenizer.from_file(str(files.path(TOKENIZER)))
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(files.spec.max_tokens)
        self.graph = onnx_runtime(files.path(ENCODER_GRAPHS["float"]), 1, {})

    def __call__(self, texts: list[str]) -> dict[str, EncodedText]:
        encodings = self.tokenizer.encode_batch(texts)
        ids, mask = np.array([e.ids for e in encodings]), np.array([e.attention_mask for e in encodings])
        states = self.graph({"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
        tokens = [row[real == 1] for row, real in zip(states, mask, strict=True)]
        return {
            text: EncodedText(pool(each, self.pooling), each, bool(encoding.overflowing))
            for text, each, encoding in zip(texts, tokens, encodings, strict=True)
        }


class Slates(litserve.LitAPI):  # type: ignore[misc]
    """For requests of one size and the default steps, and a network without cross-attention."""

    def __init__(self, package: Path, plain: Path, store: Path, tuning: dict[str, Any]) -> None:
        super().__init__(tuning["batch"], tuning["wait_ms"] / 1000, api_path="/slate")
        self.package, self.plain, self.store = package, plain, store
        self.int8_encoder = tuning["int8_encoder"]

    def setup(self, device: str) -> None:
        self.model = load_model(self.package, device="cpu")
        self.catalog = Store(self.store).open(self.model.space)
        self.denoiser = onnx_runtime(self.plain / DENOISER, 1, {"slots": self.model.length})
        self.steps = self.model.prepare("any", DEFAULT_STEPS).steps
        files = encoder_files(self.package, self.model.manifest, None)
        self.encoder = None if self.int8_encoder else FloatEncoder(files)

    def decode_request(self, request: dict[str, Any]) -> SlateRequest:
        # One step, so that it does not pay for what DMSG's own loop would need for fifty.
        return SlateRequest(**request, steps=1)

    def predict(self, requests: list[SlateRequest]) -> list[Slate]:
        if self.encoder:  # the batch's own encodings stand in for the model's prompt cache
            self.model.encode = self.encoder([r.prompt for r in requests]).__getitem__  # type: ignore[assignment]
        drafts = [encode(self.model, self.catalog, request) for request in requests]
        start, prompts = (
            np.array([d.job.start for d in drafts]),
            np.array([d.prompt.cues.text for d in drafts]),
        )
        sampled = ddim(self.denoiser, start, prompts, [], self.steps)
        return [
            round_and_order(self.model, self.catalog, draft, latents[: draft.size], 0)
            for draft, latents in zip(drafts, sampled, strict=True)
        ]

    def encode_response(self, slate: Slate) -> Any:
        return orjson.loads(orjson.dumps(slate))


@click.command()
@click.argument("folders", nargs=3, type=Path)
@click.argument("port", type=int)
@click.argument("tuning", type=orjson.loads)
def main(folders: tuple[Path, Path, Path], port: int, tuning: dict[str, Any]) -> None:
    """Serve FOLDERS (a package, a plain export and a store) on loopback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # only an interrupt stops its workers too
    api = Slates(*folders, tuning)
    server = litserve.LitServer(
        api, accelerator="cpu", workers_per_device=tuning["workers"], fast_queue=tuning["fast_queue"]
    )
    server.run("127.0.0.1", port, log_level="warning", generate_client_file=False)


if __name__ == "__main__":
    main()

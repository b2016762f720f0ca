"""The server peer: LitServe around a plain export, with DMSG's own text encoder, catalog and rounding."""

import signal
from pathlib import Path
from typing import Any

import click
import litserve
import numpy as np
import orjson

from catalog.store import Store
from inference.generator import encode, round_and_order
from inference.model import load_model
from inference.request import DEFAULT_STEPS, Slate, SlateRequest
from loadtest.bench.plain import DENOISER, ddim, onnx_runtime


class Slates(litserve.LitAPI):  # type: ignore[misc]
    """For requests of one size and the default steps, and a network without cross-attention."""

    def __init__(self, package: Path, plain: Path, store: Path, **batching: Any) -> None:
        super().__init__(api_path="/slate", **batching)
        self.package, self.plain, self.store = package, plain, store

    def setup(self, device: str) -> None:
        self.model = load_model(self.package, device="cpu")
        self.catalog = Store(self.store).open(self.model.space)
        self.denoiser = onnx_runtime(self.plain / DENOISER, 1, {"slots": self.model.length})
        self.steps = self.model.prepare("any", DEFAULT_STEPS).steps

    def decode_request(self, request: dict[str, Any]) -> SlateRequest:
        # One step, so that it does not pay for what DMSG's own loop would need for fifty.
        return SlateRequest(**request, steps=1)

    def predict(self, requests: list[SlateRequest]) -> list[Slate]:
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
    api = Slates(*folders, max_batch_size=tuning["batch"], batch_timeout=tuning["wait_ms"] / 1000)
    server = litserve.LitServer(
        api, accelerator="cpu", workers_per_device=tuning["workers"], fast_queue=tuning["fast_queue"]
    )
    server.run("127.0.0.1", port, log_level="warning", generate_client_file=False)


if __name__ == "__main__":
    main()

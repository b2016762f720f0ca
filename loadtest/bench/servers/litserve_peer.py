"""LitServe around the starter model, with DMSG's own prompt reading, shortlist and rounding."""

import signal
from functools import lru_cache
from pathlib import Path
from typing import Any

import click
import litserve
import numpy as np
import orjson

from dmsg.api import load
from dmsg.inference.fast.denoiser import FastDenoiser
from dmsg.inference.fast.sampler import FINISHED, Job, stack
from dmsg.inference.generator import generate, warm_up
from dmsg.inference.model import CACHED_PROMPTS
from dmsg.inference.package.manifest import STEP
from dmsg.inference.request import Slate, SlateRequest
from dmsg.inference.runtime.encoder import EncodedText
from dmsg.starter import STARTER_MODEL
from dmsg_catalog.space import Floats
from loadtest.bench.samplers.plain import onnx_runtime
from loadtest.bench.servers.search_peer import StockEncoder

NO_TOKENS = np.empty((0, 0), np.float32)


class PlainSampler:
    """The float export of one step, called from a Python loop on a whole batch."""

    def __init__(self, graph: Path) -> None:
        self._step = onnx_runtime(graph, 1, {})

    def __call__(self, jobs: list[Job]) -> list[Floats]:
        scores: dict[int, Floats] = {}
        for steps in {len(job.levels) for job in jobs}:
            alike = {i: job for i, job in enumerate(jobs) if len(job.levels) == steps}
            scores |= dict(zip(alike, self._sample(list(alike.values())), strict=True))
        return [scores[i][: len(job.noise), : len(job.keys)] for i, job in enumerate(jobs)]

    def _sample(self, jobs: list[Job]) -> Floats:
        feed = stack(jobs, max(len(job.keys) for job in jobs))
        noise, levels, scores = feed.pop("noise"), feed.pop("levels"), []
        feed["barred"] = np.zeros_like(feed["base"])
        for slot in range(noise.shape[1]):
            feed |= {"z": noise[:, slot], "level": levels[:, 0]}
            for _ in range(levels.shape[1]):
                feed["z"], feed["level"], of_slot, *finished = self._step(feed)
            feed |= dict(zip(FINISHED, finished, strict=True))
            scores.append(of_slot)
        return np.concatenate(scores, 1)


class Slates(litserve.LitAPI):  # type: ignore[misc]
    def __init__(self, store: Path, stock: Path, tuning: dict[str, Any]) -> None:
        super().__init__(tuning["batch"], tuning["wait_ms"] / 1000, api_path="/slate")
        self.store, self.stock, self.our_graphs = store, stock, tuning["our_graphs"]

    def setup(self, device: str) -> None:
        loaded = load(store=self.store, device="cpu")
        self.model, self.catalog = loaded.model, loaded.catalog
        if not self.our_graphs:
            encode = StockEncoder(self.stock)
            self.model.encode = lru_cache(CACHED_PROMPTS)(
                lambda text: EncodedText(encode(text), NO_TOKENS, False)
            )
            assert isinstance(self.model.denoiser, FastDenoiser)
            self.model.denoiser.sample = PlainSampler(STARTER_MODEL / STEP)  # type: ignore[assignment]
        warm_up(self.model, self.catalog)

    def decode_request(self, request: dict[str, Any]) -> SlateRequest:
        return SlateRequest(**request)

    def predict(self, requests: list[SlateRequest]) -> list[Slate | Exception]:
        return generate(self.model, self.catalog, requests)

    def encode_response(self, slate: Slate | Exception) -> Any:
        return orjson.loads(orjson.dumps(slate))


@click.command()
@click.argument("store", type=Path)
@click.argument("stock", type=Path)
@click.argument("port", type=int)
@click.argument("tuning", type=orjson.loads)
def main(store: Path, stock: Path, port: int, tuning: dict[str, Any]) -> None:
    """Serve STORE on loopback. STOCK holds the published text encoder."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # only an interrupt stops its workers too
    server = litserve.LitServer(
        Slates(store, stock, tuning),
        accelerator="cpu",
        workers_per_device=tuning["workers"],
        fast_queue=tuning["fast_queue"],
    )
    server.run("127.0.0.1", port, log_level="warning", generate_client_file=False)


if __name__ == "__main__":
    main()

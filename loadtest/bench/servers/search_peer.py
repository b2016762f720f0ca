"""The service that DMSG replaces: FastAPI, the published int8 MiniLM, and flat FAISS. It imports no DMSG.

It embeds the prompt and returns the nearest items: no limits, words, variants or sampling.
"""

import os
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import onnxruntime as ort
import orjson
from fastapi import FastAPI, Response
from numpy.typing import NDArray
from pydantic import BaseModel, Field
from tokenizers import Tokenizer

FOLDER_VARIABLE = "SEARCH_PEER_FOLDER"
GRAPH, TOKENIZER, VECTORS, ITEMS = "encoder.onnx", "tokenizer.json", "vectors.npy", "items.json"
MAX_TOKENS = 256


class Query(BaseModel):
    prompt: str = Field(min_length=1, max_length=2_000)
    size: int = Field(default=5, ge=1, le=100)


class StockEncoder:
    """One thread a text, with every graph optimisation that ONNX Runtime has."""

    def __init__(self, folder: Path) -> None:
        self.tokenizer = Tokenizer.from_file(str(folder / TOKENIZER))
        self.tokenizer.no_padding()
        self.tokenizer.enable_truncation(MAX_TOKENS)
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = ort.InferenceSession(folder / GRAPH, options, ["CPUExecutionProvider"])

    def __call__(self, text: str) -> NDArray[np.float32]:
        ids = np.array([self.tokenizer.encode(text).ids])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        vector: NDArray[np.float32] = self.session.run(None, feed)[0][0].mean(0)
        vector /= np.linalg.norm(vector)
        return vector


class Search:
    def __init__(self, folder: Path) -> None:
        self.encode, vectors = StockEncoder(folder), np.load(folder / VECTORS)
        self.items: list[dict[str, Any]] = orjson.loads((folder / ITEMS).read_bytes())
        self.index = faiss.IndexFlatIP(vectors.shape[1])
        self.index.add(vectors)

    def __call__(self, query: Query) -> Response:
        [scores], [rows] = self.index.search(self.encode(query.prompt)[None], query.size)
        pairs = zip(rows.tolist(), scores.tolist(), strict=True)
        items = [{**self.items[row], "score": score} for row, score in pairs if row >= 0]
        return Response(orjson.dumps({"items": items}), media_type="application/json")


def make_app(threaded: bool) -> FastAPI:
    app, search = FastAPI(), Search(Path(os.environ[FOLDER_VARIABLE]))

    def on_a_thread(query: Query) -> Response:
        return search(query)

    async def on_the_loop(query: Query) -> Response:
        return search(query)

    app.post("/slate")(on_a_thread if threaded else on_the_loop)
    app.get("/readyz")(lambda: "ready")
    return app


def with_threads() -> FastAPI:
    """For one process: ONNX Runtime and FAISS both release the GIL."""
    return make_app(threaded=True)


def without_threads() -> FastAPI:
    """For a process on each core, with no hand-over between threads."""
    return make_app(threaded=False)

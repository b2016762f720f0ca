"""Starting the other servers, on the same catalog and the same text encoder as DMSG."""

import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import orjson
import psutil

from dmsg.api import DMSG
from dmsg.inference.model import encoder_files
from dmsg.inference.package.manifest import ENCODER_GRAPHS, TOKENIZER
from dmsg.inference.runtime.cores import usable_cores
from dmsg.starter import STARTER_MODEL
from dmsg_catalog.store.versions import Store
from loadtest.bench.servers import search_peer
from loadtest.server import Server, free_port, running

ONE_THREAD = {"OMP_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}  # a request has one core
WAKING = 0.1  # seconds, in which a suspended server's overdue timers fire

Turn = Callable[[], AbstractContextManager[Server]]  # the server answers within this block


@dataclass(frozen=True)
class Tuning:
    """LitServe's settings."""

    workers: int
    batch: int
    wait_ms: int
    fast_queue: bool
    our_graphs: bool = False  # DMSG's fused encoder and its sampling loop, in place of stock ones

    def __str__(self) -> str:
        queue = ", fast queue" * self.fast_queue
        name = "LitServe" + " around DMSG's graphs" * self.our_graphs
        return f"{name} (workers {self.workers}, batch {self.batch}, wait {self.wait_ms} ms{queue})"


def tunings(cores: int) -> list[Tuning]:
    return [Tuning(cores, 8, 0, True), Tuning(cores, 8, 1, False), Tuning(cores, 32, 4, True)]


def write_stock(loaded: DMSG, folder: Path) -> None:
    """The published encoder's files, and the text vector and the record of each product on sale."""
    model, catalog = loaded.model, loaded.catalog
    files = encoder_files(STARTER_MODEL, model.manifest, None)
    shutil.copyfile(files.path(ENCODER_GRAPHS["int8"]), folder / search_peer.GRAPH)
    shutil.copyfile(files.path(TOKENIZER), folder / search_peer.TOKENIZER)
    rows = np.flatnonzero(catalog.writable(catalog.for_sale))
    np.save(folder / search_peer.VECTORS, catalog.keys(rows)[:, model.space.layout.text])
    items = [dict(zip(("id", "title", "attributes"), each, strict=True)) for each in catalog.records(rows)]
    (folder / search_peer.ITEMS).write_bytes(orjson.dumps(items))


def search(stock: Path, threaded: bool) -> AbstractContextManager[Server]:
    factory, workers = ("with_threads", 1) if threaded else ("without_threads", usable_cores())
    port = free_port()
    options = f"--factory --port {port} --workers {workers} --loop uvloop --http httptools --no-access-log"
    command = [sys.executable, "-m", "uvicorn", f"{search_peer.__name__}:{factory}", *options.split()]
    env = {**ONE_THREAD, search_peer.FOLDER_VARIABLE: str(stock)}
    return running(command, f"http://127.0.0.1:{port}", env=env)


def litserve(store: Store, stock: Path, tuning: Tuning) -> AbstractContextManager[Server]:
    port = free_port()
    arguments = (store.location, stock, port, orjson.dumps(tuning).decode())
    command = [sys.executable, "-m", "loadtest.bench.servers.litserve_peer", *map(str, arguments)]
    return running(command, f"http://127.0.0.1:{port}", env=ONE_THREAD, ready="/health")


@contextmanager
def suspended(server: Server) -> Iterator[Turn]:
    """An idle LitServe polls its queues, which would slow the server whose turn it is."""
    root = psutil.Process(server.process.pid)
    processes = [root, *root.children(recursive=True)]

    def tell_all(signal: Callable[[psutil.Process], None]) -> None:
        for process in processes:
            signal(process)

    @contextmanager
    def turn() -> Iterator[Server]:
        tell_all(psutil.Process.resume)
        time.sleep(WAKING)
        try:
            yield server
        finally:
            tell_all(psutil.Process.suspend)

    tell_all(psutil.Process.suspend)
    try:
        yield turn
    finally:
        tell_all(psutil.Process.resume)

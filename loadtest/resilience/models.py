"""Model swaps under steady load, while the catalog is being edited."""

import secrets
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import cycle, islice
from pathlib import Path

import orjson

from dmsg.api import DMSG, open_model
from dmsg.inference.package.manifest import MANIFEST, read_manifest
from dmsg_catalog.store.versions import Store
from loadtest import traffic
from loadtest.resilience import rig
from loadtest.resilience.rig import Finding
from loadtest.server import Server, serve

PROMPTS = list(islice(traffic.prompts(), 20))  # a request's seed is its prompt's place here
FAULTS = ("cut", "missing", "no manifest")
WARM_UP = 4  # swaps before memory is first read, by when every library has been loaded
TIDY = 3.0  # seconds that the service is given to free the last model

Served = tuple[str, str, int, tuple[str, ...]]  # a slate's model, catalog, seed and ids


def run(count: int, rate: int, packages: Sequence[Path], catalog: Path) -> Iterator[Finding]:
    """The packages take turns, each time as a version that was never loaded. Every fifth one is damaged."""
    token = secrets.token_hex()
    requests = [
        orjson.dumps({"prompt": prompt, "seed": seed, "fill": True}) for seed, prompt in enumerate(PROMPTS)
    ]
    slates: Counter[Served] = Counter()

    def note(status: int, body: bytes) -> None:
        if status == 200:
            slate = orjson.loads(body)
            ids = tuple(item["id"] for item in slate["items"])
            slates[slate["model"], slate["catalog"], slate["seed"], ids] += 1

    with (
        rig.scratch_store() as store,
        tempfile.TemporaryDirectory(prefix="dmsg-packages-") as folder,
        serve(
            *("--store", store.location, "--catalog", catalog, "--model", packages[0]),
            env={"DMSG_ADMIN_TOKEN": token},
        ) as server,
    ):
        server.http.headers["Authorization"] = f"Bearer {token}"
        swaps = Swaps(server, packages, Path(folder, "package"))
        with rig.steady_load(server, cycle(requests), rate, note) as load:
            for _ in range(WARM_UP):
                swaps.swap()
            before = swaps.memory_at_rest()
            faults = cycle(FAULTS)
            as_expected = sum(
                swaps.swap(next(faults) if number % 5 == 4 else None) for number in range(count)
            )
            after = swaps.memory_at_rest()
        samples, items = load.result(), store.ledger().find().items
        yield Finding(
            "swaps", f"{count}, {count // 5} of them bad; {items:,} items; {rate} requests a second"
        )
        figure = f"{as_expected} of {count}"
        yield Finding("good served, bad refused, edit kept", figure, "all", as_expected == count)
        yield rig.all_answered(samples)
        mixed = _mixed(slates, swaps.originals, store)
        yield Finding("slates that mix versions", f"{mixed} of {slates.total()}", "0", not mixed)
        yield Finding("latency", f"P50 {samples.ms(50):.1f} ms, P99 {samples.ms(99):.1f} ms")
        yield Finding("slowest swap", f"{swaps.slowest:.1f} s")
        yield rig.memory_held(before, after)
        yield rig.peak_memory(server)


class Swaps:
    def __init__(self, server: Server, packages: Sequence[Path], scratch: Path) -> None:
        self._server, self._packages, self._scratch = server, cycle(packages), scratch
        self._serving = read_manifest(next(self._packages)).version
        self._titles = cycle(["Warm camera kit", "Light hiking boots", "Quiet headphones"])
        self.originals = {self._serving: packages[0]}  # what each version is a copy of
        self.slowest = 0.0

    def swap(self, fault: str | None = None) -> bool:
        """Offer the next package, and edit the catalog meanwhile. Says whether both went as they should."""
        http, version = self._server.http, self._next_package(fault)
        started, title = time.perf_counter(), next(self._titles)
        reply = http.put("/model?wait=0", json={"model": str(self._scratch)})
        http.patch("/catalog/items", json={"upsert": [{"id": "edited", "title": title}]}).raise_for_status()
        while reply.status_code == 202 and time.perf_counter() < started + 600:
            if http.get(reply.headers["location"]).json()["state"] in ("active", "failed"):
                break
            time.sleep(0.1)
        self.slowest = max(self.slowest, time.perf_counter() - started)
        self._serving = self._serving if fault else version
        now = http.get("/model").json()["model"], http.get("/catalog/items/edited").json()["title"]
        return now == (self._serving, title)

    def memory_at_rest(self) -> int:
        """Always with the model that the service was started with."""
        self._serving = self._server.http.delete("/model?wait=50").json()["model"]
        time.sleep(TIDY)
        return self._server.memory()

    def _next_package(self, fault: str | None) -> str:
        original, copy = next(self._packages), self._scratch
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(original, copy)
        manifest = orjson.loads((copy / MANIFEST).read_bytes())
        manifest["training"]["copy"] = len(self.originals)
        (copy / MANIFEST).write_bytes(orjson.dumps(manifest))
        version = read_manifest(copy).version
        self.originals[version] = original
        largest = max((copy / name for name in manifest["files"]), key=lambda file: file.stat().st_size)
        if fault == "cut":
            largest.write_bytes(largest.read_bytes()[:-8])
        elif fault:
            (largest if fault == "missing" else copy / MANIFEST).unlink()
        return version


def _mixed(slates: Counter[Served], originals: dict[str, Path], store: Store) -> int:
    """How many slates differ from what the model and catalog that they name give in this process."""
    models = {package: open_model(package) for package in set(originals.values())}

    @cache
    def expected(package: Path, version: str, seed: int) -> tuple[str, ...]:
        model = models[package]
        slate = DMSG(model, store.open(model.space, version)).generate(PROMPTS[seed], seed=seed, fill=True)
        return tuple(item.id for item in slate.items)

    return sum(
        count
        for (model, version, seed, ids), count in slates.items()
        if ids != expected(originals[model], version, seed)
    )

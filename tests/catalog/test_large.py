"""The approximate index, on the CPU and on a stand-in for faiss-gpu."""

import shutil
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import faiss
import numpy as np
import pytest
from threadpoolctl import threadpool_info

from dmsg.errors import CatalogError
from dmsg_catalog.index import gpu
from dmsg_catalog.index.exact import EXACT_LIMIT
from dmsg_catalog.rounding.assign import round_slate
from dmsg_catalog.rounding.controls import resolve
from dmsg_catalog.store.versions import Store
from tests.catalog.toys import KEY, LATENT, NO_SPREAD, SPACE, ids, query, shop, slate

COUNT = EXACT_LIMIT + 10_000


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("large"))
    store.build(shop(COUNT), SPACE)
    return store


@pytest.fixture
def store(built, tmp_path):
    return Store(shutil.copytree(built.location, tmp_path / "store"))


@pytest.fixture
def card(monkeypatch):
    """A GPU whose index takes no selector, and which records any overlap of clone, add, search and free."""
    state, busy = SimpleNamespace(calls=Counter(), overlaps=[], full=False), threading.Lock()

    @contextmanager
    def using(call):
        state.calls[call] += 1
        alone = busy.acquire(blocking=False)
        if not alone:
            state.overlaps.append(call)
        time.sleep(0.001)
        yield
        if alone:
            busy.release()

    class Index:
        def __init__(self, resources, device, index):
            with using("clone"):
                self.inner = faiss.clone_index(index)

        def add(self, keys):
            if state.full:
                raise RuntimeError("out of memory")
            with using("add"):
                self.inner.add(keys)

        def search(self, queries, count, params=None):
            assert max(count, self.nprobe) <= 2_048
            with using("search"):
                return self.inner.search(queries, count, params=faiss.SearchParametersIVF(nprobe=self.nprobe))

        def __del__(self):
            with using("free"):
                pass

    monkeypatch.setattr(faiss, "get_num_gpus", lambda: 1)
    monkeypatch.setattr(faiss, "index_cpu_to_gpu", Index, raising=False)
    monkeypatch.setattr(gpu, "_resources", lambda: None)
    return state


@pytest.fixture(params=["cpu", "gpu"])
def catalog(request, built):
    if request.param == "gpu":
        request.getfixturevalue("card")
    return built.open(replace(SPACE, gpu=request.param == "gpu"))


@pytest.mark.parametrize("wanted", [{}, {"new": True}, {"price": {"max": 2_000}}])
def test_the_best_item_agrees_with_exact_search(catalog, wanted):
    assert (catalog.info()["index"], catalog.info()["recall"] >= 0.975) == ("ivf-pq", True)
    controls = resolve(catalog, 1, filter=wanted)
    rows = np.flatnonzero(catalog.writable(controls.eligible))
    keys, hits = catalog.segments[0].keys[:][rows], 0
    for seed in range(200):
        latents, shared = query(seed, 1)
        exact = keys[:, :LATENT] @ latents[0] + keys @ shared
        hits += round_slate(catalog, latents, shared, controls, NO_SPREAD)[1][0] >= exact.max() - 1e-5
    assert hits >= 180  # of queries that point anywhere, which is harder than those that recall is tuned on


@pytest.mark.parametrize("size", [5, 100])
@pytest.mark.parametrize("top", [2, 150, 1_500, 15_000, COUNT])
def test_controls_hold_and_narrow_filters_fill_the_slate(catalog, size, top):
    wanted = {"price": {"max": top - 1}}
    first = slate(catalog, size, filter=wanted)
    assert len(set(ids(first))) == min(size, top)
    exclude, cap = ids(first)[:20], size // 7 + 1
    found = slate(catalog, size, filter=wanted, exclude=exclude, max_per={"brand": cap})
    assert len(set(ids(found))) == (size if top > 2 else 0)
    assert not set(exclude) & set(ids(found))
    assert all(item["price"] < top for _, _, item in first + found)
    assert all(count <= cap for count in Counter(item["brand"] for _, _, item in found).values())


def test_a_query_of_zeros_fills_the_slate(catalog):
    rows, _ = round_slate(catalog, np.zeros((9, LATENT)), np.zeros(KEY), resolve(catalog, 9), NO_SPREAD)
    assert len(set(rows.tolist()) - {-1}) == 9


def test_an_edit_shares_the_index_and_shows_in_the_next_slate(store):
    old = store.open(SPACE)
    gone, title, _ = slate(old, 1)[0]
    info = store.edit([{"id": "twin", "title": title}], [gone], SPACE)
    assert ids(slate(store.open(SPACE), 1)) == ["twin"]
    assert (
        sum(path.stat().st_size for path in Path(store.location, "versions", info.edits.folder).iterdir())
        < 9_999
    )


def test_searches_outlive_the_replacement_and_removal_of_their_files(store):
    catalog = store.open(SPACE)
    before = slate(catalog, filter={"new": True})
    with ThreadPoolExecutor(2) as pool:
        slates = pool.map(lambda _: slate(catalog, filter={"new": True}), range(200))
        store.build(shop(10), SPACE)
        store.prune(0)
        assert all(found == before for found in slates)
    assert slate(catalog, filter={"new": True}) == before


def test_keys_cut_short_in_use_are_an_error(store):
    catalog = store.open(SPACE)
    next(Path(store.location).glob("versions/*/keys.f16")).write_bytes(b"")
    with pytest.raises(CatalogError, match="cut short"):
        slate(catalog)


def test_a_worker_searches_on_one_thread(built):
    def work():
        faiss.omp_set_num_threads(64)
        slate(built.open(SPACE))
        return faiss.omp_get_max_threads()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == 1
    assert {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]} <= {1}


def test_swaps_never_overlap_searches_on_the_gpu(card, built, store):
    space, stop = replace(SPACE, gpu=True), threading.Event()
    serving = built.open(space)

    def search():
        while not stop.is_set():
            assert len(slate(serving)) == 5

    with ThreadPoolExecutor(2) as pool:
        searches = [pool.submit(search) for _ in range(2)]
        try:
            for _ in range(3):
                store.open(space)
        finally:
            stop.set()
        for future in searches:
            future.result()
    assert (card.overlaps, card.calls["clone"], card.calls["free"]) == ([], 4, 3)
    assert card.calls["search"] > 3


def test_a_full_card_leaves_the_search_on_the_cpu(card, store, caplog):
    card.full = True
    assert len(slate(store.open(replace(SPACE, gpu=True)))) == 5
    assert "searched on the CPU" in caplog.text
    assert not card.calls["search"]

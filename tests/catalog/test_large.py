"""The search: exact, and approximate on the CPU and on a stand-in for faiss-gpu."""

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
from hypothesis import given
from hypothesis import strategies as st
from threadpoolctl import threadpool_info

from dmsg.errors import DmsgError
from dmsg_catalog.index import gpu
from dmsg_catalog.index.approximate import CELLS, read_index
from dmsg_catalog.index.exact import EXACT_LIMIT
from dmsg_catalog.nearest import nearest
from dmsg_catalog.space import unit
from dmsg_catalog.store.versions import Store
from tests.catalog.toys import KEY, SPACE, shop

COUNT = EXACT_LIMIT + 10_000


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("large"))
    store.build(shop(COUNT), SPACE)
    return store


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("small"))
    store.build(shop(600), SPACE)
    return store.open(SPACE)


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
            if state.full:
                raise RuntimeError("out of memory")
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


def queries(seed, count=2, popularity=1):
    found = unit(np.random.default_rng(seed).standard_normal((count, KEY), np.float32))
    found[0, SPACE.layout.latent] = 0  # by text alone
    found[:, SPACE.layout.popularity] *= popularity
    return found


def search(catalog, mask=None):
    return nearest(catalog, queries(0), 100, mask)[0].tolist()


def share_of_best_ten(catalog, mask):
    eligible = np.arange(catalog.row_count) if mask is None else np.flatnonzero(mask)
    keys, shares = catalog.keys(eligible), []
    for seed in range(20):
        asked = queries(seed)
        rows, _ = nearest(catalog, asked, 100, mask)
        shares.append(np.isin(eligible[np.argpartition(-asked @ keys.T, 10)[:, :10]], rows).mean())
    return np.mean(shares)


@pytest.mark.parametrize("every", [1, 2, 20, 39])
def test_nearly_all_of_the_best_rows_are_found(catalog, every):
    assert (catalog.info()["index"], catalog.info()["recall"] >= 0.95) == ("ivf-pq", True)
    assert share_of_best_ten(catalog, None if every == 1 else np.arange(COUNT) % every == 0) >= 0.92


def test_a_query_that_leans_on_popularity_finds_the_popular(built):
    catalog = built.open(SPACE)
    asked = SPACE.layout.query(text=0.01, popularity=50)
    scores = catalog.keys(np.arange(COUNT)) @ asked
    assert np.isin(np.argsort(-scores)[:10], nearest(catalog, asked[None], 100, None)[0]).all()


@pytest.mark.parametrize("count", [5, 400])
@pytest.mark.parametrize("eligible", [0, 2, 150, 1_500, 15_000, COUNT])
def test_a_mask_holds_and_a_narrow_one_still_fills_the_count(catalog, count, eligible):
    mask = np.random.default_rng(0).permutation(COUNT) < eligible
    rows, keys = nearest(catalog, queries(1), count, mask)
    assert min(count, eligible) <= len(rows) <= 2 * count
    assert mask[rows].all() and (np.diff(rows) > 0).all()
    assert np.array_equal(keys, catalog.keys(rows))


def test_listed_rows_score_as_they_do_in_a_scan(built):
    """Their codes are unpacked from FAISS's own layout, which a new release of it might change."""
    index, rows = built.open(SPACE).segments[0].index, np.arange(COUNT)
    query = queries(3)[1:]
    cells, offsets = index.cells.best(query, len(index.cells.means))
    scanned, their_rows = index._scan(query, COUNT, cells, offsets)
    of_rows = offsets[0, np.argsort(cells[0])][index.cells.of_rows]
    listed, its_rows = index.row_codes.best(query[0] @ index.axes, rows, of_rows, COUNT)
    assert np.allclose(listed[np.argsort(its_rows)], scanned[0, np.argsort(their_rows[0])], atol=0.02)


def test_a_query_that_leans_on_popularity_finds_the_popular_among_few_rows(built):
    catalog, mask = built.open(SPACE), np.arange(COUNT) % 20 == 0
    asked = SPACE.layout.query(text=0.01, popularity=50)
    scores = np.where(mask, catalog.keys(np.arange(COUNT)) @ asked, -np.inf)
    rows, _ = nearest(catalog, asked[None], 100, mask)
    assert np.isin(np.argsort(-scores)[:10], rows).all() and mask[rows].all()


def test_a_query_of_zeros_fills_the_count(catalog):
    assert len(nearest(catalog, np.zeros((1, KEY), np.float32), 9, None)[0]) >= 9


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 300), st.floats(0, 1), st.sampled_from([1, 99]))
def test_a_small_catalog_gives_the_exact_best(small, seed, asked, count, share, popularity):
    mask = np.random.default_rng(seed).random(len(small)) <= share
    wanted, eligible = queries(seed, asked, popularity), np.flatnonzero(mask)
    rows, _ = nearest(small, wanted, count, mask)
    best = eligible[np.argsort(-wanted @ small.keys(eligible).T)[:, :count]]
    assert np.isin(best, rows).all() and mask[rows].all()


def test_an_index_that_lists_no_popular_rows_opens(built, tmp_path):
    """As in store format 1."""
    segment = built.open(SPACE).segments[0]
    segment.index.write(tmp_path)
    with np.load(tmp_path / CELLS) as saved:
        older = {name: saved[name] for name in ("axes", "means", "cells", "probes", "recall")}
    np.savez(tmp_path / CELLS, **older)
    found = read_index(tmp_path, segment.keys, SPACE).best(queries(0), 100, None)
    assert np.isin(np.argmax(queries(0) @ segment.keys[:].T, axis=1), found).all()


def test_an_edit_shows_in_the_next_search(store):
    old = store.open(SPACE)
    [(gone, title, _)] = old.records([7])
    store.edit([{"id": "twin", "title": title}], [gone], SPACE)
    new = store.open(SPACE)
    rows, _ = nearest(new, new.keys(new.rows(["twin"])), 100, None)
    found = [item for item, _, _ in new.records(rows)]
    assert "twin" in found and 7 not in nearest(new, old.keys(np.array([7])), 100, None)[0]


def test_searches_outlive_the_removal_of_their_files(store):
    catalog = store.open(SPACE)
    before = search(catalog)
    shutil.rmtree(store.location)
    assert search(catalog) == before


def test_keys_cut_short_in_use_are_an_error(store):
    catalog = store.open(SPACE)
    next(Path(store.location).rglob("keys.f16")).write_bytes(b"")
    with pytest.raises(DmsgError, match="cut short"):
        search(catalog)


def test_a_worker_searches_on_one_thread(built):
    def work():
        faiss.omp_set_num_threads(64)
        search(built.open(SPACE))
        return faiss.omp_get_max_threads()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(work).result() == 1
    assert {pool["num_threads"] for pool in threadpool_info() if "numpy" in pool["filepath"]} <= {1}


def test_swaps_never_overlap_searches_on_the_gpu(card, built, store):
    space, stop = replace(SPACE, gpu=True), threading.Event()
    serving = built.open(space)

    def keep_searching():
        while not stop.is_set():
            assert len(search(serving)) >= 100

    with ThreadPoolExecutor(2) as pool:
        searches = [pool.submit(keep_searching) for _ in range(2)]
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
    assert len(search(store.open(replace(SPACE, gpu=True)))) >= 100
    assert "searched on the CPU" in caplog.text
    assert not card.calls["search"]


def test_a_card_that_fills_later_passes_searches_to_the_cpu(card, built, store, caplog):
    catalog = store.open(replace(SPACE, gpu=True))
    card.full = True
    assert search(catalog) == search(catalog) == search(built.open(SPACE))
    assert caplog.text.count("done on the CPU: out of memory") == 1

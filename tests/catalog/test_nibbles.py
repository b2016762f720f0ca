import numpy as np
import pytest

from dmsg_catalog.index.nibbles import Nibbles
from dmsg_catalog.space import unit


def drawn(count, width, seed=0):
    return unit(np.random.default_rng(seed).standard_normal((count, width), np.float32))


@pytest.mark.parametrize("width", [1, 7, 128, 384])
def test_products_are_off_by_a_small_share_of_their_spread(width):
    vectors, queries = drawn(500, width), drawn(9, width, seed=1)
    wanted = queries @ vectors.T
    assert np.std(Nibbles(vectors).products(queries) - wanted) < 0.22 * np.std(wanted)


def test_near_copies_are_told_apart_and_a_lone_stranger_is_not_clipped():
    base, stranger = drawn(2, 384)
    vectors = np.vstack([unit(base + 0.1 * drawn(500, 384, seed=1)), stranger])
    products = Nibbles(vectors).products(np.array([vectors[7] - base, stranger]))
    assert products[0, :-1].argmax() == 7
    assert products[1, -1] == pytest.approx(1, abs=0.1)


def test_equal_vectors_and_a_query_of_zeros_give_exact_products():
    vectors, queries = np.tile(drawn(1, 16), (3, 1)), np.vstack([drawn(1, 16, seed=1), np.zeros(16, "f")])
    assert Nibbles(vectors).products(queries) == pytest.approx(queries @ vectors.T, abs=1e-6)


def test_zeros_in_vectors_and_queries_add_no_error():
    vectors = np.vstack([np.eye(128, dtype=np.float32), -np.eye(128, dtype=np.float32)])
    assert Nibbles(vectors).products(vectors[:3]) == pytest.approx(vectors[:3] @ vectors.T, abs=1e-5)

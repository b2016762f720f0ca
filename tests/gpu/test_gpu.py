"""Run by `make test-gpu`, on a machine with an NVIDIA card."""

import numpy as np
import onnxruntime as ort
import pytest

from dmsg.api import open_model
from dmsg.inference.generator import generate
from dmsg.inference.package.golden import AGREEMENT, agreement
from dmsg.inference.paper.freshness import SLOT_COUNTS
from dmsg.inference.request import SlateRequest
from dmsg.inference.runtime.providers import PROVIDERS

pytestmark = pytest.mark.skipif(
    PROVIDERS["cuda"] not in ort.get_available_providers(), reason="needs the GPU install: make test-gpu"
)


@pytest.fixture(scope="module", params=["cuda", "tensorrt"])
def gpu_model(request):
    loaded = open_model(None, device=request.param)
    assert loaded.provider == PROVIDERS[request.param]
    return loaded


@pytest.fixture(scope="module")
def reference():
    return open_model(None, device="cpu", precision="float")


@pytest.mark.parametrize("slots", SLOT_COUNTS)
@pytest.mark.parametrize("batch", [1, 2, 3, 7, 32])
def test_a_b_a_match_the_cpu_after_all_steps(gpu_model, reference, slots, batch):
    starts = np.random.default_rng(0).standard_normal((batch, slots, 80), np.float32)
    for prompt in ("green tea", "a waterproof camera and all that it needs " * 4, "green tea"):
        got, wanted = (
            m.sample([m.prepare(prompt, 50).job(x, 0) for x in starts]) for m in (gpu_model, reference)
        )
        assert min(map(agreement, got, wanted)) > AGREEMENT["float"]


def test_a_seeded_slate_ignores_its_batch_mates(gpu_model, sample_catalog):
    batch = [SlateRequest(prompt=f"snacks {i}", seed=i, size=1 + i % 7, steps=40 + i) for i in range(40)]
    alone = [generate(gpu_model, sample_catalog, [request])[0] for request in batch]
    assert generate(gpu_model, sample_catalog, batch) == alone

"""Run by `make test-gpu`, on a machine with an NVIDIA card."""

import onnxruntime as ort
import pytest

from dmsg.api import open_model
from dmsg.inference.fast.denoiser import added
from dmsg.inference.fast.sampler import CANDIDATE_COUNTS
from dmsg.inference.generator import generate
from dmsg.inference.package.golden import AGREEMENT, agreement
from dmsg.inference.request import SlateRequest
from dmsg.inference.runtime.providers import PROVIDERS
from tests.inference.jobs import OLD_STARTER, fast_job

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


@pytest.mark.parametrize("candidates", CANDIDATE_COUNTS)
@pytest.mark.parametrize("batch", [1, 2, 3, 7, 32])
def test_a_b_a_match_the_cpu_after_all_steps(gpu_model, reference, sample_catalog, candidates, batch):
    for prompt in ("green tea", "a waterproof camera and all that it needs " * 4, "green tea"):
        jobs = [
            fast_job(reference, sample_catalog, prompt, candidates=candidates, seed=i) for i in range(batch)
        ]
        for job, *scores in zip(
            jobs, gpu_model.denoiser.sample(jobs), reference.denoiser.sample(jobs), strict=True
        ):
            assert agreement(*(added(job, each) for each in scores)) > AGREEMENT["float"]


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_the_papers_network_passes_its_golden_check(device):
    assert open_model(OLD_STARTER, device=device).provider == PROVIDERS[device]


def test_a_seeded_slate_ignores_its_batch_mates(gpu_model, sample_catalog):
    batch = [SlateRequest(prompt=f"snacks {i}", seed=i, size=1 + i % 7, steps=40 + i) for i in range(40)]
    alone = [generate(gpu_model, sample_catalog, [request])[0] for request in batch]
    assert generate(gpu_model, sample_catalog, batch) == alone

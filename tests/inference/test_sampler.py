"""DDIM over a shortlist."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch
from diffusers import DDIMScheduler
from onnx.reference import ReferenceEvaluator
from onnxruntime.transformers.float16 import convert_float_to_float16
from safetensors.numpy import load_file

from dmsg.inference.fast.denoiser import added
from dmsg.inference.fast.sampler import FINISHED, INPUTS, Job, schedule, stack
from dmsg.inference.package.golden import AGREEMENT, agreement
from dmsg.inference.package.manifest import GOLDEN, STEP
from dmsg.starter import STARTER_MODEL
from dmsg.training.fast.sampling import ddim_step
from tests.inference.jobs import fast_job


def test_the_steps_are_those_of_diffusers_ddim():
    generator = torch.Generator().manual_seed(0)
    codes = torch.nn.functional.normalize(torch.randn(30, 64, generator=generator, dtype=torch.float64))
    logits, z = (torch.randn(1, n, generator=generator, dtype=torch.float64) for n in (30, 64))
    stride, levels = (torch.from_numpy(part).double() for part in schedule(50, 5))
    all_levels = torch.cat([levels.flatten(), (levels[-1] + stride).flatten()]).flip(
        0
    )  # the least noisy first
    scheduler = DDIMScheduler(len(all_levels), prediction_type="sample", clip_sample=False)
    scheduler.alphas_cumprod = signal = all_levels**2 / (1 + all_levels**2)
    scheduler.set_timesteps(len(all_levels))
    x = z.clone()
    for time, level in zip(scheduler.timesteps, levels, strict=False):
        distances = (x - signal[time].sqrt() * codes).square().sum(1)
        x0 = (logits - distances / (2 * (1 - signal[time]))).softmax(-1) @ codes
        x = scheduler.step(x0, time, x, eta=0).prev_sample
        z = ddim_step(z, level, logits, codes, stride * codes)
    torch.testing.assert_close(z * (1 - signal[0]).sqrt(), x, atol=1e-5, rtol=0)


@pytest.mark.parametrize("steps", [7, 10, 50])
def test_an_item_is_drawn_about_as_often_as_its_logit_says(model, sample_catalog, steps):
    chances = np.array([0.5, 0.25, 0.125, *[0.125 / 9] * 9], np.float32)
    job = fast_job(
        model, sample_catalog, "tea", candidates=12, slots=1, steps=steps, logits=np.log(chances), weight=0
    )
    noises = np.random.default_rng(0).standard_normal((1_500, *job.noise.shape), np.float32)
    picks = [
        scores.argmax() for scores in model.denoiser.sample([replace(job, noise=noise) for noise in noises])
    ]
    np.testing.assert_allclose(np.bincount(picks, minlength=12) / len(picks), chances, atol=0.07)


@pytest.mark.parametrize(("slots", "each"), [(1, 50), (5, 10), (8, 7), (100, 1)])
def test_the_slots_share_at_least_the_steps_asked_for(slots, each):
    assert len(schedule(50, slots)[1]) == each


@pytest.mark.parametrize(("candidates", "batch", "steps"), [(20, 5, 50), (129, 3, 120), (256, 1, 3)])
def test_bound_buckets_agree_with_the_int8_loop(model, float_model, sample_catalog, candidates, batch, steps):
    jobs = [
        fast_job(
            model, sample_catalog, f"tea {i}", candidates=candidates - i, slots=5 - i % 2, steps=steps, seed=i
        )
        for i in range(batch)
    ]
    for job, bound, looped in zip(
        jobs, float_model.denoiser.sample(jobs), model.denoiser.sample(jobs), strict=True
    ):
        assert agreement(added(job, bound), added(job, looped)) > 0.99


@pytest.mark.parametrize("which", ["model", "float_model"])
def test_huge_and_broken_mates_change_no_bit(request, which, sample_catalog):
    model = request.getfixturevalue(which)
    job = fast_job(model, sample_catalog, "pasta night")
    for scale in (1e6, np.inf, np.nan):
        mate = replace(job, noise=job.noise * scale)
        np.testing.assert_array_equal(model.denoiser.sample([mate, job])[1], model.denoiser.sample([job])[0])


@pytest.mark.parametrize("case", range(3))
def test_the_golden_check_passes_in_fp16(case):
    """ONNX's reference evaluator really computes in half precision, as the CPU provider would not."""
    half = ReferenceEvaluator(convert_float_to_float16(onnx.load(STARTER_MODEL / STEP), op_block_list=[]))
    golden = load_file(STARTER_MODEL / GOLDEN)
    job, wanted = Job(*(golden[f"{name}{case}"] for name in INPUTS)), golden[f"scores{case}"]
    feed = {name: array.astype(np.float16) for name, array in stack([job], 48).items()}
    feed["barred"], slots = np.zeros_like(feed["base"]), []
    for noise in feed.pop("noise").swapaxes(0, 1):
        feed |= {"z": noise, "level": feed["levels"][:, 0]}
        for _ in job.levels:
            feed["z"], feed["level"], scores, *finished = half.run(None, feed)
        feed |= zip(FINISHED, finished, strict=True)
        slots.append(scores[0, 0, : len(job.keys)])
    assert slots[0].dtype == np.float16
    assert agreement(added(job, np.array(slots, np.float32)), added(job, wanted)) > AGREEMENT["float"]

import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler
from onnxruntime import InferenceSession

from dmsg.inference.package.manifest import STEP
from dmsg.inference.runtime.sampler import stack
from dmsg.inference.runtime.schedule import cosine_signal, ddim_steps
from tests.inference.jobs import OLD_STARTER, paper_job


def oracle(steps):
    signal = cosine_signal()
    scheduler = DDIMScheduler(
        trained_betas=1 - signal / np.append(1, signal[:-1]),
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        clip_sample=False,
    )
    scheduler.set_timesteps(steps)
    return scheduler


# diffusers steps by a whole stride, so it is an oracle for the counts that divide 1,000.
@pytest.mark.parametrize("count", [1, 8, 50, 200])
def test_steps_match_diffusers(count):
    def velocity(x, time):
        return torch.tanh(x.roll(1, -1) + time / 1000)

    scheduler, steps = oracle(count), ddim_steps(cosine_signal(), count)
    assert steps.times.tolist() == scheduler.timesteps.tolist()
    ours = theirs = torch.randn(5, 80, generator=torch.Generator().manual_seed(0))
    for time, keep, move in zip(scheduler.timesteps, steps.keep, steps.move, strict=True):
        ours = keep * ours + move * velocity(ours, time)
        theirs = scheduler.step(velocity(theirs, time), time, theirs, eta=0).prev_sample
    np.testing.assert_allclose(ours, theirs, atol=1e-3)


def test_served_sampler_matches_diffusers_driving_the_same_network(paper_model, float_paper_model):
    start = np.random.default_rng(0).standard_normal((5, 80), np.float32)
    job = paper_job(float_paper_model, "tea and biscuits", start)
    feed, step, scheduler = stack([job]), InferenceSession(OLD_STARTER / STEP), oracle(50)
    bare = {**feed, "keep": 0 * feed["keep"], "move": np.ones_like(feed["move"])}  # the graph then gives v
    x = torch.from_numpy(feed["x"])
    for i, time in enumerate(scheduler.timesteps):
        velocity, _ = step.run(None, {**bare, "x": x.numpy(), "step": np.array([i], np.int32)})
        x = scheduler.step(torch.from_numpy(velocity), time, x, eta=0).prev_sample
    np.testing.assert_allclose(float_paper_model.denoiser.sample([job]), x, atol=2e-3)
    assert np.linalg.norm(paper_model.denoiser.sample([job]) - x.numpy()) < 0.1 * np.linalg.norm(x)


@pytest.mark.parametrize("count", [3, 7, 333, 999, 1000])
def test_any_count_runs_from_pure_noise_to_none(count):
    steps = ddim_steps(cosine_signal(), count)
    assert steps.times[0] == 999 and (np.diff(steps.times) < 0).all() and steps.times[-1] >= 0
    assert np.arctan2(steps.move, steps.keep).sum() == pytest.approx(-np.pi / 2, abs=1e-4)

"""DDIM over a shortlist in PyTorch: the parts that are exported, and the loop that the graphs must match.

dmsg/inference/fast/sampler.py gives the maths and the shapes. A leading axis of slates is optional.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dmsg.inference.fast.proposal import Expectation
from dmsg.inference.fast.sampler import BARRED, CODE_DIM, VIEWS, Job, stack
from dmsg.training.fast.network import LEAST_LENGTH, Denoiser, cosines
from dmsg_catalog.space import Floats, KeyLayout

SPREAD_FROM = 0.5  # the cosine at which the spread's penalty starts


def unpack(keys: Tensor, base: Tensor, layout: KeyLayout) -> tuple[Tensor, Tensor, Tensor]:
    """The candidates' latents, texts and codes.

    A code is a part of the latent and of the text, centred on the shortlist and of length 1. So however
    alike the candidates are, their codes are far apart.
    """
    latents, texts, half = keys[..., layout.latent], keys[..., layout.text], CODE_DIM // 2
    codes = torch.cat([latents[..., -half:], texts[..., :half]], -1)  # (K, C)
    real = (base > -BARRED / 2).float()  # (1, K)
    codes = codes - real @ codes / (real.sum(-1, keepdim=True) + LEAST_LENGTH)
    return latents, texts, codes / (torch.linalg.vector_norm(codes, dim=-1, keepdim=True) + LEAST_LENGTH)


def slot_logits(
    network: Denoiser,
    latents: Tensor,
    base: Tensor,
    state: Tensor,
    start: Tensor,
    pull: Tensor,
    apart: Tensor,
    spread: Tensor,
    total: Tensor,
    nearest: Tensor,
) -> Tensor:
    """(1, K). Only finished slots go into it, so it holds for all of a slot's steps."""
    query, gates = network.expect(state, total)
    in_views, by_marks = torch.split(nearest, [VIEWS, 1], -2)
    learned = (pull * (query - start)) @ latents.mT + network.likeness(apart * gates, in_views)
    return base + learned - spread * (by_marks - SPREAD_FROM).relu()


def ddim_step(z: Tensor, level: Tensor, logits: Tensor, codes: Tensor, strided_codes: Tensor) -> Tensor:
    return z + (logits + (level * z) @ codes.mT).softmax(-1) @ strided_codes


def finish(
    z: Tensor,
    level: Tensor,
    logits: Tensor,
    latents: Tensor,
    texts: Tensor,
    codes: Tensor,
    marks: Tensor,
    total: Tensor,
    nearest: Tensor,
    barred: Tensor,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The slot's scores. It is rounded to its best item that is not barred, and that is barred in turn."""
    scores = logits + (level * z) @ codes.mT  # (1, K)
    best = (scores - barred).argmax(-1, keepdim=True)  # (1, 1)
    taken = (torch.arange(codes.shape[-2], device=codes.device) == best).float()  # (1, K)
    latent = taken @ latents
    to_taken = torch.cat([*cosines(latent, taken @ texts, latents, texts), taken @ marks @ marks.mT], -2)
    return scores, total + latent, torch.maximum(nearest, to_taken), barred + BARRED * taken


def expectation(network: Denoiser, prompt: Floats, words: Floats, given: Floats) -> Expectation:
    total = given[:, network.layout.latent].sum(0)
    state, query = network(*(torch.from_numpy(part[None]) for part in (prompt, words, total)))
    return Expectation(state.numpy(), query.numpy()[0], given)


@torch.inference_mode()
def sample(network: Denoiser, jobs: Sequence[Job]) -> list[Floats]:
    """Each job's scores (S, K). The jobs must have the same levels."""
    stacked = stack(jobs, max(len(job.keys) for job in jobs))
    feed = {name: torch.from_numpy(array) for name, array in stacked.items()}
    latents, texts, codes = unpack(feed["keys"], feed["base"], network.layout)
    base, state, start = feed["base"], feed["state"], feed["start"]
    pull, apart, spread = feed["pull"], feed["apart"], feed["spread"]
    total, nearest, barred = feed["total"], feed["nearest"], torch.zeros_like(feed["base"])
    strided_codes, last_level, slots = feed["stride"] * codes, feed["levels"][:, -1] + feed["stride"], []
    for z in feed["noise"].unbind(1):
        logits = slot_logits(network, latents, base, state, start, pull, apart, spread, total, nearest)
        for level in feed["levels"].unbind(1):
            z = ddim_step(z, level, logits - barred, codes, strided_codes)
        scored, total, nearest, barred = finish(
            z, last_level, logits, latents, texts, codes, feed["marks"], total, nearest, barred
        )
        slots.append(scored)
    scores = torch.cat(slots, 1).numpy()
    return [np.array(each[: len(job.noise), : len(job.keys)]) for each, job in zip(scores, jobs, strict=True)]

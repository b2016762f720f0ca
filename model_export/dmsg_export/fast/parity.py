"""PyTorch as the reference: golden outputs, and the check of a package against it.

Where two items nearly tie, a rounding error picks the other, and all later slots rightly differ. So the
learned part is checked on jobs whose picks are beyond doubt, and DDIM on jobs that give that part no weight.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dmsg.inference.fast.denoiser import GOLDEN_ORDER, FastDenoiser, added
from dmsg.inference.fast.proposal import Proposal, make_job
from dmsg.inference.fast.sampler import Job
from dmsg.inference.fast.tuning import Tuning
from dmsg.inference.model import Model
from dmsg.inference.package.golden import AGREEMENT, agreement, require
from dmsg.inference.request import DEFAULT_FRESHNESS, DEFAULT_STEPS
from dmsg.training.checkpoint import FastCheckpoint
from dmsg.training.fast.network import Denoiser
from dmsg.training.fast.sampling import expectation, sample
from dmsg.training.text import SentenceEncoder
from dmsg_catalog.space import Floats
from dmsg_export.graphs import BATCHES, PROBES

SLOTS, LEAD = 5, 400  # each planted pick leads the next by this many logits
LEARNED = Tuning(temperature=1, pull=10, apart=10, spread=1)
UNLEARNED = replace(LEARNED, pull=0, apart=0)


def probe_jobs(checkpoint: FastCheckpoint, encoder: SentenceEncoder) -> list[Job]:
    """A job for each probe, with the probes' words as the items, and with up to two of them given."""
    words = list(dict.fromkeys(word for probe in PROBES for word in probe.split() if len(word) > 4))
    keys = checkpoint.items.keys(words, encoder.vectors(words, of_items=True), None)
    layout, rng, jobs = checkpoint.network.layout, np.random.default_rng(0), []
    for case, (probe, vector) in enumerate(zip(PROBES, encoder.vectors(PROBES), strict=True)):
        given, offered = np.split(rng.permutation(keys), [case % 3])
        expected = expectation(checkpoint.network, vector, checkpoint.memory.read(probe)[0], given)
        expected = replace(expected, query=0 * expected.query)  # so that all of the query counts as change
        logits, tuning = rng.standard_normal(len(offered), np.float32), LEARNED if case % 3 < 2 else UNLEARNED
        if tuning is LEARNED:
            logits[:SLOTS] += LEAD * np.arange(SLOTS, 0, -1)
        proposal = Proposal(np.arange(len(offered)), offered, logits)
        job = make_job(layout, expected, proposal, tuning, DEFAULT_FRESHNESS, rng, SLOTS, DEFAULT_STEPS)
        jobs.append(replace(job, base=logits[None]))  # most stay near zero, where fp16 is finest
    return jobs


def golden(network: Denoiser, jobs: Sequence[Job]) -> dict[str, Floats]:
    return {
        f"{name}{case}": np.ascontiguousarray(array)
        for case in set(GOLDEN_ORDER)
        for name, array in {**vars(jobs[case]), "scores": sample(network, [jobs[case]])[0]}.items()
    }


def check_parity(model: Model, network: Denoiser, jobs: Sequence[Job]) -> float:
    """Compare every slate of batches of several sizes after all steps. Gives the worst cosine."""
    assert isinstance(model.denoiser, FastDenoiser)
    wanted, worst = [added(job, scores) for job, scores in zip(jobs, sample(network, jobs), strict=True)], 1.0
    for job in jobs:
        _check_query(model.denoiser, network, job)
    for batch in BATCHES:
        cases = [row % len(jobs) for row in range(batch)]
        sampled = model.denoiser.sample([jobs[case] for case in cases])
        for row, (case, scores) in enumerate(zip(cases, sampled, strict=True)):
            what = f"the {model.precisions['denoiser']} graph, in row {row} of a batch of {batch},"
            got = added(jobs[case], scores)
            require(got, wanted[case], AGREEMENT[model.precision], what)
            worst = min(worst, agreement(got, wanted[case]))
    return worst


def _check_query(denoiser: FastDenoiser, network: Denoiser, job: Job) -> None:
    """With one candidate's text as the prompt, and another as a given item."""
    prompt, given = job.keys[0, network.layout.text], job.keys[1:2]
    words = denoiser.memory.word_vectors[:2].sum(0)
    got, wanted = denoiser.expect(prompt, words, given), expectation(network, prompt, words, given)
    require(got.query, wanted.query, AGREEMENT["int8"], "the shortlist's query")

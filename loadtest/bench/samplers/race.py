"""The served sampler beside other runtimes, on the same `paper` weights."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from dmsg.inference.model import Model, load_model
from dmsg.inference.package.golden import AGREEMENT, PROMPTS, agreement, require
from dmsg.inference.paper.denoiser import PaperDenoiser, fixed_tokens
from dmsg.inference.paper.loop import LoopSampler
from dmsg.inference.request import DEFAULT_STEPS
from loadtest.bench.report import Cell, Ratio, Report, Table
from loadtest.bench.samplers.floor import measure_floor
from loadtest.bench.samplers.peers import EAGER, Case, Contender, peers
from loadtest.bench.samplers.weights import Weights

SIZES = (5, 32)
OURS = "DMSG, int8"
TURN = 0.2  # seconds; a turn has one slate at least
PAUSE = 0.1  # seconds between turns, in which the last contender's threads stop spinning

log = logging.getLogger("dmsg.bench")


@dataclass(frozen=True)
class Result:
    contender: Contender
    ms: float  # the median
    cosine: float  # with eager PyTorch, after all steps


def run(paper: Weights, rounds: int) -> Report:
    model = load_model(paper.package, device="cpu")
    results = {}
    for size in SIZES:
        log.info("compiling the peers for %d items, then %d rounds", size, rounds)
        case, ours = _case_and_ours(model, size)
        results[size] = race([*peers(paper, case), ours], rounds)
    rows: list[list[Cell]] = [[name] for name in results[SIZES[0]]]
    for of_size in results.values():
        for row, result in zip(rows, of_size.values(), strict=True):
            row += [result.ms, result.contender.threads, f"{result.cosine:.4f}"]
    header = [name for size in SIZES for name in (f"{size} items, ms", "Threads", "Cosine")]
    caption = f"Median time to sample one slate in {DEFAULT_STEPS} steps, from {paper.origin}:"
    return Report(
        ("torch", "onnxruntime", "openvino", "nncf"),
        [Table(caption, ["Runtime", *header], rows), _floor_table(paper, results)],
        [ratio for size, of_size in results.items() for ratio in ratios(size, of_size)],
    )


def _case_and_ours(model: Model, size: int) -> tuple[Case, Contender]:
    """Only the text encoder is outside DMSG's clock, as it is outside the peers'."""
    denoiser, text = model.denoiser, model.encode(PROMPTS[0])
    assert isinstance(denoiser, PaperDenoiser) and isinstance(denoiser.sample, LoopSampler)
    start = denoiser.curve.default.starting_noise(np.random.default_rng(0), size, model.manifest.latent_dim)
    tokens = fixed_tokens(text.tokens, model.manifest.context_tokens)
    case = Case(start[None], text.vector[None], tokens[None], denoiser.prepare(text, DEFAULT_STEPS).steps)
    return case, Contender(
        OURS,
        denoiser.sample.way(size).threads,
        int8=True,
        run=lambda: denoiser.sample([denoiser.prepare(text, DEFAULT_STEPS).job(start, 0)]),
    )


def race(contenders: Sequence[Contender], rounds: int) -> dict[str, Result]:
    """Each name's result at its best thread count. The first contender is the reference for all outputs.

    They take turns, so that a change in the machine's speed reaches all alike.
    """
    wanted, cosines = contenders[0].run(), []
    for contender in contenders:  # also the warm-up, which compiles
        got = contender.run()
        require(got, wanted, AGREEMENT["int8"], contender.name)
        cosines.append(agreement(got, wanted))
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for contender, seconds in zip(contenders, times, strict=True):
            time.sleep(PAUSE)
            end = time.perf_counter() + TURN
            while (started := time.perf_counter()) < end:
                contender.run()
                seconds.append(time.perf_counter() - started)
    results = list(
        map(Result, contenders, (1000 * median(seconds) for seconds in times), cosines, strict=True)
    )
    return {
        each.name: min((r for r in results if r.contender.name == each.name), key=lambda r: r.ms)
        for each in contenders
    }


def ratios(size: int, results: dict[str, Result]) -> list[Ratio]:
    def over_fastest(kind: str, int8: bool, least: float) -> Ratio:
        rivals = [r for name, r in results.items() if name != OURS and r.contender.int8 == int8]
        best = min(rivals, key=lambda r: r.ms)
        return Ratio(f"{size} items: fastest {kind} peer ({best.contender.name})", best.ms / ms, least)

    ms = results[OURS].ms
    return [
        Ratio(f"{size} items: eager PyTorch", results[EAGER].ms / ms, 8 if size == SIZES[0] else None),
        over_fastest("unquantised", False, 2),
        over_fastest("quantised", True, 1.3),
    ]


def _floor_table(paper: Weights, results: dict[int, dict[str, Result]]) -> Table:
    floor, rows = measure_floor(paper.network), []
    for size, of_size in results.items():
        ours = of_size[OURS]
        bounds = [1000 * seconds / ours.contender.threads for seconds in floor.seconds(size, DEFAULT_STEPS)]
        rows.append([size, *bounds, ours.ms, ours.ms / max(bounds)])
    caption = (
        f"The floor, for {floor.weights / 1e6:.1f} million weights a step, at a thread's measured "
        f"{floor.rate / 1e9:.0f} billion int8 multiply-adds and {floor.bandwidth / 1e9:.0f} GB a second:"
    )
    return Table(
        caption, ("Items", "Arithmetic, ms", "Weight traffic, ms", "DMSG, ms", "Times the floor"), rows
    )

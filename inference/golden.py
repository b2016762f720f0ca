"""The start-up check: a provider must reproduce what PyTorch made of the package's golden inputs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from catalog.errors import ModelError
from catalog.space import Floats, unit
from inference.request import DEFAULT_STEPS

if TYPE_CHECKING:
    from inference.model import Model

PROMPTS = (
    "camera kit for travel",
    "slow, sad songs for a rainy Sunday morning, mostly piano, and nothing " * 2,
)
# The least cosine with PyTorch, as a mean over a slate's slots. Another prompt's slate scores far lower.
AGREEMENT = {"int8": 0.95, "float": 0.998}


def agreement(got: Floats, wanted: Floats) -> float:
    """The mean cosine between matching vectors."""
    return float((unit(got) * unit(wanted)).sum(-1).mean())


def require(got: Floats, wanted: Floats, least: float, what: str) -> None:
    if not (found := agreement(got, wanted)) >= least:  # NaN fails too
        raise ModelError(
            f"{what} strays from PyTorch: cosine {found:.4f}, where {least} is the least allowed"
        )


def check_golden(model: "Model", golden: Mapping[str, Floats], slot_counts: Sequence[int]) -> None:
    """A, B, then A again: a captured graph that ignores new inputs answers B with A's output."""
    least, where = AGREEMENT[model.precision], f"on {model.provider} in {model.precision}"
    for slots in slot_counts:
        for case in (0, 1, 0):
            prompt = model.prepare(PROMPTS[case], DEFAULT_STEPS)
            require(prompt.cues.text, golden["text"][case], least, f"the text encoder {where}")
            latents = model.sample([prompt.job(golden["noise"][case, :slots], given=0)])[0]
            require(latents, golden[f"latents{slots}"][case], least, f"the sampler {where}")

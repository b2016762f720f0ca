"""The start-up check: a provider must reproduce what PyTorch made of the package's golden inputs."""

from dmsg.errors import ModelError
from dmsg_catalog.space import Floats, unit

# Fixed by the package formats, whose golden files hold the outputs for these but not the inputs.
GOLDEN_STEPS = 50
GOLDEN_SLOTS = (5, 10, 20, 32, 64, 100)  # of the paper's network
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

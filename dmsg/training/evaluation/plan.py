"""What an evaluation covers. It imports nothing heavy, so that the command's help can show the defaults."""

from dataclasses import dataclass
from typing import Literal

from dmsg.inference.package.manifest import ItemKind

Split = Literal["validation", "test"]

TRAINED = ("prompt2vec", "s2s")
SEARCHES = ("bm25", "dense", "hybrid", "ridge", "neighbours", "ease")
PROMPT_ONLY = (*TRAINED, "ridge")  # these cannot use a context
MAX_DEFAULT_SIZE = 10


@dataclass(frozen=True)
class Plan:
    split: Split = "validation"
    size: int | None = None  # default: the model's slate length, up to MAX_DEFAULT_SIZE
    judge: ItemKind | None = None  # default: from the data, so that two models compare
    judge_encoder: str | None = None  # default: the model's own int8 encoder
    max_prompts: int = 2_000
    baselines: tuple[str, ...] = ("popularity", *TRAINED, *SEARCHES)
    freshness: tuple[float, ...] = (0, 0.25, 0.5, 0.75, 1)
    orders: bool = False
    steps: tuple[int, ...] = ()

"""What a training run is asked to do. It imports nothing heavy, so that help can show the defaults."""

from dataclasses import dataclass
from typing import Literal

Preset = Literal["fast", "paper"]
MAX_LENGTH = 32


@dataclass(frozen=True)
class Recipe:
    preset: Preset = "fast"
    items: Literal["auto", "text", "cooccurrence"] = "auto"
    encoder: str = "sentence-transformers/all-MiniLM-L6-v2"
    steps: int | None = None  # None: as many as the amount of data calls for
    length: int | None = None  # the default slate size; None: one that holds most training slates
    seed: int = 0

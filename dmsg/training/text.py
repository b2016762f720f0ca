"""The frozen sentence-transformers encoder of prompts and item texts."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from torch import Tensor
from transformers.utils import logging as transformers_logging

from dmsg.errors import ModelError
from dmsg.inference.model import fixed_tokens
from dmsg.inference.package.manifest import Pooling
from dmsg.training.paper.network import CONTEXT_TOKENS
from dmsg_catalog.space import Floats

MAX_TOKENS = 128
REMEMBERED = 20_000  # texts whose token states are kept from one batch to the next


class SentenceEncoder:
    def __init__(self, name: str, device: torch.device | None = None) -> None:
        transformers_logging.disable_progress_bar()
        try:
            self.model: Any = SentenceTransformer(
                name,
                device=str(device or "cpu"),
                model_kwargs={"use_safetensors": True, "dtype": torch.float32},
            ).eval()
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot load the encoder {name!r}: {str(error).splitlines()[0]}") from error
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        self.model.default_prompt_name = None
        self.max_tokens = min(self.model.max_seq_length or MAX_TOKENS, MAX_TOKENS)
        self.model.max_seq_length = self.max_tokens
        parts = [type(module).__name__ for module in self.model]
        mode = getattr(self.model[1], "pooling_mode", None) if parts[1:2] == ["Pooling"] else None
        if mode not in ("mean", "cls") or parts[2:] not in ([], ["Normalize"]):
            raise ModelError(
                f"the encoder {name!r} is {' + '.join(parts)}: only mean or CLS pooling is supported"
            )
        self.pooling: Pooling = mode
        self._states: dict[str, Floats] = {}

    def vectors(self, texts: Sequence[str], *, progress: bool = False) -> Floats:
        """(texts, text_dim), of length 1."""
        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        found = self.model.encode(
            list(distinct), batch_size=64, normalize_embeddings=True, show_progress_bar=progress
        )
        return np.asarray(found[[distinct[text] for text in texts]], np.float32)

    def tokens(self, texts: Sequence[str]) -> Tensor:
        """(texts, CONTEXT_TOKENS, text_dim): what cross-attention reads."""
        if len(self._states) > REMEMBERED:
            self._states.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._states]:
            states = self.model.encode(new, output_value="token_embeddings", show_progress_bar=False)
            self._states.update(zip(new, (state.cpu().numpy().copy() for state in states), strict=True))
        return torch.from_numpy(
            np.array([fixed_tokens(self._states[text], CONTEXT_TOKENS) for text in texts])
        )

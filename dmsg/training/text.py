"""The frozen sentence-transformers encoder of prompts and item texts."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from huggingface_hub import try_to_load_from_cache
from sentence_transformers import SentenceTransformer
from torch import Tensor
from transformers.utils import logging as transformers_logging

from dmsg.errors import ModelError
from dmsg.inference.package.manifest import Pooling
from dmsg.inference.paper.denoiser import fixed_tokens
from dmsg.training.paper.network import CONTEXT_TOKENS
from dmsg_catalog.space import Floats

MAX_TOKENS = 128
REMEMBERED = 20_000  # texts whose token states are kept from one batch to the next
# The prefixes of prompts and of items, for families that were trained with them but may not say so.
SEARCH_INSTRUCTION = "Represent this sentence for searching relevant passages: "
PREFIXES = {
    r"(^|-)e5-": ("query: ", "passage: "),
    r"^nomic-embed-text": ("search_query: ", "search_document: "),
    r"^bge-.*-en|^mxbai-embed|^snowflake-arctic-embed": (SEARCH_INSTRUCTION, ""),
}


class SentenceEncoder:
    def __init__(
        self,
        name: str,
        device: torch.device | None = None,
        revision: str | None = None,
        prefixes: tuple[str, str] | None = None,
    ) -> None:
        """Without a revision and prefixes it takes the newest, and those that the encoder calls for."""
        transformers_logging.disable_progress_bar()
        try:
            self.model: Any = SentenceTransformer(
                name,
                device=str(device or "cpu"),
                revision=revision,
                model_kwargs={"use_safetensors": True, "dtype": torch.float32},
            ).eval()
        except (OSError, ValueError) as error:
            raise ModelError(f"cannot load the encoder {name!r}: {str(error).splitlines()[0]}") from error
        self.name = str(Path(name).resolve()) if Path(name).is_dir() else name
        self.revision = None if Path(name).is_dir() else revision or _fetched_revision(name)
        self.prefixes = prefixes or _prefixes(Path(name).name.lower(), self.model.prompts)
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

    def vectors(self, texts: Sequence[str], *, of_items: bool = False, progress: bool = False) -> Floats:
        """(texts, text_dim), of length 1."""
        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        found = self.model.encode(
            [self.prefixes[of_items] + text for text in distinct],
            batch_size=64,
            normalize_embeddings=True,
            show_progress_bar=progress,
        )
        return np.asarray(found[[distinct[text] for text in texts]], np.float32)

    def tokens(self, texts: Sequence[str]) -> Tensor:
        """(texts, CONTEXT_TOKENS, text_dim): what cross-attention reads."""
        if len(self._states) > REMEMBERED:
            self._states.clear()
        if new := [text for text in dict.fromkeys(texts) if text not in self._states]:
            states = self.model.encode(
                [self.prefixes[0] + text for text in new],
                output_value="token_embeddings",
                show_progress_bar=False,
            )
            self._states.update(zip(new, (state.cpu().numpy().copy() for state in states), strict=True))
        return torch.from_numpy(
            np.array([fixed_tokens(self._states[text], CONTEXT_TOKENS) for text in texts])
        )


def _prefixes(name: str, stated: Mapping[str, str | None]) -> tuple[str, str]:
    if prompt := stated.get("query"):
        return prompt, stated.get("document") or stated.get("passage") or ""
    return next((pair for family, pair in PREFIXES.items() if re.search(family, name)), ("", ""))


def _fetched_revision(name: str) -> str | None:
    """The hub's cache keeps a repository's files in a folder that is named for their commit."""
    path = try_to_load_from_cache(name if "/" in name else f"sentence-transformers/{name}", "config.json")
    return Path(path).parent.name if isinstance(path, str) else None

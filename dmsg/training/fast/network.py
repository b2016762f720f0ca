"""The denoiser's learned part: from a prompt and the finished slots to a logit for each candidate.

It reads keys and never ids, so it carries over to any catalog. Leading axes, written "...", are free.
Shapes: K candidates, D latent, E text vector, H hidden, F likeness features.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dmsg.inference.fast.proposal import SHARPNESS
from dmsg.inference.fast.sampler import FIXED_DIM, VIEWS
from dmsg_catalog.space import KeyLayout

HIDDEN, WORD_DIM, LIKENESS = 512, 64, 16
PROMPT_SCALE, SLOTS_SCALE = 10, 8  # unit vectors are stretched so that their numbers are near 1
DROPOUT = 0.3
LEAST_LENGTH = 1e-3  # fp16 holds it, and it keeps a sum of no latents at zero


def cosines(latent: Tensor, text: Tensor, latents: Tensor, texts: Tensor) -> list[Tensor]:
    """(..., items, K) for each view, between some items and the candidates."""
    width = latent.shape[-1]
    fixed = (torch.arange(width, device=latent.device) < FIXED_DIM) * max(1.0, width / FIXED_DIM)
    return [(fixed * latent) @ latents.mT, latent @ latents.mT, text @ texts.mT]


class Denoiser(nn.Module):
    def __init__(self, latent_dim: int, text_dim: int, *, by_text: bool) -> None:
        """`by_text`: the prompt may ask for any direction among item texts, and not only for its own."""
        super().__init__()
        self.latent_dim, self.text_dim = latent_dim, text_dim
        self.layout = KeyLayout.of(latent_dim, text_dim)
        self.prompt, self.words = nn.Linear(text_dim, HIDDEN), nn.Linear(WORD_DIM, HIDDEN, bias=False)
        self.slots, self.middle = nn.Linear(latent_dim, HIDDEN), nn.Linear(HIDDEN, HIDDEN)
        self.leave = nn.Linear(HIDDEN, latent_dim + LIKENESS)
        self.search = nn.Linear(HIDDEN, 1)
        self.text = nn.Linear(HIDDEN, text_dim) if by_text else None
        self.bends = nn.Parameter(3 * torch.randn(LIKENESS, VIEWS).abs())
        self.thresholds = nn.Parameter(-torch.rand(LIKENESS, 1) * self.bends.detach().sum(1, keepdim=True))
        self.dropout = nn.Dropout(DROPOUT)
        for layer in filter(None, (self.leave, self.search, self.text)):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)
        nn.init.constant_(self.search.bias, 1 if by_text else 0.3)  # it starts as plain embedding search

    def read(self, prompt: Tensor, words: Tensor) -> Tensor:
        """The prompt's state (..., H), which no slot changes."""
        state: Tensor = self.prompt(PROMPT_SCALE * prompt) + self.words(words)
        return state

    def text_query(self, state: Tensor, prompt: Tensor) -> Tensor:
        """(..., E), in logits."""
        hidden = self.dropout(functional.gelu(state))
        query: Tensor = SHARPNESS * self.search(hidden) * prompt
        return query if self.text is None else query + self.text(hidden)

    def expect(self, state: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
        """A query (..., D) in logits, and gates (..., F), given the sum of the finished slots' latents."""
        length = torch.linalg.vector_norm(total, dim=-1, keepdim=True) / SLOTS_SCALE + LEAST_LENGTH
        hidden = self.dropout(functional.gelu(state + self.slots(total / length)))  # (..., H)
        hidden = hidden + self.dropout(functional.gelu(self.middle(hidden)))
        query, gates = self.leave(hidden).split([self.latent_dim, LIKENESS], -1)
        return query, gates

    def likeness(self, gates: Tensor, nearest: Tensor) -> Tensor:
        """Logits (..., 1, K) from gates (..., 1, F) and each candidate's greatest cosines (..., VIEWS, K).

        A query cannot say "not a second cake mix" without turning from all that resembles cake. This can.
        """
        return gates @ (self.bends @ nearest + self.thresholds).relu()

    def forward(self, prompt: Tensor, words: Tensor, total: Tensor) -> tuple[Tensor, Tensor]:
        """The state, and the query (..., key width) that finds the shortlist."""
        state = self.read(prompt, words)
        parts = self.expect(state, total)[0], self.text_query(state, prompt)
        return state, functional.pad(torch.cat(parts, -1) / SHARPNESS, (0, 1), value=1)

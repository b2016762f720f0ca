"""The velocity network v(x_t, t, c): a diffusion transformer over a slate's slots.

Shapes: B slates, S slots, D latent, W width, L layers, E text vector, T prompt tokens, C context width.
Slots carry no position, so one network serves any slate size. `shift` and `memories` hold all that does
not depend on x_t, which lets an export run it once, ahead of the sampling loop.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from dmsg.inference.runtime.schedule import TRAIN_STEPS

GROUPS = 20  # of group norm
TIME_FEATURES = 64
PROMPT_DROPOUT = 0.3
PROMPT_SCALE = 10  # a unit vector is stretched so that its numbers are near 1
CONTEXT_WIDTH, CONTEXT_HEADS, CONTEXT_DROPOUT = 128, 8, 0.1
CONTEXT_TOKENS = 32  # the context encoder reads this many tokens; the pooled vector covers the whole prompt


@dataclass(frozen=True)
class Architecture:
    width: int
    layers: int
    heads: int
    hidden: int  # of each feed-forward
    prompt_hidden: int
    residual_blocks: bool  # a residual block before each transformer, group norms, gated feed-forwards
    context_layers: int  # 0: the pooled prompt alone, and no cross-attention


PAPER = Architecture(320, 3, 10, 1280, 320, residual_blocks=True, context_layers=3)  # section 6.1


class GroupNorm(nn.Module):
    """Within each slot, so that padding never reaches a real item's statistics."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, h: Tensor) -> Tensor:
        grouped = h.unflatten(-1, (GROUPS, -1))  # (B, S, GROUPS, W / GROUPS)
        return functional.layer_norm(grouped, grouped.shape[-1:]).flatten(-2) * self.weight + self.bias


class Attend(nn.Module):
    """Multi-head attention, without projections. A module, so that an export can swap in a fused operator."""

    def __init__(self, heads: int) -> None:
        super().__init__()
        self.heads = heads

    def split(self, h: Tensor) -> Tensor:
        return torch.unflatten(h, -1, (self.heads, -1)).transpose(1, 2)  # (B, heads, S, W / heads)

    def forward(self, query: Tensor, key: Tensor, value: Tensor, real: Tensor | None = None) -> Tensor:
        q, k, v = map(self.split, (query, key, value))
        scores = q @ k.transpose(2, 3) / math.sqrt(q.shape[-1])  # (B, heads, S, keys)
        if real is not None:
            scores = scores.masked_fill(~real[:, None, None], -math.inf)
        return torch.flatten((scores.softmax(-1) @ v).transpose(1, 2), 2)  # (B, S, W)


class SelfAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm, self.attend = nn.LayerNorm(width), Attend(heads)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, h: Tensor, real: Tensor | None) -> Tensor:
        query, key, value = self.qkv(self.norm(h)).chunk(3, -1)  # (B, S, W) each
        return h.add(self.out(self.attend(query, key, value, real)))


class CrossAttention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.norm, self.attend = nn.LayerNorm(width), Attend(heads)
        self.query, self.out = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, h: Tensor, key: Tensor, value: Tensor) -> Tensor:
        return h.add(self.out(self.attend(self.query(self.norm(h)), key, value)))


class FeedForward(nn.Module):
    def __init__(self, width: int, hidden: int, gated: bool) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.gate = nn.Linear(width, hidden) if gated else None

    def forward(self, h: Tensor) -> Tensor:
        normed = self.norm(h)
        up = self.up(normed)  # (B, S, hidden)
        return h.add(self.down(up.relu() if self.gate is None else up * functional.silu(self.gate(normed))))


def norm_swish_dense(width: int, out: int) -> nn.Sequential:
    return nn.Sequential(GroupNorm(width), nn.SiLU(), nn.Linear(width, out))


class Layer(nn.Module):
    """A transformer block. In the paper's form, a residual block precedes it and dense layers enclose it."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        width = shape.width
        self.enclosed = shape.residual_blocks
        if self.enclosed:
            self.first, self.second = norm_swish_dense(width, width), norm_swish_dense(width, width)
            self.enter = nn.Sequential(GroupNorm(width), nn.Linear(width, width))
            self.leave = nn.Linear(width, width)
        self.attention = SelfAttention(width, shape.heads)
        self.cross = CrossAttention(width, shape.heads) if shape.context_layers else None
        self.feed = FeedForward(width, shape.hidden, gated=shape.residual_blocks)

    def forward(self, h: Tensor, shift: Tensor, memory: list[Tensor], real: Tensor | None) -> Tensor:
        h = h + (self.second(self.first(h) + shift) if self.enclosed else shift)  # (B, S, W)
        inner = self.attention(self.enter(h) if self.enclosed else h, real)
        inner = self.feed(inner if self.cross is None else self.cross(inner, *memory))
        return h.add(self.leave(inner)) if self.enclosed else inner


class ContextEncoder(nn.Module):
    """The paper's tau: prompt tokens to each layer's cross-attention keys and values."""

    def __init__(self, shape: Architecture, text_dim: int) -> None:
        super().__init__()
        self.enter = nn.Linear(text_dim, CONTEXT_WIDTH)
        self.positions = nn.Parameter(0.02 * torch.randn(CONTEXT_TOKENS, CONTEXT_WIDTH))
        self.dropout = nn.Dropout(CONTEXT_DROPOUT)
        self.attention = nn.ModuleList(
            SelfAttention(CONTEXT_WIDTH, CONTEXT_HEADS) for _ in range(shape.context_layers)
        )
        self.feed = nn.ModuleList(
            FeedForward(CONTEXT_WIDTH, 4 * CONTEXT_WIDTH, gated=False) for _ in range(shape.context_layers)
        )
        self.norm = nn.LayerNorm(CONTEXT_WIDTH)
        self.memories = nn.ModuleList(nn.Linear(CONTEXT_WIDTH, shape.width) for _ in range(2 * shape.layers))

    def forward(self, tokens: Tensor) -> list[Tensor]:
        h = self.enter(tokens) + self.positions  # (B, T, C); past the prompt's end a token is zero
        for attention, feed in zip(self.attention, self.feed, strict=True):
            h = h + self.dropout(feed(attention(h, None)) - h)
        context = self.norm(h)
        return [memory(context) for memory in self.memories]  # 2L of (B, T, W)


class Network(nn.Module):
    def __init__(self, shape: Architecture, latent_dim: int, text_dim: int) -> None:
        super().__init__()
        self.shape, self.latent_dim, self.text_dim = shape, latent_dim, text_dim
        self.rates = nn.Buffer(torch.logspace(0, 2, TIME_FEATURES // 2) / TRAIN_STEPS)
        self.time = nn.Sequential(
            nn.Linear(TIME_FEATURES, shape.width), nn.SiLU(), nn.Linear(shape.width, shape.prompt_hidden)
        )
        self.prompt = nn.Sequential(nn.Dropout(PROMPT_DROPOUT), nn.Linear(text_dim, shape.prompt_hidden))
        self.shifts = nn.Linear(shape.prompt_hidden, shape.layers * shape.width)
        self.given = nn.Parameter(0.5 * torch.randn(shape.width))
        self.context = ContextEncoder(shape, text_dim) if shape.context_layers else None
        self.enter = nn.Linear(latent_dim, shape.width)
        self.layers = nn.ModuleList(Layer(shape) for _ in range(shape.layers))
        self.leave = (
            norm_swish_dense(shape.width, latent_dim)
            if shape.residual_blocks
            else nn.Sequential(nn.LayerNorm(shape.width), nn.Linear(shape.width, latent_dim))
        )

    def shift(self, times: Tensor, prompt: Tensor) -> Tensor:
        """What time and prompt add in each layer, (B, L x W). Either may be a single row."""
        angles = times[:, None] * self.rates  # (B, TIME_FEATURES / 2)
        time = self.time(torch.cat([angles.sin(), angles.cos()], -1))  # (B, prompt_hidden)
        shifts: Tensor = self.shifts(functional.silu(time + self.prompt(PROMPT_SCALE * prompt)))
        return shifts

    def memories(self, tokens: Tensor | None) -> list[Tensor]:
        """Each layer's cross-attention keys and values."""
        return [] if self.context is None else self.context(tokens)

    def denoise(
        self, x: Tensor, given: Tensor, shifts: Tensor, memories: list[Tensor], real: Tensor | None = None
    ) -> Tensor:
        """v (B, S, D). `given` (B, S, 1) is 1 where a slot holds a given item; `real` masks padding."""
        h = self.enter(x) + given * self.given  # (B, S, W)
        for i, shift in enumerate(shifts[:, None].chunk(len(self.layers), -1)):  # (B, 1, W)
            h = self.layers[i](h, shift, memories[2 * i : 2 * i + 2], real)
        velocity: Tensor = self.leave(h)
        return velocity

    def forward(
        self,
        x: Tensor,
        times: Tensor,
        prompt: Tensor,
        tokens: Tensor | None,
        given: Tensor,
        real: Tensor | None,
    ) -> Tensor:
        return self.denoise(x, given, self.shift(times, prompt), self.memories(tokens), real)

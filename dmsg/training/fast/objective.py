"""What the denoiser is taught. Some slots are clean; a blank one may be any of the missing items.

Between those two noise levels the likelihood is known in closed form, so nothing is left to learn there.
Shapes: B slates, S slots, N items in the softmax, K shortlisted.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from dmsg.inference.fast.proposal import CANDIDATES
from dmsg.inference.package.manifest import ItemKind
from dmsg.training.corpus import Corpus
from dmsg.training.fast.network import Denoiser, cosines
from dmsg.training.fast.tables import ItemTable, WordTable

BATCH, SLOTS = 256, 24
MOST_SCORED = 3_500  # items in a step's softmax; a larger catalog is sampled
WITH_GIVEN = 0.5  # the share of slates with clean slots, among those with a prompt
MOST_GIVEN = 12
WITHOUT_PROMPT = 0.1  # the share of those that lose their prompt
LIKENESS_SLATES = 64  # of a batch, that also train the likeness term
LIKENED_SLOTS = 6  # missing items that the soft target is likened to
IMPOSSIBLE = -1e4  # the logit of an item that a clean slot holds
HALF_WEIGHT = 8  # a slate with so many missing items weighs half as much as the longest can


@dataclass(frozen=True)
class Lesson:
    soft: float  # the share of the target that goes to items like the missing ones, and not to those alone
    temperature: float  # of that likeness
    dropout: float  # on the prompt vector
    made_up: float  # the share of prompts that an item's text replaces
    epochs: int


LESSONS: dict[ItemKind, Lesson] = {
    "text": Lesson(soft=1, temperature=0.12, dropout=0.4, made_up=0.3, epochs=25),
    # Here the same items recur from slate to slate, and their names say little.
    "cooccurrence": Lesson(soft=0.1, temperature=0.08, dropout=0.2, made_up=0, epochs=30),
}


class Learner(nn.Module):
    """All that is trained."""

    def __init__(self, network: Denoiser, items: ItemTable, words: WordTable) -> None:
        super().__init__()
        self.network, self.items, self.words = network, items, words

    def forward(self, corpus: Corpus, lesson: Lesson) -> Tensor:
        """The loss on a random batch."""
        device, network = self.items.bias.device, self.network
        batch = corpus.draw(BATCH, min(SLOTS, corpus.longest), lesson.made_up)
        prompts, real = batch.prompts.to(device), batch.real.to(device)
        given, prompted = _conditions(real, prompts.any(1))
        missing = real & ~given  # (B, S)
        rows, scored, bias = self._scored(batch.rows.to(device), len(corpus))
        latents, texts, biases = self.items(scored)

        prompts = prompts * prompted
        words = self.words(batch.slates.to(device)) * prompted
        state = network.read(functional.dropout(prompts, lesson.dropout), words)
        query, gates = network.expect(state, (latents[rows] * given[..., None]).sum(1))
        logits = torch.addmm(biases + bias, query, latents.T)  # (B, N)
        if prompted.any():
            logits = torch.addmm(logits, network.text_query(state, prompts), texts.T)
        held = torch.zeros_like(logits).scatter_add_(1, rows, given.float()) > 0
        logits = logits.masked_fill(held, IMPOSSIBLE)

        counts = missing.sum(1, keepdim=True)
        target = torch.zeros_like(logits).scatter_add_(1, rows, (1 - lesson.soft) * missing / counts)
        target += lesson.soft * _alike(
            self.items.fixed[scored], rows, missing, held, lesson.temperature, bias
        )
        weights = 2 * counts / (counts + HALF_WEIGHT)
        loss = functional.cross_entropy(logits, weights * target)

        some = given.any(1).nonzero()[:LIKENESS_SLATES, 0]
        if not len(some):
            return loss
        first, places = logits[some].detach().topk(min(CANDIDATES, logits.shape[1]))  # (B, K)
        frozen, clean = latents.detach(), rows[some, :MOST_GIVEN]
        views = cosines(frozen[clean], texts[clean], frozen[places], texts[places])
        nearest = [(view * given[some, :MOST_GIVEN, None]).amax(1).relu() for view in views]
        second = first + network.likeness(gates[some, None], torch.stack(nearest, 1))[:, 0]
        return loss + functional.cross_entropy(second, target[some].gather(1, places)) / 2

    def _scored(self, rows: Tensor, slates: int) -> tuple[Tensor, Tensor, Tensor]:
        """The batch's rows as places among the scored items; those; and what makes up for their sampling."""
        items = len(self.items.bias)
        if items <= MOST_SCORED:
            return rows, torch.arange(items, device=rows.device), torch.zeros(items, device=rows.device)
        others = torch.randint(items, (MOST_SCORED // 2,), device=rows.device)
        scored, places = torch.cat([rows.flatten(), others]).unique(return_inverse=True)
        draws = len(others) / items + self.items.counts.to(rows.device)[scored] * BATCH / slates
        return places[: rows.numel()].view_as(rows), scored, -torch.log(-torch.expm1(-draws))


def _conditions(real: Tensor, has_prompt: Tensor) -> tuple[Tensor, Tensor]:
    """Which slots are clean (B, S), and which slates keep their prompt (B, 1)."""
    dice = torch.rand(3, len(real), device=real.device)
    most = (real.sum(1) - 1).clamp(max=MOST_GIVEN)
    counts = (dice[0] * most).ceil() * ((dice[1] < WITH_GIVEN) | ~has_prompt)
    given = torch.arange(real.shape[1], device=real.device) < counts[:, None]
    return given, (has_prompt & ((counts == 0) | (dice[2] > WITHOUT_PROMPT)))[:, None]


def _alike(
    latents: Tensor, rows: Tensor, missing: Tensor, held: Tensor, temperature: float, bias: Tensor
) -> Tensor:
    """(B, N): a softmax over each item's likeness to the missing ones, to the nearest and on the whole."""
    chosen = torch.multinomial(missing.float(), LIKENED_SLOTS, replacement=True)
    nearest = torch.full(held.shape, -1.0, device=held.device)
    for slot in rows.gather(1, chosen).unbind(1):
        torch.maximum(nearest, latents[slot] @ latents.T, out=nearest)
    mean = (latents[rows] * missing[..., None]).sum(1) / missing.sum(1, keepdim=True)
    return ((nearest + mean @ latents.T) / (2 * temperature) + bias).masked_fill(held, IMPOSSIBLE).softmax(1)

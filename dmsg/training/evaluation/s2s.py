"""The paper's S2S: an encoder-decoder transformer that reads a prompt and writes a slate, item by item."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from dmsg.training.evaluation.fitting import fit
from dmsg.training.evaluation.task import Task
from dmsg_catalog.space import Rows

WIDTH = 128
MAX_ITEMS = 20_000  # the most popular: the softmax over them is most of the work
MAX_WORDS = 20_000
PROMPT_WORDS = 8
STEPS = 600
BATCH = 64
PAD = -1


class S2S(nn.Module):
    def __init__(self, text_dim: int, words: int, item_vectors: Tensor, size: int) -> None:
        super().__init__()
        self.sentence = nn.Linear(text_dim, WIDTH)
        self.words = nn.Embedding(words + 1, WIDTH)  # the last is learned for padding
        self.word_places = nn.Parameter(torch.zeros(PROMPT_WORDS, WIDTH))
        self.slots = nn.Parameter(torch.randn(size, WIDTH) / 4)
        # Starting from pretrained vectors, on both sides, makes up for a short training.
        self.items = nn.Parameter(nn.functional.pad(item_vectors, (0, WIDTH - item_vectors.shape[1])))
        self.bias = nn.Parameter(torch.zeros(len(item_vectors)))
        self.transformer = nn.Transformer(WIDTH, 4, 1, 2, 2 * WIDTH, batch_first=True)
        nn.init.normal_(self.words.weight, std=0.02)

    def forward(self, sentences: Tensor, words: Tensor, before: Tensor) -> Tensor:
        """(B, text dim), (B, PROMPT_WORDS) and the (B, n) items so far give states (B, n + 1, WIDTH)."""
        tokens = [self.sentence(sentences * WIDTH**0.5)[:, None], self.words.weight[words] + self.word_places]
        slots = before.shape[1] + 1
        states: Tensor = self.transformer(
            torch.cat(tokens, 1),
            nn.functional.pad(self.items[before], (0, 0, 1, 0)) + self.slots[:slots],
            tgt_mask=nn.Transformer.generate_square_subsequent_mask(slots),
        )
        return states

    def logits(self, states: Tensor) -> Tensor:
        return nn.functional.linear(states, self.items, self.bias)

    @torch.no_grad()
    def decode(self, sentences: Tensor, words: Tensor) -> Tensor:
        """Greedy, with the items already taken masked."""
        slates = torch.empty((len(words), 0), dtype=torch.int64)
        for _ in self.slots:
            logits = self.logits(self(sentences, words, slates)[:, -1]).scatter(1, slates, -torch.inf)
            slates = torch.cat([slates, logits.argmax(1, keepdim=True)], 1)
        return slates


def train_and_decode(task: Task) -> Rows:
    vocabulary = np.argsort(-task.popularity, kind="stable")[:MAX_ITEMS]
    token_of = {row: token for token, row in enumerate(vocabulary.tolist())}
    targets = _padded([[token_of[r] for r in e.rows if r in token_of] for e in task.dataset.train], task.size)

    prompts = [re.findall(r"\w+", e.prompt.casefold()) for e in (*task.dataset.train, *task.held_out)]
    counts = Counter(word for prompt in prompts[: len(targets)] for word in prompt)
    word_of = {word: token for token, (word, _) in enumerate(counts.most_common(MAX_WORDS))}
    words = _padded([[word_of[w] for w in prompt if w in word_of] for prompt in prompts], PROMPT_WORDS)
    sentences = torch.from_numpy(task.train_vectors)

    def loss(slates: Tensor) -> Tensor:
        wanted = targets[slates]
        states = network(sentences[slates], words[slates], wanted[:, :-1])[wanted != PAD]
        total = nn.functional.cross_entropy(network.logits(states), wanted[wanted != PAD], reduction="sum")
        return total / max(1, len(states))

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = S2S(sentences.shape[1], len(word_of), torch.from_numpy(task.judge[vocabulary]), task.size)
        fit(network, loss, len(targets), steps=STEPS, batch=BATCH)
    asked, asked_words = torch.from_numpy(task.prompt_vectors), words[len(targets) :]
    batches = zip(torch.split(asked, BATCH), torch.split(asked_words, BATCH), strict=True)
    tokens: Rows = torch.cat([network.decode(*batch) for batch in batches]).numpy()
    return vocabulary[tokens]


def _padded(sequences: Sequence[list[int]], length: int) -> Tensor:
    return torch.tensor([(tokens + [PAD] * length)[:length] for tokens in sequences])

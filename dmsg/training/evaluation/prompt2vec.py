"""The paper's Prompt2Vec: two dense layers map a sentence vector into item space, where search takes over."""

import torch
from torch import Tensor, nn

from dmsg.training.evaluation.fitting import fit
from dmsg.training.evaluation.ranking import rank
from dmsg.training.evaluation.task import Task
from dmsg_catalog.space import Rows

HIDDEN = 4096  # as in the paper
STEPS = 800
BATCH = 128


class Prompt2Vec(nn.Module):
    def __init__(self, text_dim: int, item_dim: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Dropout(0.2), nn.Linear(text_dim, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, item_dim)
        )

    def forward(self, texts: Tensor) -> Tensor:
        return nn.functional.normalize(self.layers(texts), dim=-1)


def train_and_rank(task: Task) -> Rows:
    prompts, centroids, texts, judge = map(
        torch.from_numpy, (task.train_vectors, task.centroids, task.item_vectors, task.judge)
    )

    def loss(slates: Tensor) -> Tensor:
        # The product with a slate's centre is the mean cosine with its items.
        inputs, targets = prompts[slates], centroids[slates]
        if network.training:  # the paper trains on items' own text
            rows = torch.randint(len(texts), (len(slates),))
            inputs, targets = torch.cat([inputs, texts[rows]]), torch.cat([targets, judge[rows]])
        return -torch.einsum("bd,bd->b", network(inputs), targets).mean()

    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = Prompt2Vec(texts.shape[1], judge.shape[1])
        fit(network, loss, len(prompts), steps=STEPS, batch=BATCH)
    with torch.no_grad():
        asked = torch.from_numpy(task.prompt_vectors)
        return rank(task, lambda block: network(asked[block]).numpy() @ task.judge.T)

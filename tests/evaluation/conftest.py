import numpy as np
import pytest

from dmsg.training.data.directory import Dataset, Example
from dmsg.training.evaluation.task import make_tasks
from dmsg_catalog.reading import items_from_records
from dmsg_catalog.space import unit

TOPICS, PER_TOPIC, SIZE = 6, 20, 4


@pytest.fixture(scope="session")
def tasks():
    """Items of topic t are rows 20t to 20t + 19. Slates use the first six; a prompt names its topic."""
    rng = np.random.default_rng(0)
    centres = np.eye(TOPICS, 32, dtype=np.float32)

    def near(topics):
        return unit(centres[topics] + rng.normal(0, 0.06, (len(topics), 32)).astype(np.float32))

    def examples(numbers):
        return [
            Example(
                f"topic{n % TOPICS} wish{n}",
                tuple((n % TOPICS * PER_TOPIC + rng.permutation(6)[:SIZE]).tolist()),
            )
            for n in numbers
        ]

    rows = np.arange(TOPICS * PER_TOPIC)
    items, _ = items_from_records([{"id": f"i{r}", "title": f"topic{r // PER_TOPIC} thing{r}"} for r in rows])
    dataset = Dataset(items, examples(range(120)), examples(range(120, 240)), [])
    return make_tasks(
        dataset,
        near(rows // PER_TOPIC),
        lambda prompts: near([int(prompt[5]) for prompt in prompts]),
        split="validation",
        size=SIZE,
        judge="text",
        max_prompts=1000,
    )


@pytest.fixture(scope="session")
def task(tasks):
    return tasks[0]

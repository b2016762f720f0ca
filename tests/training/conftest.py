import csv
import json
import random
import subprocess
import sys
from collections import defaultdict

import pytest
import torch
from threadpoolctl import threadpool_limits

from dmsg.starter import SAMPLE_CATALOG


def dmsg(*args):
    """Run the real command, which must succeed."""
    done = subprocess.run([sys.executable, "-m", "dmsg", *map(str, args)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """Weights repeat only at one thread count, and earlier tests change this process's."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch, threadpool_limits(1):
        for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
            patch.setenv(name, "1")
        yield


@pytest.fixture(scope="session")
def run_dmsg():
    return dmsg


@pytest.fixture(scope="session")
def products():
    with SAMPLE_CATALOG.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))[::4]


@pytest.fixture(scope="session")
def tiny_data(tmp_path_factory, products):
    """Slates from one category each. The last product is in none."""
    folder, rng, by_category = tmp_path_factory.mktemp("data"), random.Random(0), defaultdict(list)
    with (folder / "items.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(products[0]))
        writer.writeheader()
        writer.writerows(products)
    for product in products[:-1]:
        by_category[product["category"]].append(product["id"])
    for split, count in (("train", 200), ("validation", 6)):
        drawn = rng.choices(list(by_category.items()), k=count)
        lines = [
            json.dumps({"prompt": name, "items": rng.sample(ids, min(4, len(ids)))}) for name, ids in drawn
        ]
        (folder / f"{split}.jsonl").write_text("\n".join(lines))
    return folder


@pytest.fixture(scope="session")
def tiny_encoder(tmp_path_factory, products):
    """A one-layer BERT with random weights: another width, vocabulary and length than the default's."""
    from sentence_transformers import SentenceTransformer
    from tokenizers.implementations import BertWordPieceTokenizer
    from transformers import BertConfig, BertModel, BertTokenizer

    raw, folder = tmp_path_factory.mktemp("bert"), tmp_path_factory.mktemp("encoder")
    words = BertWordPieceTokenizer()
    words.train_from_iterator(
        [f"{p['title']} {p['category']}" for p in products], 1500, 1, show_progress=False
    )
    BertTokenizer(words.get_vocab(), model_max_length=48).save_pretrained(raw)
    torch.manual_seed(0)
    sizes = {"hidden_size": 96, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 96}
    BertModel(
        BertConfig(vocab_size=words.get_vocab_size(), max_position_embeddings=48, **sizes)
    ).save_pretrained(raw)
    SentenceTransformer(str(raw)).save(str(folder), create_model_card=False)
    return str(folder)


@pytest.fixture(scope="session")
def recipe(tiny_encoder):
    from dmsg.training.recipe import Recipe

    return Recipe(encoder=tiny_encoder, steps=100, items="cooccurrence")


@pytest.fixture(scope="session")
def trained(tmp_path_factory, tiny_data, recipe):
    from dmsg.training.train import train

    folder = tmp_path_factory.mktemp("run")
    train(tiny_data, folder, recipe)
    return folder

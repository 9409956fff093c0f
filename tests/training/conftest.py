import pytest
import tokenizers
import torch

import crawlmill
from tests.data.pools import add
from tests.labelling.support import hobby_pages


@pytest.fixture(autouse=True)
def exact(monkeypatch):
    torch.set_num_threads(1)
    monkeypatch.setenv("CRAWLMILL_FLOAT32", "1")


@pytest.fixture(scope="session")
def tokenizer(tmp_path_factory):
    """Small, so that a tiny model is quick."""
    small = tokenizers.ByteLevelBPETokenizer()
    texts = [row["text"] for row in hobby_pages(1, 200)]
    small.train_from_iterator(texts, 500, special_tokens=["<|endoftext|>"], show_progress=False)
    small.save(str(path := tmp_path_factory.mktemp("tokenizer") / "tokenizer.json"))
    return path


@pytest.fixture(scope="session")
def store(tmp_path_factory, tokenizer):
    folder = add(tmp_path_factory.mktemp("store"), hobby_pages(1, 900))
    crawlmill.mix(folder, tokens="8k", format="npy", tokenizer=tokenizer, shard_tokens=2500)
    return folder

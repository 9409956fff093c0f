"""Pretrained vectors, through which a word that training saw rarely or never shares its kin's weight."""

from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from crawlmill.jobs.distill.fit import Design, token_keys
from crawlmill.models.fetch import MINILM, fetch
from crawlmill.text.features import Keys
from crawlmill.text.vectors import Floats


class WordVectors(NamedTuple):
    keys: Keys
    vectors: Floats

    def by_feature(self, data: Design) -> Floats:
        """Zero for a feature that is no known word. The training texts' sums have a variance of 1."""
        table = np.zeros((len(data.rarity), self.vectors.shape[1]), np.float32)
        _, features, words = np.intersect1d(data.vocabulary.keys, self.keys, return_indices=True)
        table[features] = data.rarity[features, None] * self.vectors[words]
        table /= np.sqrt((data.vectors @ table).var(axis=0).sum())
        return table


def load_word_vectors() -> WordVectors:
    pieces = fetch(f"{MINILM}/vocab.txt").read_text(encoding="utf-8").split("\n")
    vectors = load_file(fetch(f"{MINILM}/model.safetensors"))["embeddings.word_embeddings.weight"]
    whole = [
        row for row, piece in enumerate(pieces) if piece.isascii() and piece.isalpha() and len(piece) > 2
    ]
    return WordVectors(
        token_keys([pieces[row] for row in whole]), vectors[whole] - vectors[whole].mean(axis=0)
    )

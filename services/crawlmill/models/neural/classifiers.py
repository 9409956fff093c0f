"""Transformer classifiers: our own with a head for each taxonomy, published ones, and embeddings."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from transformers import AutoModel, AutoModelForSequenceClassification

from crawlmill.core.errors import UsageError
from crawlmill.models.card import Card
from crawlmill.models.classifier import softmax
from crawlmill.models.neural.encoding import Reader, Runner, mean_of
from crawlmill.models.neural.pretrained import load_pretrained, load_tokenizer
from crawlmill.models.taxonomies import TAXONOMIES
from crawlmill.text.vectors import Floats

HEADS_FILE = "heads.safetensors"


class Network(torch.nn.Module):
    """An encoder, and the logits of all heads side by side."""

    def __init__(self, encoder: Any, heads: Mapping[str, Sequence[str]]) -> None:
        super().__init__()
        self.encoder, self.sizes = encoder, [len(labels) for labels in heads.values()]
        self.heads = torch.nn.Linear(encoder.config.hidden_size, sum(self.sizes))
        if getattr(encoder, "pooler", None):
            encoder.pooler = None

    def forward(self, ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        meaning = mean_of(self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state, mask)
        return torch.nn.functional.linear(meaning, self.heads.weight.float(), self.heads.bias.float())


def by_head(logits: Floats, heads: Mapping[str, Sequence[str]]) -> dict[str, Floats]:
    ends = np.cumsum([len(labels) for labels in heads.values()])
    return dict(zip(heads, map(softmax, np.hsplit(logits, ends[:-1])), strict=True))


class Distilled:
    def __init__(self, folder: Path, card: Card, remote_code: bool) -> None:
        self.heads = card.heads
        network = Network(load_pretrained(AutoModel, folder, remote_code), card.heads)
        try:
            network.heads.load_state_dict(load_file(folder / HEADS_FILE))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise UsageError(folder / HEADS_FILE, str(error), "Get the folder again.") from error
        reader = Reader(load_tokenizer(folder), network.encoder.config, card.max_tokens, reads_url=True)
        self._run = Runner(network, network, reader, sum(network.sizes))

    def predict(self, texts: pa.Array, urls: pa.Array) -> dict[str, Floats]:
        return by_head(self._run(texts, urls), self.heads)


class Published:
    """Any model for sequence classification. One with a single output gives that number as it is."""

    def __init__(self, folder: Path, reference: str, head: str, remote_code: bool) -> None:
        model = load_pretrained(AutoModelForSequenceClassification, folder, remote_code)
        labels = tuple(str(model.config.id2label[number]) for number in range(model.config.num_labels))
        taxonomy = next((name for name, names in TAXONOMIES.items() if names == labels), None)
        self.heads = {taxonomy or head: labels}
        self._has_many_answers = model.config.problem_type == "multi_label_classification"
        # Of published models, WebOrganizer's are the ones known to expect the URL before the text.
        reads_url = bool(taxonomy) and "nourl" not in reference.rstrip("/").rpartition("/")[2].lower()
        reader = Reader(load_tokenizer(folder), model.config, None, reads_url)
        self._run = Runner(
            model, lambda ids, mask: model(input_ids=ids, attention_mask=mask).logits, reader, len(labels)
        )

    def predict(self, texts: pa.Array, urls: pa.Array) -> dict[str, Floats]:
        logits = self._run(texts, urls)
        if self._has_many_answers:
            return dict.fromkeys(self.heads, torch.from_numpy(logits).sigmoid().numpy())
        return by_head(logits, self.heads) if logits.shape[1] > 1 else dict.fromkeys(self.heads, logits)


class Embedder:
    """Vectors of unit length: the first token's, unless sentence-transformers' files ask for the mean."""

    def __init__(self, folder: Path, remote_code: bool) -> None:
        model = load_pretrained(AutoModel, folder, remote_code)
        is_mean = _note(folder / "1_Pooling/config.json").get("pooling_mode_mean_tokens")
        max_tokens = _note(folder / "sentence_bert_config.json").get("max_seq_length")

        def forward(ids: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
            states = model(input_ids=ids, attention_mask=mask).last_hidden_state
            return torch.nn.functional.normalize(mean_of(states, mask) if is_mean else states[:, 0].float())

        reader = Reader(load_tokenizer(folder), model.config, max_tokens, reads_url=False)
        self._run = Runner(model, forward, reader, model.config.hidden_size)

    def __call__(self, texts: pa.Array) -> Floats:
        return self._run(texts, texts)


def _note(path: Path) -> dict[str, Any]:
    return dict(orjson.loads(path.read_bytes())) if path.is_file() else {}

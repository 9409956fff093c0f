"""Likelihoods and greedy text from any causal model of transformers."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from crawlmill.models.neural.device import choose_device
from crawlmill.models.neural.pretrained import load_pretrained, load_tokenizer

Ids = list[int]
Request = tuple[Ids, Ids]
"""A context, and the continuation to score."""

LONGEST_CONTEXT = 2048  # DCLM's
_BATCH_TOKENS = {"cpu": 1024, "cuda": 32_768}
_CPU_BYTES = 6 << 30
_BATCH_LOGITS = {"cpu": 1 << 24, "cuda": 1 << 29}


@dataclass(frozen=True)
class Likelihood:
    total: float  # of the continuation's log-probabilities
    tokens: int
    is_greedy: bool


@dataclass(frozen=True)
class _Item:
    """Requests that begin alike."""

    place: int
    requests: list[Request]
    inputs: list[tuple[int, ...]]  # the different ones. Answers of one token all have the same.
    shared: int  # tokens at their start, of which none predicts a scored one

    @property
    def longest(self) -> int:
        return max(map(len, self.inputs))

    @property
    def unscored(self) -> int:
        return min(len(context) for context, _ in self.requests) - 1


def _common_length(first: Sequence[int], second: Sequence[int]) -> int:
    pairs = enumerate(zip(first, second, strict=False))
    return next((place for place, (a, b) in pairs if a != b), min(len(first), len(second)))


class CausalModel:
    def __init__(self, folder: Path, bfloat16: bool = False, remote_code: bool = False) -> None:
        self._device, dtype = choose_device(), torch.bfloat16 if bfloat16 else torch.float32
        self._model = load_pretrained(AutoModelForCausalLM, folder, remote_code, dtype).to(self._device)
        self._tokenizer, config = load_tokenizer(folder), self._model.config.get_text_config()
        self._takes, self._vocabulary = inspect.signature(self._model.forward).parameters, config.vocab_size
        self._cache_name = next((name for name in ("cache", "past_key_values") if name in self._takes), None)
        # A third of what is free, since spreading a cache over an item's choices copies it.
        free = torch.cuda.mem_get_info(self._device)[0] if self._device.type == "cuda" else _CPU_BYTES
        token_bytes = 2 * config.num_hidden_layers * config.hidden_size * dtype.itemsize
        self._cached_tokens = free // 3 // token_bytes
        self.context = min(
            getattr(config, "max_position_embeddings", None) or LONGEST_CONTEXT, LONGEST_CONTEXT
        )
        self.end = self._tokenizer.eos_token_id or 0
        self.start = [
            each for each in self._tokenizer("")["input_ids"][:1] if each == self._tokenizer.bos_token_id
        ]

    def encode(self, texts: Sequence[str]) -> list[Ids]:
        return self._tokenizer([*texts], add_special_tokens=False, split_special_tokens=True)["input_ids"]

    @torch.inference_mode()
    def likelihoods(
        self, groups: Sequence[Sequence[Request]], advance: Callable[[int], None] = lambda _: None
    ) -> list[list[Likelihood]]:
        """What the requests of a group have in common at their start is computed once."""
        found: list[list[Likelihood]] = [[] for _ in groups]
        for batch in self._batches([self._item(place, group) for place, group in enumerate(groups)]):
            for item, likelihoods in zip(batch, self._score(batch), strict=True):
                found[item.place] = likelihoods
            advance(len(batch))
        return found

    @torch.inference_mode()
    def generate(self, prompts: Sequence[Ids], most: int, stops: Sequence[str]) -> list[str]:
        most = min(most, self.context // 2)
        prompts, texts = [each[most - self.context :] for each in prompts], [""] * len(prompts)
        order = sorted(range(len(prompts)), key=lambda place: -len(prompts[place]))
        while order:
            width = len(prompts[order[0]])
            count = max(min(8 * _BATCH_TOKENS[self._device.type], self._cached_tokens) // (width + most), 1)
            places, order = order[:count], order[count:]
            gaps = torch.tensor([[width - len(prompts[place])] for place in places])
            written = self._model.generate(
                self._tensor(
                    [[self.end] * (width - len(prompts[place])) + prompts[place] for place in places]
                ),
                attention_mask=(torch.arange(width) >= gaps).long().to(self._device),
                max_new_tokens=most,
                do_sample=False,
                repetition_penalty=1.0,
                pad_token_id=self.end,
                **({"stop_strings": [*stops], "tokenizer": self._tokenizer} if stops else {}),
            )
            for place, ids in zip(places, written[:, width:], strict=True):
                texts[place] = self._tokenizer.decode(ids, skip_special_tokens=True)
        return texts

    @torch.inference_mode()
    def top_logits(self, ids: Ids, count: int) -> float:
        """The mean of the largest few at each position."""
        return float(self._forward([ids], len(ids), use_cache=False).logits.float().topk(count).values.mean())

    def _item(self, place: int, group: Sequence[Request]) -> _Item:
        requests = []
        for context, continuation in group:
            continuation = continuation[1 - self.context :]
            requests.append(((context or [self.end])[len(continuation) - self.context :], continuation))
        inputs = list(dict.fromkeys((*context, *continuation)[:-1] for context, continuation in requests))
        common = _common_length(min(inputs), max(inputs)) if len(inputs) > 1 and self._cache_name else 0
        return _Item(place, requests, inputs, min(common, *(len(context) - 1 for context, _ in requests)))

    def _batches(self, items: list[_Item]) -> Iterator[list[_Item]]:
        """Items whose shared parts are about as long go together, so that those need no padding or mask."""

        def fits(batch: list[_Item]) -> bool:
            rows, longest = sum(len(each.inputs) for each in batch), max(each.longest for each in batch)
            tokens = len(batch) * batch[0].shared + rows * (longest - batch[0].shared)
            logits = rows * (longest - min(each.unscored for each in batch)) * self._vocabulary
            needed = sum(each.shared + len(each.inputs) * (each.longest - each.shared) for each in batch)
            kind = self._device.type
            has_room = logits <= _BATCH_LOGITS[kind] and rows * longest <= self._cached_tokens
            return has_room and tokens <= min(_BATCH_TOKENS[kind], 1.3 * needed)

        batch: list[_Item] = []
        for item in sorted(items, key=lambda each: (each.shared, each.unscored)):
            if batch and not fits([*batch, item]):
                yield batch
                batch = []
            batch.append(item)
        yield from filter(None, [batch])

    def _score(self, batch: list[_Item]) -> Iterator[list[Likelihood]]:
        shared, longest, options = batch[0].shared, max(each.longest for each in batch), {"use_cache": False}
        if shared and (name := self._cache_name):
            begun = getattr(
                self._forward([each.inputs[0][:shared] for each in batch], 1, use_cache=True), name
            )
            begun.reorder_cache(self._tensor([n for n, each in enumerate(batch) for _ in each.inputs]))
            options = {name: begun, "use_cache": True}
        # Padding on the right comes after all that is scored, so it changes nothing.
        rests = [(*ids[shared:], *[self.end] * (longest - len(ids))) for each in batch for ids in each.inputs]
        kept = longest - min(each.unscored for each in batch)
        logits, first = self._forward(rests, kept, **options).logits[:, -kept:], 0
        for item in batch:
            found = []
            for context, continuation in item.requests:
                row, start = (
                    first + item.inputs.index((*context, *continuation)[:-1]),
                    len(context) - 1 - longest + kept,
                )
                scores, wanted = (
                    logits[row, start : start + len(continuation)].float(),
                    self._tensor(continuation),
                )
                total = (scores.gather(1, wanted[:, None])[:, 0] - scores.logsumexp(1)).sum()
                found.append(Likelihood(total.item(), len(continuation), scores.argmax(1).equal(wanted)))
            first += len(item.inputs)
            yield found

    def _forward(self, rows: Sequence[Sequence[int]], kept: int, **options: object) -> torch.Tensor:
        last = {"logits_to_keep": kept} if "logits_to_keep" in self._takes else {}
        return self._model(input_ids=self._tensor(rows), **last, **options)

    def _tensor(self, values: Sequence[object]) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.long, device=self._device)

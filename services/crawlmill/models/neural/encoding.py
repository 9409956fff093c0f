"""Texts as batches of tokens for an encoder, and running one over them."""

from collections.abc import Callable, Iterator, Sequence
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from numpy.typing import NDArray

from crawlmill.core.errors import CrawlmillError
from crawlmill.core.guard import note_progress
from crawlmill.models.neural.device import choose_device, quick_dtype

Forward = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]
"""From token ids and their mask to a row for each text."""

CHARACTERS_PER_TOKEN = 8  # at most, in prose. What lies further into a text need not be tokenized.
BATCH_TOKENS = {"cpu": 2048, "cuda": 65_536}  # a CPU's activations should stay in its cache
_URL_CHARACTERS = 300
_TEXTS_AT_ONCE = 2048


class Reader:
    """What of a page an encoder sees."""

    def __init__(self, tokenizer: Any, config: Any, max_tokens: int | None, reads_url: bool) -> None:
        limits = max_tokens, getattr(config, "max_position_embeddings", None), tokenizer.model_max_length
        self.max_tokens, self._reads_url = min(8192, *filter(None, limits)), reads_url
        self._padding, self._tokenizer = tokenizer.pad_token_id or 0, tokenizer.backend_tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(self.max_tokens)
        self._tokenizer.encode_special_tokens = True  # a page that spells one out has plain text

    def encode(self, texts: pa.Array, urls: pa.Array) -> list[list[int]]:
        pages = pc.utf8_slice_codeunits(texts, 0, CHARACTERS_PER_TOKEN * self.max_tokens).to_pylist()
        if self._reads_url:
            addresses = ((url or "")[:_URL_CHARACTERS] for url in urls.to_pylist())
            pages = [f"{url}\n\n{page}" for url, page in zip(addresses, pages, strict=True)]
        return [each.ids or [self._padding] for each in self._tokenizer.encode_batch_fast(pages)]

    def batches(
        self, encoded: Sequence[list[int]], device: torch.device, most_tokens: int
    ) -> Iterator[tuple[NDArray[np.intp], torch.Tensor, torch.Tensor]]:
        """Places, ids and masks. Texts of like length go together, so little is padding."""
        lengths = np.array([len(ids) for ids in encoded])
        order = np.argsort(-lengths, kind="stable")
        while len(order):
            longest = lengths[order[0]]
            places, order = np.split(order, [max(most_tokens // longest, 1)])
            width = min(-(-longest // 16) * 16, self.max_tokens)  # each new shape costs a kernel's set-up
            ids, mask = np.full((len(places), width), self._padding), np.arange(width) < lengths[places, None]
            ids[mask] = np.concatenate([encoded[place] for place in places])
            yield places, torch.from_numpy(ids).to(device), torch.from_numpy(mask).to(device, torch.long)


class Runner:
    """Puts a network on the best device. Threads may share it: one tokenizes while another computes."""

    def __init__(self, network: torch.nn.Module, forward: Forward, reader: Reader, width: int) -> None:
        self._device, self._forward, self._reader, self._width = choose_device(), forward, reader, width
        for parameter in network.to(self._device).eval().parameters():  # rotary buffers must stay exact
            parameter.data = parameter.data.to(quick_dtype(self._device))
        self._most_tokens, self._lock = BATCH_TOKENS[self._device.type], Lock()

    def __call__(self, texts: pa.Array, urls: pa.Array) -> NDArray[np.float32]:
        outputs = np.empty((len(texts), self._width), np.float32)
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            some = slice(start, start + _TEXTS_AT_ONCE)
            encoded = self._reader.encode(texts[some], urls[some])
            with self._lock:
                self._compute(encoded, outputs[some])
        if not np.isfinite(outputs).all():
            remedy = "Check its weights, or set CRAWLMILL_FLOAT32=1."
            raise CrawlmillError("the encoder", "it gave a value that is not a number", remedy)
        return outputs

    @torch.inference_mode()
    def _compute(self, encoded: list[list[int]], outputs: NDArray[np.float32]) -> None:
        while True:
            try:
                for places, ids, mask in self._reader.batches(encoded, self._device, self._most_tokens):
                    outputs[places] = self._forward(ids, mask).float().cpu().numpy()
                    note_progress()
                return
            except torch.OutOfMemoryError as error:  # no fault of a document, so none may be dropped for it
                if self._most_tokens <= self._reader.max_tokens:
                    remedy = "Use fewer --workers, since each loads the model."
                    raise CrawlmillError(self._device, "its memory is full", remedy) from error
                self._most_tokens //= 2


def mean_of(states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return (states.float() * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)

"""Saves and loads a decoder with its optimiser. A block at a time, and alike for any number of ranks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import orjson
import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor
from torch.distributed.tensor import DTensor, distribute_tensor

from crawlmill.data.runs import NOTE, ModelCheckpoint
from crawlmill.data.vocabulary import Vocabulary
from crawlmill.jobs.ranks import Ranks
from crawlmill.jobs.train.decoder import Decoder
from crawlmill.jobs.train.export import exported, exported_config
from crawlmill.jobs.train.scales import Scale
from crawlmill.models.fetch import fetch

_MOMENTS = ("exp_avg", "exp_avg_sq")
Group = tuple[str, dict[str, Tensor]]
"""A block's name, and its weights and their moments."""


def _by_block(model: Decoder) -> dict[str, dict[str, Tensor]]:
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for name, parameter in model.named_parameters():
        groups["-".join(name.split(".")[:2]).removesuffix("-weight")][name] = parameter
    return groups


def like(parameter: Tensor, whole: Tensor) -> Tensor:
    """This rank's part of it."""
    whole = whole.to(parameter.device)
    if isinstance(parameter, DTensor):
        return distribute_tensor(whole, parameter.device_mesh, parameter.placements, src_data_rank=None)
    return whole


def gathered(model: Decoder, optimiser: torch.optim.Optimizer) -> Iterator[Group]:
    for block, parameters in _by_block(model).items():
        moments = {f"{name}:{m}": optimiser.state[p][m] for name, p in parameters.items() for m in _MOMENTS}
        tensors = parameters | moments
        yield (
            block,
            {n: (t.full_tensor() if isinstance(t, DTensor) else t).detach() for n, t in tensors.items()},
        )


def averaged(
    model: Decoder, sources: Sequence[tuple[ModelCheckpoint, float]], with_moments: bool
) -> Iterator[Group]:
    """Of the checkpoints, by their weights. `model` only names the blocks."""
    for block in _by_block(model):
        total: dict[str, Tensor] = {}
        for checkpoint, weight in sources:
            name = f"{checkpoint.folder}/state/{block}.safetensors"
            try:
                stored = load(checkpoint.store.files.read(name))
            except (SafetensorError, FileNotFoundError) as error:
                raise checkpoint.store.damaged(name, str(error)) from error
            for key in (key for key in stored if with_moments or ":" not in key):
                total[key] = total.get(key, 0) + weight * stored[key]
        yield block, total


@torch.no_grad()
def restore(model: Decoder, optimiser: torch.optim.Optimizer, groups: Iterable[Group], updates: int) -> None:
    parameters = _by_block(model)
    for block, stored in groups:
        for name, parameter in parameters[block].items():
            parameter.copy_(like(parameter, stored[name]))
            if f"{name}:{_MOMENTS[0]}" in stored:
                optimiser.state[parameter] = {m: like(parameter, stored[f"{name}:{m}"]) for m in _MOMENTS}
                optimiser.state[parameter]["step"] = torch.tensor(float(updates), device=parameter.device)


def write_checkpoint(
    checkpoint: ModelCheckpoint,
    groups: Iterable[Group],
    scale: Scale,
    vocabulary: Vocabulary,
    note: Mapping[str, Any],
    ranks: Ranks,
) -> None:
    """Every rank must call it, since gathering takes them all."""
    files, places = checkpoint.store.files, dict[str, str]()
    for block, tensors in groups:
        if ranks.is_first:
            tensors = {name: each.cpu().contiguous() for name, each in tensors.items()}
            files.write(f"{checkpoint.folder}/state/{block}.safetensors", save(tensors))
            parts = (exported(name, each, scale) for name, each in tensors.items() if ":" not in name)
            weights = {name: each for part in parts for name, each in part.items()}
            files.write(f"{checkpoint.folder}/model-{block}.safetensors", save(weights, {"format": "pt"}))
            places |= dict.fromkeys(weights, f"model-{block}.safetensors")
    if ranks.is_first:
        for name, content in {
            "model.safetensors.index.json": {"metadata": {}, "weight_map": places},
            "config.json": exported_config(scale, vocabulary),
            "tokenizer_config.json": {
                "tokenizer_class": "PreTrainedTokenizerFast",
                "eos_token": vocabulary.end_of_text,
            },
        }.items():
            files.write(f"{checkpoint.folder}/{name}", orjson.dumps(content, option=orjson.OPT_INDENT_2))
        files.write(f"{checkpoint.folder}/tokenizer.json", fetch(vocabulary.model).read_bytes())
        facts = {"scale": scale.model_dump(), "vocabulary": vocabulary.model_dump(), **note}
        checkpoint.store.write_json(f"{checkpoint.folder}/{NOTE}", facts)
    ranks.wait()

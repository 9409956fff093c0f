"""DCLM's decoder, and its Llama-style variant."""

import math
from functools import lru_cache

import torch
import xxhash
from torch import Tensor, nn
from torch.nn import functional

from crawlmill.jobs.train.loss import ChunkedLoss, chunk_loss
from crawlmill.jobs.train.scales import Scale, Shape

EPSILON = 1e-5


def padded_vocabulary(size: int) -> int:
    return -(-size // 256) * 256


def _norm(shape: Shape) -> nn.Module:
    if shape.style == "llama":
        return nn.RMSNorm(shape.width, EPSILON)
    return nn.LayerNorm(shape.width, EPSILON, bias=False)


@lru_cache(4)
def _rotation(length: int, size: int, base: float, device: torch.device) -> tuple[Tensor, Tensor]:
    frequencies = base ** -(torch.arange(0, size, 2, device=device) / size)
    angles = torch.arange(length, device=device)[:, None, None] * frequencies
    return angles.cos(), angles.sin()


def _rotate(values: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = values.chunk(2, -1)
    return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads, self.attention_norm, self.mlp_norm = shape.heads, _norm(shape), _norm(shape)
        self.query_norm, self.key_norm = (
            _norm(shape) if shape.style == "dclm" else nn.Identity() for _ in "qk"
        )
        self.qkv = nn.Linear(shape.width, 3 * shape.width, bias=False)
        self.attention_out = nn.Linear(shape.width, shape.width, bias=False)
        self.gate_up = nn.Linear(shape.width, 2 * shape.hidden, bias=False)
        self.mlp_out = nn.Linear(shape.hidden, shape.width, bias=False)

    def forward(self, states: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        query, key, value = self.qkv(self.attention_norm(states)).chunk(3, -1)
        # Over the whole width, before it is split into heads.
        query, key = (
            _rotate(each.unflatten(-1, (self.heads, -1)), cos, sin).to(value.dtype)
            for each in (self.query_norm(query), self.key_norm(key))
        )
        query, key, value = (
            each.transpose(1, 2) for each in (query, key, value.unflatten(-1, (self.heads, -1)))
        )
        mixed = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        states = states + self.attention_out(mixed.transpose(1, 2).flatten(2))
        gate, up = self.gate_up(self.mlp_norm(states)).chunk(2, -1)
        return states + self.mlp_out(functional.silu(gate) * up)


class Decoder(nn.Module):
    def __init__(self, scale: Scale, vocabulary: int) -> None:
        super().__init__()
        self.scale, self.chunk_loss = scale, chunk_loss
        self.embedding = nn.Embedding(padded_vocabulary(vocabulary), scale.width)
        self.blocks = nn.ModuleList(Block(scale) for _ in range(scale.layers))
        self.norm = _norm(scale)
        self.head = (
            nn.Linear(scale.width, padded_vocabulary(vocabulary), bias=False)
            if scale.style == "dclm"
            else None
        )

    def states(self, inputs: Tensor) -> Tensor:
        rotation = _rotation(
            inputs.shape[1], self.scale.width // self.scale.heads, self.scale.rope_base, inputs.device
        )
        states = self.embedding(inputs)
        for block in self.blocks:
            states = block(states, *rotation)
        return self.norm(states)

    def forward(self, inputs: Tensor, targets: Tensor, dtype: torch.dtype) -> Tensor:
        """The cross-entropy, summed over the targets that are not negative. The gradient has z-loss too."""
        with torch.autocast(inputs.device.type, torch.bfloat16, dtype == torch.bfloat16):
            states = self.states(inputs).flatten(0, 1)
        weight = (self.head or self.embedding).weight
        return ChunkedLoss.apply(
            states.to(dtype), weight, targets.flatten(), self.scale.z_loss, self.chunk_loss
        )

    def compile_parts(self) -> None:
        """Block by block, so that one compilation serves them all and their collectives still overlap."""
        for block in self.blocks:
            block.compile()
        self.chunk_loss = torch.compile(chunk_loss)

    def flops_per_token(self) -> float:
        """Forward and backward, by PaLM's count."""
        matrices = sum(each.numel() for each in self.blocks.parameters()) + self.embedding.weight.numel()
        return 6 * matrices + 12 * self.scale.layers * self.scale.width * self.scale.context


def first_weights(name: str, size: torch.Size, seed: int, device: torch.device) -> Tensor:
    """Each tensor has a generator of its own, so the model is the same however it is sharded."""
    if len(size) == 1:
        return torch.ones(size, device=device)
    deviation = 1 / math.sqrt(size[1])
    if "_out" in name:
        deviation /= math.sqrt(2 * (int(name.split(".")[1]) + 1))
    generator = torch.Generator(device).manual_seed(xxhash.xxh32_intdigest(name.encode(), seed))
    return deviation * nn.init.trunc_normal_(torch.empty(size, device=device), a=-3, b=3, generator=generator)

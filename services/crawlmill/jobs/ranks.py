"""The processes that torchrun starts, or this one alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist

from crawlmill.models.neural.device import choose_device


@dataclass(frozen=True)
class Ranks:
    index: int
    count: int
    device: torch.device

    @property
    def is_first(self) -> bool:
        return self.index == 0

    def total(self, values: torch.Tensor) -> torch.Tensor:
        """The sum over all ranks, in place."""
        if self.count > 1:
            dist.all_reduce(values)
        return values

    def wait(self) -> None:
        """Until every rank has come this far."""
        self.total(torch.zeros(1, device=self.device)).item()


@contextmanager
def join_ranks() -> Iterator[Ranks]:
    count, device = int(os.environ.get("WORLD_SIZE", 1)), choose_device()
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if count == 1 or dist.is_initialized():
        yield Ranks(dist.get_rank() if count > 1 else 0, count, device)
        return
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=6))
    try:
        yield Ranks(dist.get_rank(), count, device)
    finally:
        dist.destroy_process_group()

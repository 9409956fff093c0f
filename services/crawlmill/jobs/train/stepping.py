"""A decoder on its ranks, and one step of learning."""

import time
from contextlib import nullcontext

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from crawlmill.core.errors import UsageError
from crawlmill.jobs.ranks import Ranks
from crawlmill.jobs.train.decoder import Decoder
from crawlmill.jobs.train.scales import Execution, Scale
from crawlmill.models.neural.device import quick_dtype

_SHARDED_FROM = 2 * 10**9  # parameters. Below that, a copy with its optimiser fits on each GPU.
_ACTIVATIONS = {"cpu": 1 << 23, "cuda": 1 << 29}  # tokens times width times layers, at once
_PEAK_TERAFLOPS = {"H100 PCIe": 756, "H100 NVL": 835, "H100": 989, "H200": 989, "A100": 312}  # dense bfloat16


class Learner:
    """Its weights are not set yet."""

    def __init__(self, scale: Scale, vocabulary: int, execution: Execution, ranks: Ranks) -> None:
        if scale.batch % ranks.count:
            cause = f"{ranks.count} ranks cannot share a batch of {scale.batch} evenly"
            raise UsageError("torchrun", cause, "Use a number that divides it, or set batch.")
        self._ranks, self._dtype, device = ranks, quick_dtype(ranks.device), ranks.device
        fitting = max(_ACTIVATIONS[device.type] // (scale.context * scale.width * scale.layers), 1)
        self._micro_batch = execution.micro_batch or min(fitting, 32)
        with torch.device("meta"):
            self.model = Decoder(scale, vocabulary)
        self.parameters = sum(each.numel() for each in self.model.parameters())
        if device.type == "cuda" if execution.compile is None else execution.compile:
            self.model.compile_parts()
        is_large = execution.parallel == "auto" and self.parameters > _SHARDED_FROM
        self._is_sharded = ranks.count > 1 and (execution.parallel == "fsdp" or is_large)
        if self._is_sharded:
            self._shard()
        self._network = self.model.to_empty(device=device)
        if ranks.count > 1 and not self._is_sharded:
            self._network = torch.nn.parallel.DistributedDataParallel(
                self.model, gradient_as_bucket_view=True, init_sync=False
            )
        self.optimiser = torch.optim.AdamW(
            self.model.parameters(), betas=(0.9, 0.95), weight_decay=scale.weight_decay, fused=True
        )

    def step(self, sequences: NDArray[np.int64], rate: float) -> Tensor:
        """Learn from this rank's part of a batch. Returns the whole batch's mean loss."""
        rows = torch.from_numpy(sequences).to(self._ranks.device)
        count = self._ranks.total((rows[:, 1:] >= 0).sum()).clamp(min=1)
        loss, parts = rows.new_zeros((), dtype=torch.float32), rows.split(self._micro_batch)
        for part in parts:
            is_quiet = part is not parts[-1] and self._network is not self.model
            with self._network.no_sync() if is_quiet else nullcontext():
                share = self._network(part[:, :-1].clamp(min=0), part[:, 1:], self._dtype) / count
                (share * self._ranks.count).backward()  # the ranks' gradients are averaged, not summed
            loss += share.detach()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), 1)
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.step()
        self.optimiser.zero_grad()
        return self._ranks.total(loss)

    def peak_flops(self) -> float:
        """Of all ranks: the data sheet's for a known GPU, and else what a large product reaches."""
        device = self._ranks.device
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else ""
        if known := [teraflops for model, teraflops in _PEAK_TERAFLOPS.items() if model in name]:
            return known[0] * 1e12 * self._ranks.count
        size, times = 8192 if name else 768, []
        square = torch.ones(size, size, dtype=self._dtype, device=device)
        for _ in range(4):
            started = time.perf_counter()
            (square @ square)[0, 0].item()
            times.append(time.perf_counter() - started)
        return 2 * size**3 / min(times) * self._ranks.count

    def _shard(self) -> None:
        from torch.distributed.device_mesh import init_device_mesh
        from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard

        mesh = init_device_mesh(self._ranks.device.type, (self._ranks.count,))
        # The rotary tables must not be rounded on their way into a block.
        policy = MixedPrecisionPolicy(self._dtype, torch.float32, cast_forward_inputs=False)
        for block in self.model.blocks:
            fully_shard(block, mesh=mesh, mp_policy=policy)
        fully_shard(self.model, mesh=mesh)  # in float32, and so is the stream between the blocks

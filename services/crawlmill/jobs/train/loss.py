"""Cross-entropy and z-loss over a large vocabulary, without ever holding all the logits."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

CHUNK_LOGITS = {"cpu": 1 << 24, "cuda": 1 << 28}


def chunk_loss(logits: Tensor, targets: Tensor, z_loss: float) -> tuple[Tensor, Tensor]:
    """The summed cross-entropy, and the gradient of that and the z-loss for the logits."""
    counts, places = (targets >= 0)[:, None], targets.clamp(min=0)[:, None]
    right, highest = logits.gather(1, places).float(), logits.amax(1, keepdim=True).float()
    odds = logits.to(torch.float32, copy=True).sub_(highest).exp_()
    total = odds.sum(1, keepdim=True)
    log_total = total.log() + highest
    gradient = odds.mul_(counts * (1 + 2 * z_loss * log_total) / total).scatter_add_(
        1, places, -counts.float()
    )
    return ((log_total - right) * counts).sum(), gradient.to(logits.dtype)


class ChunkedLoss(torch.autograd.Function):
    """It finds a chunk's gradients while it has its logits, so nothing is computed twice."""

    @staticmethod
    def forward(
        context: Any,
        states: Tensor,
        weight: Tensor,
        targets: Tensor,
        z_loss: float,
        loss_of: Callable[..., Any],
    ) -> Tensor:
        quick, size = weight.to(states.dtype), max(CHUNK_LOGITS[states.device.type] // len(weight), 1)
        loss, for_states = states.new_zeros((), dtype=torch.float32), torch.empty_like(states)
        for_weight = torch.zeros_like(weight, dtype=torch.float32)
        for some in (slice(start, start + size) for start in range(0, len(states), size)):
            part, gradient = loss_of(states[some] @ quick.T, targets[some], z_loss)
            loss += part
            torch.mm(gradient, quick, out=for_states[some])
            for_weight += gradient.T @ states[some]
        context.gradients = for_states, for_weight.to(weight.dtype)
        return loss

    @staticmethod
    def backward(context: Any, factor: Tensor) -> tuple[Tensor | None, ...]:
        return *(each.mul_(factor) for each in context.gradients), None, None, None

"""Where a model runs, and in what precision."""

import os

import torch

from crawlmill.core.errors import CrawlmillError


def choose_device() -> torch.device:
    """Under torchrun, the rank's GPU. Workers have no rank, so their process ids spread them."""
    if not torch.cuda.is_available():
        if os.environ.get("CRAWLMILL_NEEDS_GPU"):
            cause = "CRAWLMILL_NEEDS_GPU is set, and PyTorch finds none"
            raise CrawlmillError("the GPU", cause, f"Check that the driver suits CUDA {torch.version.cuda}.")
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", os.getpid())) % torch.cuda.device_count())


def quick_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        has_it = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_it = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if has_it and not os.environ.get("CRAWLMILL_FLOAT32") else torch.float32

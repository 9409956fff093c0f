"""DCLM's scales and fixed recipe, WebOrganizer's proxy, and a tiny scale for a CPU."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from crawlmill.core.errors import UsageError
from crawlmill.core.settings import Settings, suggestion
from crawlmill.core.sizes import parse_count

Count = Annotated[int, BeforeValidator(lambda given: parse_count(given, "tokens"))]


class Shape(Settings):
    """What a checkpoint's weights fit."""

    style: Literal["dclm", "llama"] = "dclm"  # llama: RMSNorm, none on queries and keys, tied embeddings
    layers: int = Field(ge=1)
    heads: int = Field(ge=1)
    width: int = Field(ge=2)

    @property
    def hidden(self) -> int:
        return -(-(8 * self.width // 3) // 256) * 256

    @model_validator(mode="after")
    def _heads_fit(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError("width must be an even multiple of heads")
        return self


class Scale(Shape):
    """All that decides the result of a training run, but for its data."""

    context: int = Field(2048, ge=8)
    rope_base: float = Field(10_000, gt=1)
    tokens: Count | None = None  # None: the dataset's
    epochs: float = Field(1, ge=1)  # the most passes over the dataset that it may take
    batch: int = Field(ge=1)  # sequences
    learning_rate: float = Field(3e-3, gt=0)
    final_learning_rate: float = Field(3e-5, ge=0)
    warmup: float = Field(5000, ge=0)  # steps, or under 1 a share of them
    cool_down: bool = False  # a straight line from the first checkpoint's rate, in place of all that
    weight_decay: float = Field(0.033, ge=0)
    z_loss: float = Field(1e-4, ge=0)
    seed: int = Field(124, ge=0, lt=2**31)

    @property
    def shape(self) -> Shape:
        return Shape(**self.model_dump(include={*Shape.model_fields}))

    def rate_at(self, step: int, steps: int) -> float:
        span = self.learning_rate - self.final_learning_rate
        if self.cool_down:
            return self.final_learning_rate + span * (1 - step / steps)
        warmup = min(round(self.warmup * steps if self.warmup < 1 else self.warmup), steps // 2)
        if step < warmup:
            return self.learning_rate * (step + 1) / warmup
        return (
            self.final_learning_rate + span * (1 + math.cos(math.pi * (step - warmup) / (steps - warmup))) / 2
        )


_7B = {"layers": 32, "heads": 32, "width": 4096, "batch": 2048, "learning_rate": 2e-3}
_7B |= {"weight_decay": 0.05, "z_loss": 5e-6}
_PROXY = {"style": "llama", "warmup": 0.1, "final_learning_rate": 3e-4, "weight_decay": 0, "z_loss": 0}
SCALES: dict[str, dict[str, Any]] = {
    "tiny": _PROXY
    | {"layers": 2, "heads": 2, "width": 64, "context": 128, "batch": 8, "learning_rate": 6e-3},
    "proxy": _PROXY | {"layers": 8, "heads": 8, "width": 512, "batch": 128, "tokens": 10**9},
    "400M-1x": {
        "layers": 24,
        "heads": 8,
        "width": 1024,
        "batch": 512,
        "tokens": 8_232_325_120,
        "warmup": 2000,
    },
    "1B-1x": {"layers": 24, "heads": 16, "width": 2048, "batch": 256, "tokens": 28_795_904_000},
    "3B-1x": {"layers": 32, "heads": 32, "width": 2560, "batch": 256, "tokens": 55_918_643_200},
    "7B-1x": _7B | {"tokens": 137_788_211_200},
    "7B-2x": _7B | {"tokens": 275_576_422_400},
}


def named_scale(name: str) -> dict[str, Any]:
    if found := {each.lower(): settings for each, settings in SCALES.items()}.get(name.lower()):
        return found
    raise UsageError("scale", f"{name} is none ({suggestion(name, SCALES)})", "See docs/training.md.")


def checked_scale(settings: Mapping[str, Any]) -> Scale:
    return Scale.checked(settings, "the scale", "docs/training.md lists the settings.")


class Execution(Settings):
    """How a run is carried out. It may change when the run resumes."""

    micro_batch: int | None = Field(None, ge=1)  # sequences that a rank takes at once
    parallel: Literal["auto", "ddp", "fsdp"] = "auto"
    compile: bool | None = None  # on a GPU by default
    checkpoint_minutes: float = Field(15, ge=0)
    keep_every: int | None = Field(None, ge=1)  # steps, whose checkpoints stay

"""Where training runs keep their checkpoints and results. docs/training.md has the layout."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crawlmill.core.errors import UsageError
from crawlmill.core.folder import Folder
from crawlmill.core.settings import suggestion
from crawlmill.core.store import Store

NOTE = "checkpoint.json"  # written last, so a checkpoint without it does not exist


@dataclass(frozen=True)
class ModelCheckpoint:
    store: Store
    folder: str
    step: int

    @property
    def path(self) -> str:
        return self.store.files.locate(self.folder)

    @property
    def note(self) -> dict[str, Any]:
        return self.store.read_json(f"{self.folder}/{NOTE}")

    def keep_evaluation(self, digest: str, scores: dict[str, Any]) -> None:
        """Beside its folder, so that they outlast it."""
        self.store.write_json(f"{self.folder}-evaluation-{digest}.json", scores)


def checkpoint_at(store: Store, run: str, step: int) -> ModelCheckpoint:
    """`run` is a folder of the store."""
    return ModelCheckpoint(store, f"{run}/step-{step:08}", step)


def checkpoints(store: Store, run: str, only_whole: bool = True) -> list[ModelCheckpoint]:
    steps = (int(match[1]) for name in store.files.names(run) if (match := re.fullmatch(r"step-(\d+)", name)))
    found = (checkpoint_at(store, run, step) for step in steps)
    return [each for each in found if not only_whole or store.files.exists(f"{each.folder}/{NOTE}")]


def runs_on(store: Store, cut: str | None) -> list[str]:
    """The names of the runs that were begun on this cut of a dataset, or of all."""
    begun = {name: store.read_json_if_there(f"runs/{name}/run.json") for name in store.files.names("runs")}
    return [name for name, run in begun.items() if run and cut in (None, run["data"])]


def evaluations(store: Store, run: str) -> list[tuple[int, dict[str, Any]]]:
    """With their steps, in order."""
    found = (re.fullmatch(r"step-(\d+)-evaluation-\w+\.json", name) for name in store.files.names(run))
    return [(int(match[1]), store.read_json(f"{run}/{match[0]}")) for match in found if match]


def find_checkpoint(store: Store, reference: str) -> ModelCheckpoint:
    """`RUN`, for its latest, or `RUN@STEP`."""
    name, _, step = reference.partition("@")
    if name not in (names := store.files.names("runs")):
        cause = f"it has no run named {name} ({suggestion(name, names)})"
        raise UsageError(store, cause, "Train one with `crawlmill train`.")
    found = checkpoints(store, f"runs/{name}")
    if wanted := [each for each in found if step in ("", str(each.step))]:
        return wanted[-1]
    steps = ", ".join(str(each.step) for each in found) or "none"
    raise UsageError(
        reference, f"there is no such checkpoint (its steps: {steps})", "--keep-every keeps more."
    )


@contextmanager
def on_disk(checkpoint: ModelCheckpoint) -> Iterator[Path]:
    """Its files for transformers."""
    files = checkpoint.store.files
    if isinstance(files, Folder):
        yield Path(checkpoint.path)
        return
    with tempfile.TemporaryDirectory(prefix="crawlmill-") as folder:
        for name in {*files.names(checkpoint.folder)} - {"state"}:
            with files.open(f"{checkpoint.folder}/{name}") as stored, Path(folder, name).open("wb") as copy:
                shutil.copyfileobj(stored, copy, 16 << 20)
        yield Path(folder)

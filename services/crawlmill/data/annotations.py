"""An LLM's answers to one question, under the name that `distill` and `label` know them by."""

import logging

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.core.errors import UsageError
from crawlmill.core.rows import STRING
from crawlmill.core.settings import Settings, suggestion
from crawlmill.core.store import Store
from crawlmill.data.answers import Answers

log = logging.getLogger(__name__)

LABEL_SCHEMA = pa.schema(
    [
        ("id", STRING),
        ("probabilities", pa.list_(pa.float32())),  # by class; or one, for AskLLM
        ("answered", pa.float32()),  # the chance that the model began with any of the answers offered
        ("prompt_tokens", pa.int32()),
    ]
)


class Annotations(Settings):
    task: str  # names the question, the model and the prompt
    taxonomy: str
    classes: list[str] | None  # None for a score
    model: str

    def read(self, store: Store) -> tuple[pa.Array, NDArray[np.float32]]:
        """The documents' ids, and a row of probabilities for each."""
        table = Answers(store, self.task, LABEL_SCHEMA).read()
        flat = pc.list_flatten(table["probabilities"]).to_numpy()
        return table["id"].combine_chunks(), flat.reshape(len(table), len(self.classes or [""]))


def annotation_names(store: Store) -> list[str]:
    return [name.removesuffix(".json") for name in store.files.names("annotations") if name[0] != "."]


def read_annotations(store: Store, name: str) -> Annotations:
    if name not in (names := annotation_names(store)):
        cause = f"it has no annotations named {name} ({suggestion(name, names)})"
        raise UsageError(store, cause, "Make them with `crawlmill annotate`.")
    return Annotations.model_validate(store.read_json(f"annotations/{name}.json"))


def name_annotations(store: Store, name: str, annotations: Annotations) -> None:
    if (earlier := store.read_json_if_there(f"annotations/{name}.json")) != annotations.model_dump():
        if earlier:
            log.warning(
                "The name %s now stands for answers to another question or by another model. The earlier "
                "ones are kept, and asking as before brings them back. Use --name to have both.",
                name,
            )
        store.write_json(f"annotations/{name}.json", annotations.model_dump())

"""Gives each kept row a topic, a format, and a class of any other taxonomy that the recipe names."""

import re
from collections.abc import Callable, Mapping

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from crawlmill.core.errors import UsageError
from crawlmill.core.rows import ROW_SCHEMA, STRING, kept, revise, with_extras
from crawlmill.core.stage import Stage
from crawlmill.models.classifier import Classifier
from crawlmill.models.load import load_classifiers
from crawlmill.models.taxonomies import SHORT_NAMES, TAXONOMIES
from crawlmill.models.together import predict_together
from crawlmill.stages.domains.settings import DomainSettings


def build_domains(settings: DomainSettings) -> Stage:
    classify = columns_from(load_classifiers(settings.models, settings.remote_code), settings.models)

    def label(rows: pa.Table) -> pa.Table:
        columns = classify(kept(rows, "text"), kept(rows, "url"))
        if others := {name: columns.pop(name) for name in [*columns] if name not in ROW_SCHEMA.names}:
            columns["extra"] = with_extras(kept(rows, "extra"), others)
        return revise(rows, **columns)

    return label


def columns_from(
    classifiers: Mapping[str, Classifier], references: Mapping[str, str]
) -> Callable[[pa.Array, pa.Array], dict[str, pa.Array]]:
    """From texts and URLs to each classifier's NAME and NAME_confidence."""
    built_in = {n: _label_ids(c.labels, n, references[n]) for n, c in classifiers.items() if n in TAXONOMIES}
    predict = predict_together(classifiers)

    def classify(texts: pa.Array, urls: pa.Array) -> dict[str, pa.Array]:
        columns = {}
        for name, probabilities in predict(texts, urls).items():
            ids = probabilities.argmax(axis=1)
            if name in built_in:
                columns[f"{name}_id"] = pa.array(ids := built_in[name][ids])
            columns[name] = pa.array(TAXONOMIES.get(name, classifiers[name].labels), STRING).take(ids)
            columns[f"{name}_confidence"] = pa.array(probabilities.max(axis=1).clip(0, 1))
        return columns

    return classify


def _label_ids(labels: tuple[str, ...], axis: str, reference: str) -> NDArray[np.int32]:
    """A label is an id or a name. Only letters and digits count, since fastText's labels hold no spaces."""

    def plain(label: str) -> str:
        return re.sub(r"[\W_]", "", SHORT_NAMES.get(label, label)).lower()

    names = TAXONOMIES[axis]
    ids = {spelling: number for number, name in enumerate(names) for spelling in (plain(name), str(number))}
    if unknown := [label for label in labels if plain(label) not in ids]:
        raise UsageError(
            reference,
            f"the model's label {unknown[0]!r} is not a {axis}",
            f"Set domains.{axis} to a model whose labels are 0 to {len(names) - 1} or: {', '.join(names)}.",
        )
    return np.array([ids[plain(label)] for label in labels], np.int32)

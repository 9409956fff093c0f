"""From a model reference to classifiers."""

from collections.abc import Mapping
from pathlib import Path

from crawlmill.core.errors import UsageError
from crawlmill.core.extras import require
from crawlmill.models.card import CARD, Card, read_card
from crawlmill.models.cascade import Cascade
from crawlmill.models.classifier import Classifier, Head, Heads
from crawlmill.models.fasttext_file import FASTTEXT_MAGIC
from crawlmill.models.fasttext_model import load_fasttext
from crawlmill.models.fetch import BUILT_IN_DETECTOR, digest, fetch, fetch_folder, is_folder
from crawlmill.models.language import ResiliparseLanguage
from crawlmill.models.linear import LINEAR_MAGIC, load_linear

UNNAMED = "label"  # the head of a model that does not name it


def load_classifier(reference: str, head: str = UNNAMED, remote_code: bool = False) -> Classifier:
    return load_classifiers({head: reference}, remote_code)[head]


def load_classifiers(references: Mapping[str, str], remote_code: bool = False) -> dict[str, Classifier]:
    """For each name, the model's head of that name, or its only one. A model is loaded once."""
    models = {reference: load_heads(reference, remote_code) for reference in set(references.values())}
    return {name: choose_head(models[reference], name, reference) for name, reference in references.items()}


def choose_head(heads: Mapping[str, Classifier], name: str, reference: str) -> Classifier:
    if name not in heads and len(heads) > 1:
        raise UsageError(reference, f"it has no head named {name}", f"Use one of: {', '.join(heads)}.")
    return heads.get(name) or next(iter(heads.values()))


def load_heads(reference: str, remote_code: bool = False) -> dict[str, Classifier]:
    """The kind of model is told by its content."""
    if reference == BUILT_IN_DETECTOR:
        return {UNNAMED: ResiliparseLanguage()}
    if not is_folder(reference):
        return {UNNAMED: _load_file(reference)}
    folder = fetch_folder(reference)
    card = read_card(folder)
    if not (card or (folder / "config.json").is_file()):
        remedy = "Name a folder that `crawlmill distill` or transformers wrote."
        raise UsageError(reference, f"it has neither {CARD} nor config.json", remedy)
    model: Heads
    if card and card.kind != "encoder":
        linear: dict[str, Classifier] = {name: load_linear(folder / f"{name}.npz") for name in card.heads}
        if card.kind == "linear":
            return linear
        model = Cascade(linear, _load_teachers(card, folder, remote_code), card.threshold)
    else:
        require("neural", reference)
        from crawlmill.models.neural import classifiers

        if card:
            model = classifiers.Distilled(folder, card, remote_code)
        else:
            model = classifiers.Published(folder, reference, UNNAMED, remote_code)
    return {name: Head(model, name) for name in model.heads}


def _load_teachers(card: Card, folder: Path, remote_code: bool) -> dict[str, Classifier]:
    models = {}
    for teacher in card.teachers.values():
        if teacher.reference not in models:
            place = teacher.reference if "://" in teacher.reference else str(folder / teacher.reference)
            if digest(place) != teacher.digest:
                cause = "it has changed since the cascade was calibrated on it"
                raise UsageError(place, cause, "Restore it, or run `crawlmill distill cascade` again.")
            models[teacher.reference] = load_heads(place, remote_code)
    return {name: models[teacher.reference][teacher.head] for name, teacher in card.teachers.items()}


def _load_file(reference: str) -> Classifier:
    path = fetch(reference)
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == LINEAR_MAGIC:
        return load_linear(path)
    if magic == FASTTEXT_MAGIC:
        return load_fasttext(path)
    raise UsageError(
        reference,
        "this is neither a fastText model nor a Crawlmill linear model",
        "Name a supervised fastText .bin or .ftz, a transformers folder, or what `crawlmill distill` wrote.",
    )

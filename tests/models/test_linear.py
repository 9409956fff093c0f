import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest

from crawlmill.core.errors import UsageError
from crawlmill.models.classifier import softmax
from crawlmill.models.fetch import STARTER_FOLDER, STARTER_MODELS
from crawlmill.models.linear import LinearClassifier
from crawlmill.models.load import load_classifier
from crawlmill.models.together import predict_together
from crawlmill.text.features import GROUPS, feature_keys
from crawlmill.text.vectors import Features, first_in_slot
from tests.models.samples import predict
from tests.samples import prose

TEXTS = ["", "\n", "é", ".\n" * 5000, *(prose(random.Random(seed), 12 * seed) for seed in range(150))]
URLS = [None, "", *(f"https://site.example/{number}" * (number % 20) for number in range(len(TEXTS) - 2))]


def random_model(labels, seed=0):
    """It knows every second feature of the texts."""
    keys = np.unique(feature_keys(pa.array(TEXTS), pa.array(URLS), GROUPS)[0])[::2]
    keys, rng = keys[first_in_slot(keys)], np.random.default_rng(seed)
    weights = rng.integers(-127, 128, (len(keys), labels), np.int8)
    scale, bias = rng.random((2, labels), np.float32) / 100
    return LinearClassifier(tuple(map(str, range(labels))), Features(keys, GROUPS), weights, scale, bias)


def plain_prediction(model, text, url):
    rows = dict(zip(model.vocabulary.keys.tolist(), model.weights, strict=True))
    keys, bounds = feature_keys(pa.array([text]), pa.array([url], pa.string()), GROUPS)
    sums = np.zeros(len(model.labels))
    for start, end in pairwise(bounds):
        if counts := Counter(key for key in keys[start:end].tolist() if key in rows):
            values = 1 + np.log(list(counts.values()))
            sums += values / np.linalg.norm(values) @ [rows[key] for key in counts]
    return softmax(sums[None] * model.scale + model.bias)[0]


@pytest.mark.parametrize("labels", [2, 24, 25])
def test_a_saved_model_predicts_as_plain_arithmetic_does(labels, tmp_path):
    model = random_model(labels)
    model.save(tmp_path / "model")
    loaded = load_classifier(str(tmp_path / "model"))
    expected = [plain_prediction(model, text, url) for text, url in zip(TEXTS, URLS, strict=True)]
    np.testing.assert_allclose(predict(loaded, TEXTS, URLS), expected, atol=1e-4)
    assert predict(loaded, []).shape == (0, labels)


def test_models_that_share_a_pass_give_what_they_give_alone():
    for models in (
        [random_model(23), random_model(5, 1)],
        [random_model(2), load_classifier("starter/quality")],
    ):
        for model, shared in zip(
            models,
            predict_together(dict(enumerate(models)))(pa.array(TEXTS), pa.array(URLS)).values(),
            strict=True,
        ):
            np.testing.assert_allclose(shared, predict(model, TEXTS, URLS), atol=1e-6)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 1}, "has version 1"),
        ({"groups": GROUPS + 1}, "do not fit"),
        ({"weights": np.zeros((1, 2), np.int8)}, "do not fit"),
        ({"labels": np.array([{}, {}])}, "not a whole"),  # needs pickle
        ({"bias": np.array([0, np.nan], np.float32)}, "do not fit"),
    ],
)
def test_an_unsound_model_is_refused(change, message, tmp_path):
    random_model(2).save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as arrays:
        np.savez(tmp_path / "bad.npz", **{**arrays, **change})
    with pytest.raises(UsageError, match=message):
        load_classifier(str(tmp_path / "bad.npz"))


def test_a_cut_or_altered_file_is_refused(tmp_path):
    random_model(2).save(tmp_path / "model")
    whole = (tmp_path / "model").read_bytes()
    for at in range(len(whole) // 4, len(whole) // 2, len(whole) // 100):
        for content in (whole[:at], whole[:at] + b"damage" + whole[at + 6 :]):
            (tmp_path / "model").write_bytes(content)
            with pytest.raises(UsageError, match="not a whole"):
                load_classifier(str(tmp_path / "model"))


def test_the_starter_models_are_small_and_hold_no_text_but_their_labels():
    paths = [STARTER_FOLDER / name for name in STARTER_MODELS.values()]
    assert sum(path.stat().st_size for path in paths) <= 8_000_000
    for path in paths:
        with np.load(path) as arrays:
            assert [name for name in arrays if arrays[name].dtype.kind not in "iuf"] == ["labels"]

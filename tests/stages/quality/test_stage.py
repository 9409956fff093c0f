import fasttext
import pytest

from crawlmill.core.errors import UsageError
from crawlmill.stages.quality.settings import QualitySettings
from crawlmill.stages.quality.stage import build_quality
from tests.models.samples import VOCABULARY, fasttext_scores, table_of, train_fasttext


def qualities(texts, **settings):
    return build_quality(QualitySettings(**settings))(table_of(texts))["quality"].to_pylist()


@pytest.mark.parametrize("labels", [("hq", "cc"), ("cc", "hq"), ("cc", "wiki")])
@pytest.mark.parametrize("loss", ["softmax", "ova"])
def test_the_score_is_dclms(labels, loss, tmp_path):
    path = str(train_fasttext(tmp_path / "model", labels, loss=loss))
    model = fasttext.load_model(path)
    best = map(model.predict, VOCABULARY)
    expected = [1 - score if label == "__label__cc" else score for (label,), (score,) in best]
    assert qualities(VOCABULARY, model=path) == pytest.approx(expected, abs=1e-4)


def test_a_positive_label_is_asked_for_and_never_guessed(tmp_path):
    path = str(train_fasttext(tmp_path / "model", ("0", "1")))
    for settings in ({}, {"positive_label": "hq"}):
        with pytest.raises(UsageError, match=r"Set quality\.positive_label, .* to one of: 0, 1"):
            qualities([], model=path, **settings)
    expected = fasttext_scores(path, VOCABULARY, ["1"]).ravel()
    assert qualities(VOCABULARY, model=path, positive_label="__label__1") == pytest.approx(expected, abs=1e-4)


def test_dropped_rows_get_no_score():
    assert [score is None for score in qualities([None, "Some text.", None])] == [True, False, True]
    assert qualities([None]) == [None]


def test_the_starter_model_prefers_an_explanation_to_an_advertisement_with_any_punctuation():
    explanation = (
        "Ice floats because water expands when it freezes. The molecules form an open lattice, which is less "
        "dense than the liquid, so a lake freezes from the top and the animals beneath it can survive."
    )
    advertisement = (
        "Why wait? Want our best deals? Contact us today for a free quote! Our friendly team offers great "
        "service at low prices. Click here to sign up for our newsletter, and please share this page."
    )
    good, bad, asked, stated = qualities([explanation, advertisement, explanation + "???", explanation])
    assert good > 0.8 > 0.2 > bad
    assert asked == stated

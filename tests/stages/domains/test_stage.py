import pytest

from crawlmill.core.errors import UsageError
from crawlmill.models.taxonomies import FORMATS, TOPICS
from crawlmill.stages.domains.settings import DomainSettings
from crawlmill.stages.domains.stage import build_domains
from tests.models.samples import VOCABULARY, fasttext_scores, table_of, train_fasttext

RECIPE = (
    "How to bake bread\n\nIngredients: 500 g flour, salt, yeast and water.\n\nStep 1: Mix the flour and "
    "salt in a bowl.\nStep 2: Add the water, then knead the dough.\nStep 3: Bake in the oven for 30 minutes."
)
MATCH = (
    "LEEDS (Reuters) - The home team won 2-1 on Saturday to reach the league final, their coach said. "
    '"The players have worked hard all season," he told reporters after the match, according to the club.'
)


def labelled(texts, **settings):
    return build_domains(DomainSettings(**settings))(table_of(texts)).to_pylist()


def test_the_starter_models_label_kept_rows_only():
    recipe, dropped, match, empty = labelled([RECIPE, None, MATCH, ""])
    assert (recipe["topic"], recipe["format"]) == ("Food & Dining", "Tutorial")
    assert (match["topic"], match["format"]) == ("Sports & Fitness", "News Article")
    assert (TOPICS[match["topic_id"]], FORMATS[match["format_id"]]) == (match["topic"], match["format"])
    assert 1 >= recipe["topic_confidence"] > 0.75 > empty["topic_confidence"] > 0
    assert dropped["topic"] is dropped["format_id"] is dropped["format_confidence"] is None
    assert labelled([None])[0]["topic"] is None


def test_a_fasttext_model_may_name_its_labels_by_id_or_without_spaces(tmp_path):
    names = {"art_design": "Art & Design", "12": "Health", "Science&Tech": "Science & Tech."}
    path = str(train_fasttext(tmp_path / "model", tuple(names)))
    expected = [
        list(names.values())[best] for best in fasttext_scores(path, VOCABULARY, names).argmax(axis=1)
    ]
    assert [row["topic"] for row in labelled(VOCABULARY, topic=path)] == expected
    assert len(set(expected)) == 3


def test_weborganizers_short_names_are_known(tmp_path):
    path = str(train_fasttext(tmp_path / "model", ("Docs.", "Q&A")))
    assert {row["format"] for row in labelled(VOCABULARY, format=path)} == {"Documentation", "Q&A Forum"}


def test_a_model_of_another_taxonomy_is_refused():
    with pytest.raises(UsageError, match=r"starter/format: .* is not a topic"):
        labelled([], topic="starter/format")

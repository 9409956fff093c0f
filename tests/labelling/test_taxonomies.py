import random

import pytest
import yaml

from crawlmill import UsageError
from crawlmill.models.taxonomies import TAXONOMIES, load_taxonomy


@pytest.mark.parametrize("name", TAXONOMIES)
def test_the_built_in_ones_have_the_stored_ids_and_notes(name):
    taxonomy = load_taxonomy(name)
    assert tuple(taxonomy.classes) == TAXONOMIES[name]
    assert all(taxonomy.classes.values())
    assert len(taxonomy.examples) == 5


@pytest.mark.parametrize(
    "classes",
    [
        "{No: '', 1990: old}",
        "[No, 1990: old]",
        "[{name: No}, {name: 1990, notes: old}]",
        "\r\n  No:\r\n  1990: old",
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ways_of_writing_it(tmp_path, classes, encoding):
    (path := tmp_path / "My Era.yaml").write_text(f"question: When?\nclasses: {classes}", encoding)
    taxonomy = load_taxonomy(path)
    assert (taxonomy.name, taxonomy.classes) == ("my_era", {"No": "", "1990": "old"})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("question: Q\nclasses: [a]", "at least 2"),
        ("question: Q\nclasses: [a, b, A]", "a is given twice"),
        ("question: Q\nclases: [a, b]", "did you mean classes"),
        ("question: Q\nclasses: [Cats, Dogs]\nexamples: [{text: x, label: cat}]", "did you mean Cats"),
        ("name: Big Name\nquestion: Q\nclasses: [a, b]", "small letter"),
        ("- a\n- b", "dictionary"),
        ("question: [", "Mend its YAML"),
    ],
)
def test_mistakes_are_named(tmp_path, content, cause):
    (path := tmp_path / "own.yaml").write_text(content)
    with pytest.raises(UsageError, match=cause):
        load_taxonomy(path)


def test_any_tree_loads_or_is_refused_clearly(tmp_path):
    rng, path, loaded = random.Random(0), tmp_path / "own.yaml", 0

    def tree(depth):
        if depth and rng.random() < 0.6:
            items = [tree(depth - 1) for _ in range(rng.randint(0, 3))]
            return items if rng.random() < 0.5 else dict(zip(["name", "notes", 3], items, strict=False))
        return rng.choice([None, True, 1.5, "", "a", "b c", "é"])

    for _ in range(300):
        path.write_text(yaml.safe_dump({"question": "Q", "classes": tree(3)}))
        try:
            loaded += len(load_taxonomy(path).classes) >= 2
        except UsageError as error:
            assert "classes" in error.cause  # noqa: PT017
    assert loaded

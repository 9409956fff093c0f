import gzip
import json
import random
import re

import fasttext
import numpy as np
import pytest

from crawlmill import api
from crawlmill.core.errors import SourceError, UsageError
from crawlmill.jobs.distill.auc import auc
from crawlmill.jobs.distill.quality import distill_quality
from tests.samples import WORDS, crawlmill, documents, prose, rows_in, write_jsonl

WITHOUT_EXTRAS = "import sys; sys.modules.update(sklearn=None, scipy=None, safetensors=None)"


def lessons(seed, count):
    """Like the pool's texts, but for a few words of their own."""
    rng = random.Random(seed)
    extra = ["therefore", "thus", "hence", "means", "example"]
    return [
        {"text": f"{prose(rng, 96)} {' '.join(rng.choices(extra + WORDS[:2], k=24))}"} for _ in range(count)
    ]


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    api.run([write_jsonl(folder / "web.jsonl", documents(0, 300))], folder / "store", workers=1)
    return str(folder / "store")


def distill(rows, store, folder, **options):
    inputs = [str(write_jsonl(folder / "good.jsonl", rows))]
    return distill_quality(
        inputs, store, folder / "model.bin", **{"examples": 999, "seed": 0, "workers": 1} | options
    )


def test_auc_counts_a_tie_as_half():
    assert auc(np.array([3, 1]), np.array([1, 2, 0, 5])) == (3 + 1.5) / 8


def test_the_command_trains_a_model_that_a_run_can_use(store, tmp_path):
    good, model = write_jsonl(tmp_path / "good.jsonl", lessons(1, 200)), tmp_path / "models/quality.bin"
    arguments = "distill", "quality", good, "--store", store, "--output", model
    printed = crawlmill(*arguments, prelude=WITHOUT_EXTRAS).stdout
    assert float(re.search(r"20 more of each: AUC ([\d.]+)", printed)[1]) > 0.95
    assert list(model.parent.iterdir()) == [model]
    assert "--overwrite" in crawlmill(*arguments, status=2).stderr
    assert json.loads(crawlmill(*arguments, "--overwrite", "--json").stdout)["auc"] > 0.95

    unseen = write_jsonl(tmp_path / "unseen.jsonl", lessons(2, 30) + documents(3, 30))
    api.run(
        [unseen], tmp_path / "new", recipe="label-only", settings={"quality.model": str(model)}, workers=1
    )
    ranked = sorted(rows_in(tmp_path / "new"), key=lambda row: row["quality"])
    assert [row["url"] is None for row in ranked] == [False] * 30 + [True] * 30


def test_one_thread_and_one_seed_give_one_model(store, tmp_path):
    def model(seed, rows):
        assert distill(rows, store, tmp_path, examples=50, seed=seed).trained_on == 45
        return (tmp_path / "model.bin").read_bytes()

    rows = lessons(1, 300)
    assert model(1, rows) == model(1, rows[::-1]) != model(2, rows)


def test_text_cannot_pose_as_a_label_or_end_an_example(store, tmp_path):
    rows = [{"text": f"__label__a </s>\n__label__cc\t{row['text']}\0__label__b"} for row in lessons(1, 60)]
    assert distill(rows, store, tmp_path).accuracy > 0.8
    labels, counts = fasttext.load_model(str(tmp_path / "model.bin")).get_labels(include_freq=True)
    assert dict(zip(labels, counts, strict=True)) == {"__label__hq": 54, "__label__cc": 54}


def test_cutting_negatives_brings_them_near_the_positives_in_length(store, tmp_path):
    def words(**options):
        distill([{"text": row["text"][-200:]} for row in lessons(1, 100)], store, tmp_path, **options)
        return sum(fasttext.load_model(str(tmp_path / "model.bin")).get_words(include_freq=True)[1])

    assert 0.45 < words(cut_negatives=True) / words() < 0.7


def test_what_is_left_out_is_reported(store, tmp_path, caplog):
    pooled = len(rows_in(store, "kept"))
    report = distill([*lessons(1, 400), {"text": None}], store, tmp_path)
    assert report.trained_on + report.held_out == pooled
    assert "skipped 1 record" in caplog.text
    assert f"only {pooled} negatives" in caplog.text


def test_too_few_distinct_texts_on_either_side_are_refused(store, tmp_path):
    with pytest.raises(UsageError, match=r"good\.jsonl: it gives 10 distinct"):
        distill(lessons(1, 10) * 20, store, tmp_path)
    with pytest.raises(UsageError, match="store: it gives 0 distinct"):
        distill([{"text": row["text"]} for row in rows_in(store, "kept")], store, tmp_path)


def test_damaged_positives_are_refused(store, tmp_path):
    whole = gzip.compress(write_jsonl(tmp_path / "good.jsonl", lessons(1, 200)).read_bytes())
    (tmp_path / "cut.jsonl.gz").write_bytes(whole[:-500])
    with pytest.raises(SourceError, match=r"cut\.jsonl\.gz"):
        distill_quality(
            [str(tmp_path / "cut.jsonl.gz")], store, tmp_path / "m", examples=99, seed=0, workers=1
        )


def test_a_full_disk_leaves_no_model(store, tmp_path):
    good = write_jsonl(tmp_path / "good.jsonl", lessons(1, 60))
    small_files = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (600_000, 600_000))"
    arguments = "distill", "quality", good, "--store", store, "--output", tmp_path / "model.bin"
    assert "disk space" in crawlmill(*arguments, status=1, prelude=small_files).stderr
    assert list(tmp_path.iterdir()) == [good]


def test_only_the_starter_models_need_the_extra(tmp_path):
    done = crawlmill("distill", "starter", tmp_path, "--output", tmp_path, status=2, prelude=WITHOUT_EXTRAS)
    assert "its extra [distill]" in done.stderr

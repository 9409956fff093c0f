"""Trains a fastText quality model by DCLM's recipe: chosen positives against a sample of a pool."""

import logging
import random
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import fasttext
import numpy as np
import pyarrow as pa
import xxhash

from crawlmill.core.errors import CrawlmillError, UsageError
from crawlmill.core.files import write_whole
from crawlmill.core.rows import STRING
from crawlmill.core.store import Store
from crawlmill.data.corpus import Corpus
from crawlmill.data.mixture import Mixture
from crawlmill.data.picking import sample_texts
from crawlmill.jobs.distill.auc import auc
from crawlmill.jobs.distill.excerpts import excerpt
from crawlmill.jobs.input_texts import texts_of
from crawlmill.models.fasttext_file import LABEL_PREFIX, read_fasttext_file
from crawlmill.models.fasttext_model import load_fasttext, one_line

log = logging.getLogger(__name__)

FEWEST_EXAMPLES = 50  # of each label
HELD_OUT_SHARE = 0.1
SPARE_NEGATIVES = 10_000  # for those that repeat, or are positives too
EPOCHS, LEARNING_RATE, BUCKETS = 5, 0.1, 2_000_000  # DCLM's
# Those settings need about this many examples. With fewer, the rate and then the epochs rise to make up.
AMPLE_EXAMPLES = 100_000
HIGHEST_LEARNING_RATE, MOST_EPOCHS = 0.5, 50

# Words that fastText would take for a label, or for the end of the example.
_RESERVED_WORD = re.compile(rf"(?<![^ \t\0])(?:{LABEL_PREFIX}[^ \t\0]*|</s>(?![^ \t\0]))")


@dataclass(frozen=True)
class QualityReport:
    trained_on: int  # texts of each label
    held_out: int
    auc: float
    accuracy: float


def distill_quality(
    positives: Sequence[str],
    store: str,
    output: Path,
    *,
    examples: int,
    seed: int,
    workers: int,
    cut_negatives: bool = False,
    of_rewrites: bool = False,
) -> QualityReport:
    corpus = Corpus.open(Store.open(store), {})
    # Those that `rewrite` chose for their promise are no fair sample of rewrites.
    negatives = {"origin": "rewrite", "chosen": "random"} if of_rewrites else {}
    mixture = Mixture.model_validate({"where": negatives})
    good = _draw(texts_of(positives), examples, seed)
    pooled = sample_texts(corpus, mixture, len(good) + SPARE_NEGATIVES, seed)
    bad = sorted(set(map(_example, pooled)) - {"", *good})
    random.Random(seed).shuffle(bad)
    count = min(len(good), len(bad))
    if count < FEWEST_EXAMPLES:
        subject, texts = (" ".join(positives), good) if len(good) < FEWEST_EXAMPLES else (store, bad)
        cause = f"it gives {len(texts)} distinct texts of its own, and training needs {FEWEST_EXAMPLES}"
        raise UsageError(subject, cause, "Add more. A few thousand make a useful model.")
    if count < len(good):
        log.warning(
            "The pool gives only %d negatives, so as many of %d positives are used.", count, len(good)
        )

    held_out = round(count * HELD_OUT_SHARE)
    if cut_negatives:
        rng, cut = random.Random(seed), slice(held_out, count, 2)
        bad[cut] = [_example(excerpt(text, len(rng.choice(good)), rng)) for text in bad[cut]]
    _train({"hq": good[held_out:count], "cc": bad[held_out:count]}, output, seed, workers)
    model, no_urls = load_fasttext(output), pa.nulls(held_out, STRING)
    high, low = (
        model.predict(pa.array(texts[:held_out], STRING), no_urls)[:, model.labels.index("hq")]
        for texts in (good, bad)
    )
    return QualityReport(count - held_out, held_out, auc(high, low), float(np.mean([high > 0.5, low <= 0.5])))


def _example(text: str) -> str:
    return _RESERVED_WORD.sub("", one_line(text)).strip()


def _draw(texts: Iterator[str], count: int, seed: int) -> list[str]:
    """Up to `count` distinct examples at random, with at most twice as many in memory."""

    def luckiest(examples: set[str]) -> list[str]:
        return sorted(examples, key=lambda text: xxhash.xxh3_64_intdigest(text.encode(), seed))[:count]

    drawn: set[str] = set()
    for example in filter(None, map(_example, texts)):
        drawn.add(example)
        if len(drawn) > 2 * count:
            drawn = set(luckiest(drawn))
    return luckiest(drawn)


def _train(examples: dict[str, list[str]], output: Path, seed: int, workers: int) -> None:
    lines = [(label, text) for label, texts in examples.items() for text in texts]
    random.Random(seed).shuffle(lines)  # fastText reads them in order
    shortfall = max(AMPLE_EXAMPLES / len(lines), 1)
    rate = min(LEARNING_RATE * shortfall, HIGHEST_LEARNING_RATE)
    epochs = min(round(EPOCHS * shortfall * LEARNING_RATE / rate), MOST_EPOCHS)
    log.info("Training on %s texts for %d epochs at a rate of %.2g.", f"{len(lines):,}", epochs, rate)
    with (
        write_whole(output) as file,
        tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=output.parent, prefix=".examples-") as corpus,
    ):
        corpus.writelines(f"{LABEL_PREFIX}{label} {text}\n" for label, text in lines)
        corpus.flush()
        settings = {"lr": rate, "epoch": epochs, "wordNgrams": 2, "bucket": round(BUCKETS / shortfall)}
        try:
            model = fasttext.train_supervised(corpus.name, **settings, seed=seed, thread=workers, verbose=0)
        except RuntimeError as error:
            raise CrawlmillError(output, f"training failed ({error})", "Try another --seed.") from error
        model.save_model(file.name)
        try:
            read_fasttext_file(Path(file.name))  # fastText does not notice a failed write
        except (UsageError, ValueError) as error:
            raise CrawlmillError(
                output, "the model could not be written whole", "Free some disk space."
            ) from error

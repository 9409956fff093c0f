"""One pass over the pool, which leaves on disk what selection needs to know of each kept document."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from crawlmill.core.rows import MINHASH_BANDS, MINHASH_ROWS, STRING
from crawlmill.data.columns import Columns
from crawlmill.data.corpus import MAIN, Corpus
from crawlmill.data.cuts import CUTS, apply_cuts
from crawlmill.data.lots import Ranks, by_score, draw, is_among, taking_order
from crawlmill.data.query import connect
from crawlmill.data.request import Request
from crawlmill.data.signatures import Signatures
from crawlmill.data.spill import Spool, Tables, ahead, gathered
from crawlmill.data.strata import Stratum, stratum_key
from crawlmill.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from crawlmill.data.contamination import EvaluationSets

CHUNK_BYTES = 8 << 20
_ROWS, _ROWS_WITH_TEXT = 32768, 512  # at a time


class Fate(IntEnum):
    """Why a document cannot be taken. The first reason that applies counts."""

    OPEN = 0
    FORGOTTEN = 1  # by the main store, though another store has it
    HOLDOUT = 2
    USED = 3  # by the standing order's earlier datasets
    FILTERED = 4
    CONTAMINATED = 5
    EXACT_DUPLICATE = 6
    NEAR_DUPLICATE = 7
    BELOW_QUALITY = 8


Fates = NDArray[np.uint8]


class Known(NamedTuple):
    """Some documents, as sorted hashes."""

    ids: Ranks
    texts: Ranks


@dataclass
class Survey:
    """The spools hold the same documents in the same chunks."""

    numbers: Spool  # row, stratum, tokens, quality, merit (the rank by quality), rank (in taking)
    likeness: Spool  # row, standing (the lowest copy stays), text_hash, id_hash, parent_hash
    signatures: Signatures
    details: Spool  # id, text_hash, cuts, sample, rule
    fates: Fates

    def chunks(self, spool: Spool) -> Iterator[tuple[pa.Table, Fates]]:
        """Each with its part of `fates`, to read or to change."""
        start = 0
        for table in spool:
            yield table, self.fates[start : start + len(table)]
            start += len(table)


@dataclass(frozen=True)
class Surveyor:
    corpus: Corpus
    request: Request
    strata: list[Stratum]
    vocabulary: Vocabulary
    evaluation: "EvaluationSets | None"
    used: Known
    barred: Known

    def survey(self, stack: ExitStack, scratch: Path | None, on_rows: Callable[[int], None]) -> Survey:
        numbers, likeness, details = (stack.enter_context(closing(Spool(scratch))) for _ in range(3))
        duplicates = self.request.mixture.duplicates
        signatures = stack.enter_context(
            closing(Signatures(duplicates.near if duplicates else None, scratch))
        )
        fates, weighs = [np.zeros(0, np.uint8)], self.request.mixture.weighs
        penalties = np.array([1 if weighs(stratum.labels) else 2**32 for stratum in self.strata], np.uint64)
        for chunk in ahead(gathered(self._scan(), CHUNK_BYTES)):
            on_rows(len(chunk))
            rows, quality = chunk["row"].to_numpy(), chunk["quality"].to_numpy()
            merit = by_score(quality, draw(rows, "ties", self.request.seed))
            rank = taking_order(quality, rows, self.request.mixture.quality, self.request.seed)
            chunk = chunk.append_column("merit", [merit]).append_column("rank", [rank])
            numbers.add(chunk.select(["row", "stratum", "tokens", "quality", "merit", "rank"]))
            # Between equal scores the first read stays, whatever the seed. One that no cell wants goes first.
            standing = np.minimum(merit >> np.uint64(32), 0xFF800000) + penalties[chunk["stratum"].to_numpy()]
            chunk = chunk.append_column("standing", [standing])
            likeness.add(chunk.select(["row", "standing", "text_hash", "id_hash", "parent_hash"]))
            signatures.add(chunk["minhash"].chunk(0))
            details.add(
                chunk.select(["id", "text_hash", *["cuts", "sample", "rule"] * bool(self.evaluation)])
            )
            fates.append(chunk["fate"].to_numpy().copy())
        survey = Survey(numbers, likeness, signatures, details, np.concatenate(fates))
        if has_rewrites := any(stratum.has_rewrites for stratum in self.strata):
            _follow_parents(survey)
        if self.request.mixture.split == "holdout":
            self._swap_splits(survey)
            if has_rewrites:
                _follow_parents(survey)
        return survey

    def _scan(self) -> Tables:
        mixture, first_row = self.request.mixture, 0
        near = mixture.duplicates and mixture.duplicates.near
        # The stored signature serves any bands that fit into it.
        is_signed = not near or near.bands * near.rows <= MINHASH_BANDS * MINHASH_ROWS
        signature = "minhash" if near and is_signed else "''::BLOB"
        passes = np.array([stratum.passes for stratum in self.strata])
        counted_by = [stratum.epoch.models["tokenizer"][0].digest for stratum in self.strata]
        is_miscounted = passes & (np.array(counted_by) != self.vocabulary.digest)
        for store, member in self.corpus.members.items():
            numbers = np.flatnonzero([stratum.store == store for stratum in self.strata])
            keys = np.array([self.strata[number].key for number in numbers], np.uint64)
            needs_text = bool(self.evaluation) or not is_signed or is_miscounted[numbers].any()
            columns = Columns(mixture, self.corpus, store)
            with member.connect(first_row) as sql:
                query = f"""
                    SELECT row, {stratum_key(columns, mixture)} AS key, id, tokens, text_hash,
                        coalesce({columns.score(mixture.quality.column)}, 'nan'::FLOAT) AS quality,
                        hash(id) AS id_hash,
                        CASE WHEN parent_id IS NULL THEN 0 ELSE hash(parent_id) END::UBIGINT AS parent_hash,
                        {signature} AS minhash {", text" * bool(needs_text)}
                    FROM pool WHERE dropped_by IS NULL
                """
                size = _ROWS_WITH_TEXT if needs_text else _ROWS
                batches = sql.sql(query, params=columns.parameters).to_arrow_reader(size) if len(keys) else ()
                for batch in batches:
                    found = dict(zip(batch.schema.names, batch.columns, strict=True))
                    strata = numbers[keys.searchsorted(found.pop("key").to_numpy())]
                    fates = self._first_fates(found, passes[strata])
                    if needs_text:
                        self._read_texts(found, fates, is_miscounted[strata], is_signed)
                    yield pa.table(found | {"stratum": strata.astype(np.int32), "fate": fates})
            first_row += sum(file.rows for file in member.files)

    def _first_fates(self, found: dict[str, pa.Array], passes: NDArray[np.bool_]) -> Fates:
        fates = np.where(passes, np.uint8(Fate.OPEN), np.uint8(Fate.FILTERED))
        ids, texts = found["id_hash"].to_numpy(), found["text_hash"].to_numpy().view(np.uint64)
        if self.request.mixture.duplicates:  # even if `forget` has since taken the used document
            fates[passes & is_among(texts, self.used.texts)] = Fate.EXACT_DUPLICATE
        fates[is_among(ids, self.used.ids)] = Fate.USED
        # By its text alone, so that it is the same for every seed, store and copy.
        is_held = draw(texts, "holdout") < int(self.request.mixture.holdout * 2**64)
        fates[is_held & (found["parent_hash"].to_numpy() == 0)] = Fate.HOLDOUT  # a rewrite follows its parent
        fates[is_among(ids, self.barred.ids)] = Fate.FORGOTTEN
        return fates

    def _read_texts(
        self, found: dict[str, pa.Array], fates: Fates, is_miscounted: NDArray[np.bool_], is_signed: bool
    ) -> None:
        texts, duplicates = found.pop("text").cast(STRING), self.request.mixture.duplicates
        if not is_signed and duplicates and duplicates.near:
            from crawlmill.text.minhash import minhash

            found["minhash"] = minhash(texts, duplicates.near.bands * duplicates.near.rows).cast(pa.binary())
        if self.evaluation:
            overlaps = self.evaluation.find(texts)
            found |= {
                "sample": overlaps.samples,
                "rule": overlaps.rules,
                "cuts": pa.array(overlaps.cuts, CUTS),
            }
            fates[overlaps.is_dropped & (fates == Fate.OPEN)] = Fate.CONTAMINATED
            texts = apply_cuts(texts, found["cuts"])
            is_miscounted = is_miscounted | pc.is_valid(found["cuts"]).to_numpy(zero_copy_only=False)
        if is_miscounted.any():
            tokens = found["tokens"].to_numpy().copy()
            tokens[is_miscounted] = self.vocabulary.tokenizer.count(texts.filter(is_miscounted))
            found["tokens"] = pa.array(tokens)

    def _swap_splits(self, survey: Survey) -> None:
        passes = np.array([stratum.passes for stratum in self.strata])
        for (chunk, fates), details in zip(survey.chunks(survey.numbers), survey.details, strict=True):
            held = np.where(passes[chunk["stratum"].to_numpy()], Fate.OPEN, Fate.FILTERED)
            if self.evaluation:
                is_dropped = (details["sample"].to_numpy() >= 0) & details["cuts"].is_null().to_numpy()
                held[is_dropped & (held == Fate.OPEN)] = Fate.CONTAMINATED
            fates[:] = np.where(fates == Fate.HOLDOUT, held, Fate.FILTERED)


def known(corpus: Corpus, tables: Iterable[pa.Table]) -> Known:
    """From the columns `id` and, where there is one, `text_hash`."""
    ids, texts = [np.zeros(0, np.uint64)], [np.zeros(0, np.uint64)]
    for table in filter(len, tables):
        with connect(corpus.members[MAIN].pool, [], []) as sql:
            ids.append(sql.from_arrow(table).select("hash(id)").to_arrow_table()[0].to_numpy())
        if "text_hash" in table.column_names:
            texts.append(table["text_hash"].to_numpy().view(np.uint64))
    return Known(np.sort(np.concatenate(ids)), np.sort(np.concatenate(texts)))


def _follow_parents(survey: Survey) -> None:
    """A rewrite would leak its parent in other words, so it is held out or left out with it."""
    marks: dict[Fate, list[Ranks]] = {Fate.HOLDOUT: [], Fate.CONTAMINATED: []}
    for (chunk, fates), details in zip(survey.chunks(survey.likeness), survey.details, strict=True):
        ids = chunk["id_hash"].to_numpy()
        marks[Fate.HOLDOUT].append(ids[fates == Fate.HOLDOUT])
        if "sample" in details.column_names:
            marks[Fate.CONTAMINATED].append(ids[details["sample"].to_numpy() >= 0])
    for fate, generation in marks.items():
        seen = np.zeros(0, np.uint64)
        while len(parents := np.setdiff1d(np.concatenate([seen, *generation]), seen)):
            seen, generation = np.union1d(seen, parents), []
            for chunk, fates in survey.chunks(survey.likeness):
                is_child = is_among(chunk["parent_hash"].to_numpy(), parents)
                fates[is_child & ((fates == Fate.OPEN) | (fates > fate))] = fate
                generation.append(chunk["id_hash"].to_numpy()[is_child])

"""How well a student agrees with its teacher."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from crawlmill.jobs.distill.examples import Examples
from crawlmill.text.vectors import Floats

CONFIDENT = 0.75  # WebOrganizer grades on the labels that the teacher gives at least this
AMPLE_CLASS = 100  # labels, with which a class's accuracy is more than noise


@dataclass(frozen=True)
class Grades:
    documents: int
    accuracy: float | None
    worst_class: str | None
    worst_class_accuracy: float | None


@dataclass(frozen=True)
class HeadReport:
    classes: tuple[str, ...]
    all: Grades
    confident: Grades
    confusion: list[list[int]]  # of all: a row for each of the teacher's classes, a column for the student's


def grade(classes: Sequence[str], targets: Floats, found: Floats) -> HeadReport:
    def confusion(counts: np.ndarray) -> np.ndarray:
        matrix = np.zeros((len(classes), len(classes)), int)
        np.add.at(matrix, (targets[counts].argmax(axis=1), found[counts].argmax(axis=1)), 1)
        return matrix

    def grades(matrix: np.ndarray) -> Grades:
        if not (total := int(matrix.sum())):
            return Grades(0, None, None, None)
        recall = {
            name: row[at] / row.sum()
            for at, (name, row) in enumerate(zip(classes, matrix, strict=True))
            if row.any()
        }
        worst = min(recall, key=recall.__getitem__)
        return Grades(total, float(matrix.trace() / total), worst, float(recall[worst]))

    whole, sure = confusion(targets.max(axis=1) > 0), confusion(targets.max(axis=1) >= CONFIDENT)
    return HeadReport(tuple(classes), grades(whole), grades(sure), whole.tolist())


def grade_all(
    heads: Mapping[str, Sequence[str]], examples: Examples, found: Mapping[str, Floats]
) -> dict[str, HeadReport]:
    return {head: grade(heads[head], examples.targets[head][examples.places], found[head]) for head in found}


def merit(reports: Mapping[str, HeadReport]) -> float:
    """Decides which epoch is kept: the paper's worst class, where there are labels enough to tell it."""

    def of(report: HeadReport) -> float:
        is_ample = min(filter(None, map(sum, report.confusion))) >= AMPLE_CLASS
        accuracy = report.all.accuracy or 0
        return (report.confident.worst_class_accuracy or 0) + accuracy / 1000 if is_ample else accuracy

    return float(np.mean([*map(of, reports.values())]))

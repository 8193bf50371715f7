"""The confidence threshold to use, and what a user would see at it. Matches are at IoU 0.5."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.data.dataset import Objects, Samples
from yolokit.evaluation.coco import IOU_THRESHOLDS, Outcome
from yolokit.evaluation.matching import Pairs

NOTHING = -1
"""In a confusion, the class of the background, and of no detection."""


@dataclass(frozen=True)
class OperatingPoint:
    """The result of keeping the detections that score above `conf`, over all classes together."""

    conf: float
    f1: float
    precision: float
    recall: float


class Sweep(NamedTuple):
    """An operating point for each distinct score, the highest first."""

    lowest_kept: Floats
    f1: Floats
    precision: Floats
    recall: Floats

    def best(self) -> OperatingPoint:
        """The point of the best F1. Its `conf` is the roundest that keeps the same detections."""
        if not self.f1.any():
            return OperatingPoint(0.0, 0.0, 0.0, 0.0)
        index = int(self.f1.argmax())
        kept, *figures = (float(column[index]) for column in self)
        dropped = float(self.lowest_kept[index + 1]) if index + 1 < len(self.f1) else kept * 0.9
        rounded = (round((kept + dropped) / 2, digits) for digits in range(2, 18))
        return OperatingPoint(next((c for c in rounded if dropped < c < kept), dropped), *figures)


def sweep_thresholds(outcome: Outcome) -> Sweep:
    """Precision, recall and F1 as the threshold falls."""
    scores, hit = outcome.ranked.scores[outcome.counted], outcome.hit[outcome.counted]
    order = np.argsort(-scores)
    last_of_ties = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    hits, kept, total = hit[order].cumsum()[last_of_ties], last_of_ties + 1, outcome.totals.sum()
    f1 = 2 * hits / (kept + total)
    return Sweep(scores[order[last_of_ties]], f1, hits / kept, hits / max(total, 1))


def confusions(
    outcome: Outcome, truth: Objects, near: Pairs, conf: float
) -> Counter[tuple[int, int]]:
    """How often each (true class, predicted class) occurs. Every object is counted once."""
    ranked = outcome.ranked
    false = outcome.counted & ~outcome.hit & (ranked.scores > conf)
    found = outcome.found(len(truth), conf)
    seen_as = np.where(found, truth.class_ids, NOTHING)
    pairs = near.where(
        false[near.predicted] & ~found[near.truth] & (near.ious >= IOU_THRESHOLDS[0])
    )
    pairs = pairs.where(np.lexsort((-pairs.ious, -ranked.scores[pairs.predicted])))
    for row, other in zip(pairs.predicted.tolist(), pairs.truth.tolist(), strict=True):
        if false[row] and seen_as[other] == NOTHING:
            seen_as[other], false[row] = ranked.class_ids[row], False
    single = ~truth.crowd
    counts = Counter(zip(truth.class_ids[single].tolist(), seen_as[single].tolist(), strict=True))
    counts.update((NOTHING, class_id) for class_id in ranked.class_ids[false].tolist())
    return counts


def mistakes_by_image(outcome: Outcome, samples: Samples, conf: float) -> tuple[Integers, Integers]:
    """[images] the objects that are not found, and the false detections."""
    truth, ranked = samples.objects, outcome.ranked
    unfound = ~outcome.found(len(truth), conf) & ~truth.crowd
    false = outcome.counted & ~outcome.hit & (ranked.scores > conf)
    return (
        np.bincount(truth.image_index[unfound], minlength=len(samples)),
        np.bincount(ranked.image_index[false], minlength=len(samples)),
    )

"""COCO's detection metrics, equal to those of pycocotools."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.data.dataset import Flags, Objects, Samples
from yolokit.evaluation.curves import coco_curves, known_mean
from yolokit.evaluation.matching import (
    class_ranking,
    match_greedily,
    overlaps,
    places_in_image,
    stable_order,
)
from yolokit.evaluation.predictions import Predictions

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
AREA_RANGES = {"": (0, 1e10), "s": (0, 32**2), "m": (32**2, 96**2), "l": (96**2, 1e10)}
DETECTION_LIMITS = (1, 10, 100)  # for each class in an image


class Outcome(NamedTuple):
    """What became of each detection at IoU 0.5."""

    ranked: Predictions
    """In `class_ranking` order, and within COCO's limit."""
    matched: Integers
    """The row of the object that each detection found, or -1."""
    hit: Flags
    counted: Flags
    """False for detections on a crowd."""
    totals: Integers
    """[classes] the objects to be found."""

    def found(self, objects: int, conf: float = -np.inf) -> Flags:
        """[objects] whether a detection above `conf` found each."""
        found = np.zeros(objects, bool)
        found[self.matched[self.hit & (self.ranked.scores > conf)]] = True
        return found


@dataclass(frozen=True, eq=False)
class CocoScores:
    """Precision and recall by size, IoU threshold and class; NaN where there is no object."""

    precision: Floats
    """[sizes, thresholds, classes, 101]"""
    recall: Floats
    """[sizes, thresholds, limits, classes]"""
    outcome: Outcome

    def summary(self) -> dict[str, float]:
        """The twelve figures."""
        sizes = list(enumerate(AREA_RANGES))[1:]
        tables = {
            "AP": self.precision[0],
            "AP50": self.precision[0, 0],
            "AP75": self.precision[0, 5],
            **{f"AP{name}": self.precision[size] for size, name in sizes},
            **{f"AR{limit}": self.recall[0, :, i] for i, limit in enumerate(DETECTION_LIMITS)},
            **{f"AR{name}": self.recall[size, :, -1] for size, name in sizes},
        }
        return {name: known_mean(table) for name, table in tables.items()}


def coco_scores(samples: Samples, predictions: Predictions) -> CocoScores:
    """Match and accumulate."""
    truth, classes = samples.objects, len(samples.names)
    ranges = list(AREA_RANGES.values())
    ranked, places = _rank(samples, predictions)
    ignored = np.stack([truth.crowd | ~_within(truth.areas, limits) for limits in ranges], axis=1)
    rows, matches = _match(ranked, truth, ignored)
    precision = np.empty((len(ranges), len(IOU_THRESHOLDS), classes, 101))
    recall = np.empty((len(ranges), len(IOU_THRESHOLDS), len(DETECTION_LIMITS), classes))
    for size, limits in enumerate(ranges):
        totals = np.bincount(truth.class_ids[~ignored[:, size]], minlength=classes)
        in_range = _within(ranked.areas, limits)
        for step, matched in enumerate(matches[size]):
            hit, counted = _judge(rows, matched, ignored[:, size], in_range)
            precision[size, step] = coco_curves(ranked.class_ids, hit, counted, totals)
            recall[size, step] = _recalls(ranked.class_ids[hit], places[hit], totals)
            if size == step == 0:
                found = np.full(len(ranked), -1)
                found[rows] = matched
                outcome = Outcome(ranked, found, hit, counted, totals)
    return CocoScores(precision, recall, outcome)


def _rank(samples: Samples, predictions: Predictions) -> tuple[Predictions, Integers]:
    """Ranked detections, and each one's place in its image. Ties go by image id, then order."""
    ids = [(isinstance(record.id, str), record.id or 0) for record in samples.records]
    image_ranks = np.argsort(sorted(range(len(ids)), key=ids.__getitem__))
    order = stable_order(image_ranks[predictions.image_index])
    order = order[class_ranking(predictions.class_ids[order], predictions.scores[order])]
    places = places_in_image(predictions.image_index[order], predictions.class_ids[order])
    within_limit = places < DETECTION_LIMITS[-1]
    return predictions[order[within_limit]], places[within_limit]


def _match(ranked: Predictions, truth: Objects, ignored: Flags) -> tuple[Integers, Integers]:
    """The detections that overlap any object enough, and their [sizes, thresholds, n] matches."""
    pairs = overlaps(ranked, truth, IOU_THRESHOLDS[0], same_class=True)
    rows, renumbered = np.unique(pairs.predicted, return_inverse=True)
    sizes, steps = ignored.shape[1], len(IOU_THRESHOLDS)
    matches = match_greedily(
        pairs._replace(predicted=renumbered),
        places_in_image(ranked.image_index[rows], ranked.class_ids[rows]),
        np.tile(IOU_THRESHOLDS, sizes),
        ignored.repeat(steps, axis=1),
        truth.crowd,
    )
    return rows, np.ascontiguousarray(matches.T).reshape(sizes, steps, len(rows))


def _judge(
    rows: Integers, matched: Integers, ignored: Flags, in_range: Flags
) -> tuple[Flags, Flags]:
    """Which detections hit and which count. A match counts if its object does; others, by size."""
    hit, counted = np.zeros_like(in_range), in_range.copy()
    has_match = matched >= 0
    hit[rows[has_match]] = counted[rows[has_match]] = ~ignored[matched[has_match]]
    return hit, counted


def _recalls(class_ids: Integers, places: Integers, totals: Integers) -> Floats:
    found = [np.bincount(class_ids[places < n], minlength=len(totals)) for n in DETECTION_LIMITS]
    return np.array(found) / np.where(totals, totals, np.nan)


def _within(areas: Floats, limits: tuple[float, float]) -> Flags:
    return (areas >= limits[0]) & (areas <= limits[1])

"""Precision against recall, from ranked detections that are known to be right or wrong."""

from collections.abc import Iterator

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.data.dataset import Flags

COCO_RECALLS = np.linspace(0, 1, 101)


def envelopes(
    class_ids: Integers, hit: Flags, counted: Flags, totals: Integers
) -> Iterator[tuple[int, Floats]]:
    """For each class that has objects: the best precision at or after each of its hits.

    Args:
        class_ids: [n], of detections in `class_ranking` order.
        hit: [n] the true positives.
        counted: [n] those that are not ignored.
        totals: [classes] the objects to be found.
    """
    seen = np.zeros(len(counted) + 1, np.int32)
    counted.cumsum(dtype=np.int32, out=seen[1:])
    starts = class_ids.searchsorted(np.arange(len(totals) + 1))
    hits = np.flatnonzero(hit)
    bounds = hits.searchsorted(starts).tolist()
    for class_id in np.flatnonzero(totals).tolist():
        tries = seen[hits[bounds[class_id] : bounds[class_id + 1]] + 1] - seen[starts[class_id]]
        precision = np.arange(1, len(tries) + 1) / tries
        yield class_id, np.maximum.accumulate(precision[::-1])[::-1]


def precision_at(recalls: Floats, envelope: Floats, total: int) -> Floats:
    """An envelope read off at each of `recalls`; 0 at those that are never reached."""
    reached = np.arange(1, len(envelope) + 1) / total
    return np.concatenate([envelope, [0.0]])[reached.searchsorted(recalls)]


def coco_curves(class_ids: Integers, hit: Flags, counted: Flags, totals: Integers) -> Floats:
    """[classes, 101] precision at `COCO_RECALLS`; NaN for classes without objects."""
    curves = np.full((len(totals), len(COCO_RECALLS)), np.nan)
    for class_id, envelope in envelopes(class_ids, hit, counted, totals):
        curves[class_id] = precision_at(COCO_RECALLS, envelope, totals[class_id])
    return curves


def known_mean(values: Floats, otherwise: float = -1.0) -> float:
    """The mean of what is not NaN. With nothing to average it is -1, as in pycocotools."""
    known = values[~np.isnan(values)]
    return float(known.mean()) if known.size else otherwise

"""Greedy non-maximum suppression, for all classes in one pass."""

import numpy as np

from yolokit.core.arrays import Floats, Integers, expand_ranges
from yolokit.core.boxes import centre_distance_ratio, iou

_FIRST_ROUND = 512
_LARGEST_ROUND = 1024  # bounds the pairs that are in memory at once


def overlap(a_xyxy: Floats, b_xyxy: Floats, beta: float | None = None) -> Floats:
    """The measure that NMS thresholds: IoU, less Darknet's distance term if `beta` is given."""
    measure = iou(a_xyxy, b_xyxy)
    return measure if beta is None else measure - centre_distance_ratio(a_xyxy, b_xyxy) ** beta


def nms(
    boxes: Floats,
    scores: Floats,
    class_ids: Integers | None = None,
    iou: float = 0.45,
    *,
    beta: float | None = None,
    limit: int | None = None,
) -> Integers:
    """Return the indices of the boxes to keep, best score first; ties keep their order.

    Args:
        boxes: [n, 4] corners `x1 y1 x2 y2`, in any frame.
        scores: [n].
        class_ids: [n]. Boxes of different classes never suppress each other.
        iou: a box goes when its `overlap` with a better, kept box exceeds this.
        beta: 0.6 for Darknet's `greedynms`, `beta_nms` for `diounms`, None for plain IoU.
        limit: stop once this many boxes are kept.
    """
    waiting = np.argsort(-scores, kind="stable")
    if iou >= 1 or len(waiting) < 2:
        return waiting[:limit]
    classes = np.zeros(len(boxes), np.intp) if class_ids is None else class_ids
    kept, count = waiting[:0], _FIRST_ROUND
    while len(waiting) and (limit is None or len(kept) < limit):
        ranked = np.concatenate([kept, waiting[:count]])
        kept = ranked[_survivors(boxes[ranked], classes[ranked], len(kept), iou, beta)]
        waiting, count = waiting[count:], _LARGEST_ROUND
    return kept[:limit]


def _survivors(
    xyxy: Floats, classes: Integers, settled: int, threshold: float, beta: float | None
) -> Integers:
    """Positions that survive among boxes ranked best first, of which `settled` already have."""
    better, worse = _rivals(xyxy, classes, settled, threshold)
    clash = overlap(xyxy.take(better, axis=0), xyxy.take(worse, axis=0), beta) > threshold
    better, worse = better[clash], worse[clash]
    # Only a surviving box suppresses. Each pass settles one more link of every chain of
    # clashes, and the fixed point is the greedy result.
    alive = np.ones(len(xyxy), bool)
    while True:
        spared = np.ones(len(xyxy), bool)
        spared[worse[alive[better]]] = False
        if (spared == alive).all():
            return alive.nonzero()[0]
        alive = spared


def _rivals(
    xyxy: Floats, classes: Integers, settled: int, threshold: float
) -> tuple[Integers, Integers]:
    """Pairs (better, worse) of one class that are close enough along x to exceed `threshold`.

    IoU above t needs the right-hand box to start within (1 - t) widths of the left-hand
    one's start. With classes laid side by side on the x axis, a sort finds those pairs.
    """
    x1, x2 = xyxy[:, 0].astype(np.float64), xyxy[:, 2]
    start = x1 + classes * 2 * (x2.max() - x1.min() + 1)
    reach = start + (x2 - x1) * (1.001 - threshold)  # the slack covers float32 rounding
    order = start.argsort()
    ends = start[order].searchsorted(reach[order], side="right")
    if not settled:
        left, right = expand_ranges(np.arange(1, len(order) + 1), ends)
    else:
        # Settled boxes are known not to clash, so they are paired with new boxes only.
        is_new = order >= settled
        new, old = is_new.nonzero()[0], (~is_new).nonzero()[0]
        new_left, new_right = expand_ranges(new + 1, ends[new])
        old_left, old_right = expand_ranges(new.searchsorted(old), new.searchsorted(ends[old]))
        left = np.concatenate([new[new_left], old[old_left]])
        right = np.concatenate([new_right, new[old_right]])
    first, second = order[left], order[right]
    return np.minimum(first, second), np.maximum(first, second)

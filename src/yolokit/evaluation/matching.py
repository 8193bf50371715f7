"""Pairing detections with labelled objects, for all images and classes at once."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from yolokit.core.arrays import Floats, Integers, expand_ranges
from yolokit.core.boxes import area, intersection
from yolokit.data.dataset import Flags, Objects
from yolokit.evaluation.predictions import Predictions

_PAIRS_AT_ONCE = 2**16  # small enough to stay in the cache


class Pairs(NamedTuple):
    """Rows of predictions, in ascending order, with rows of the truth that they overlap."""

    predicted: Integers
    truth: Integers
    ious: Floats

    def where(self, keep: Flags | Integers) -> "Pairs":
        """Some of the pairs."""
        return Pairs(self.predicted[keep], self.truth[keep], self.ious[keep])

    def best(self) -> "Pairs":
        """Each prediction's pair of the highest IoU; of equals, the first."""
        ordered = self.where(np.lexsort((-self.ious, self.predicted)))
        return ordered.where(run_starts(ordered.predicted))


def stable_order(keys: Integers) -> Integers:
    """A stable argsort of keys that are not negative. Narrow types get numpy's radix sort."""
    return keys.astype(np.min_scalar_type(keys.max(initial=0))).argsort(kind="stable")


def class_ranking(class_ids: Integers, scores: Floats) -> Integers:
    """The order by class, then best score first; ties keep their order."""
    by_score = np.argsort(-scores, kind="stable")
    return by_score[stable_order(class_ids[by_score])]


def run_starts(keys: Integers) -> Integers:
    """The positions at which runs of equal keys begin."""
    return np.flatnonzero(np.diff(keys, prepend=-1))


def places_in_image(image_index: Integers, class_ids: Integers) -> Integers:
    """For rows in `class_ranking` order, how many of the same image and class come before each."""
    order = stable_order(image_index)
    starts = run_starts(image_index[order] * (class_ids.max(initial=0) + 1) + class_ids[order])
    places = np.empty_like(order)
    places[order] = np.arange(len(order)) - starts.repeat(np.diff(starts, append=len(order)))
    return places


def overlaps(
    predictions: Predictions, truth: Objects, min_iou: float, *, same_class: bool
) -> Pairs:
    """The pairs in one image whose IoU is at least `min_iou`, which must be above 0.

    A crowd's IoU is, as in COCO, the share of the prediction that lies inside it.
    """
    keys, truth_keys = predictions.image_index, truth.image_index
    if same_class:
        classes = max(predictions.class_ids.max(initial=0), truth.class_ids.max(initial=0)) + 1
        keys, truth_keys = (
            keys * classes + predictions.class_ids,
            truth_keys * classes + truth.class_ids,
        )
    order = truth_keys.argsort(kind="stable")
    starts, ends = (truth_keys[order].searchsorted(keys, side) for side in ("left", "right"))
    totals = (ends - starts).cumsum()
    cuts = totals.searchsorted(np.arange(0, totals[-1] if len(totals) else 0, _PAIRS_AT_ONCE))
    parts = [Pairs(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0))]
    for first, last in pairwise(np.unique([0, *cuts, len(keys)]).tolist()):
        owners, positions = expand_ranges(starts[first:last], ends[first:last])
        pairs = _measured(predictions, truth, owners + first, order[positions])
        parts.append(pairs.where(pairs.ious >= min_iou))
    return Pairs(*(np.concatenate(column) for column in zip(*parts, strict=True)))


def _measured(predictions: Predictions, truth: Objects, rows: Integers, others: Integers) -> Pairs:
    """`core.boxes.iou` would not do: its guard against 0 / 0 puts an IoU of one half below 0.5."""
    truth_xyxy = truth.boxes.take(others, axis=0)
    shared = intersection(predictions.boxes.take(rows, axis=0), truth_xyxy)
    own = predictions.areas[rows]
    union = np.where(truth.crowd[others], own, own + area(truth_xyxy) - shared)
    return Pairs(rows, others, np.divide(shared, union, out=np.zeros(len(rows)), where=shared > 0))


def match_greedily(
    pairs: Pairs, turns: Integers, thresholds: Floats, ignored: Flags, reusable: Flags
) -> Integers:
    """COCO's matching under several settings at once: [predictions, settings] truth rows, or -1.

    In its turn, a prediction takes the free object that it overlaps most, and an ignored one
    only if there is no other. Predictions of one turn must not compete for an object.

    Args:
        pairs: the possible matches.
        turns: [predictions].
        thresholds: [settings] the least IoU of a match.
        ignored: [objects, settings].
        reusable: [objects] those that stay free, as crowds do.
    """
    matches = np.full((len(turns), len(thresholds)), -1, np.int32)
    taken = np.zeros(ignored.shape, bool)
    pair_turns = turns[pairs.predicted]
    order = np.lexsort((pairs.truth, pairs.ious, pairs.predicted, pair_turns))
    for first, last in pairwise([*run_starts(pair_turns[order]), len(order)]):
        predicted, truth, ious = pairs.where(order[first:last])
        count, starts = len(truth), run_starts(predicted)
        preference = (
            np.arange(1, count + 1, dtype=np.int32)[:, None] + np.int32(count) * ~ignored[truth]
        )
        preference *= (ious[:, None] >= thresholds) & ~taken[truth]
        best = np.maximum.reduceat(preference, starts)
        rows, settings = best.nonzero()
        chosen = truth[(best[rows, settings] - 1) % count]
        matches[predicted[starts][rows], settings] = chosen
        taken[chosen, settings] = ~reusable[chosen]
    return matches

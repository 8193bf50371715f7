"""What each kind of mistake costs: the AP50 gained by mending that kind alone.

The idea is that of TIDE (Bolya et al., ECCV 2020). The gains overlap, so they do not add up
to what is missing from 100%.
"""

from dataclasses import dataclass

import numpy as np

from yolokit.core.arrays import Integers
from yolokit.data.dataset import Flags, Objects
from yolokit.evaluation.coco import IOU_THRESHOLDS, Outcome
from yolokit.evaluation.curves import coco_curves, known_mean
from yolokit.evaluation.matching import Pairs, class_ranking, overlaps

CAUSES = {
    "missed": "objects that no detection comes near",
    "background": "detections where there is no object",
    "wrong_class": "detections on an object of another class",
    "poor_box": "detections of the right class, with IoU from 0.1 to 0.5",
    "duplicate": "further detections of an object that was already found",
}
_NEAR = 0.1
_MATCH = IOU_THRESHOLDS[0]


@dataclass(frozen=True)
class Loss:
    """The AP50, as a fraction, that one kind of mistake costs, and how often it was made."""

    ap50: float
    count: int


def near_objects(outcome: Outcome, truth: Objects) -> Pairs:
    """False detections, with each object of any class that they come near."""
    pairs = overlaps(outcome.ranked, truth, _NEAR, same_class=False)
    return pairs.where(
        (outcome.counted & ~outcome.hit)[pairs.predicted] & ~truth.crowd[pairs.truth]
    )


def losses_by_cause(outcome: Outcome, truth: Objects, near: Pairs) -> dict[str, Loss]:
    """A `Loss` for each of `CAUSES`. `near` comes from `near_objects`."""
    mistakes, meant = _blame(outcome, truth, near)
    unfound = ~outcome.found(len(truth)) & ~truth.crowd
    class_ids, hit, counted = outcome.ranked.class_ids, outcome.hit, outcome.counted
    actual = known_mean(coco_curves(class_ids, hit, counted, outcome.totals), 1.0)
    missed = unfound.copy()
    missed[meant[meant >= 0]] = False
    remaining = outcome.totals - np.bincount(truth.class_ids[missed], minlength=len(outcome.totals))
    mended = {"missed": known_mean(coco_curves(class_ids, hit, counted, remaining), 1.0)}
    for cause, rows in mistakes.items():
        mended[cause] = _ap_when_mended(outcome, truth, rows, meant, unfound)
    counts = {"missed": missed, **mistakes}
    return {c: Loss(max(mended[c] - actual, 0.0), int(counts[c].sum())) for c in CAUSES}


def _blame(outcome: Outcome, truth: Objects, near: Pairs) -> tuple[dict[str, Flags], Integers]:
    """The detections of each cause, and the object that mending would give each, or -1."""
    same = outcome.ranked.class_ids[near.predicted] == truth.class_ids[near.truth]
    own, other = near.where(same).best(), near.where(~same).best()
    unexplained = outcome.counted & ~outcome.hit
    mistakes = {cause: np.zeros_like(unexplained) for cause in CAUSES if cause != "missed"}
    meant = np.full(len(unexplained), -1)
    for cause, pairs, mendable in (
        ("duplicate", own.where(own.ious >= _MATCH), False),
        ("wrong_class", other.where(other.ious >= _MATCH), True),
        ("poor_box", own, True),
        ("wrong_class", other, False),  # its box is poor too, so it can only be removed
    ):
        rows, objects, _ = pairs.where(unexplained[pairs.predicted])
        mistakes[cause][rows], unexplained[rows] = True, False
        if mendable:
            meant[rows] = objects
    return {**mistakes, "background": unexplained}, meant


def _ap_when_mended(
    outcome: Outcome, truth: Objects, mistaken: Flags, meant: Integers, unfound: Flags
) -> float:
    """The best mistake on each unfound object becomes a hit, and the other mistakes vanish."""
    scores, class_ids = outcome.ranked.scores, outcome.ranked.class_ids.copy()
    rows = np.flatnonzero(mistaken & (meant >= 0))
    rows = rows[unfound[meant[rows]]]
    rows = rows[np.argsort(-scores[rows], kind="stable")]
    rows = rows[np.unique(meant[rows], return_index=True)[1]]
    hit, counted = outcome.hit.copy(), outcome.counted & ~mistaken
    hit[rows] = counted[rows] = True
    if (class_ids[rows] != truth.class_ids[meant[rows]]).any():
        class_ids[rows] = truth.class_ids[meant[rows]]
        order = class_ranking(class_ids, scores)
        class_ids, hit, counted = class_ids[order], hit[order], counted[order]
    return known_mean(coco_curves(class_ids, hit, counted, outcome.totals), 1.0)

"""Anchors fitted to a dataset's boxes by k-means on IoU, and how well any anchors cover them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.assigners import MAX_SIDE_RATIO
from yolokit.core.boxes import shape_iou, sides
from yolokit.core.errors import YolokitError, require
from yolokit.core.model import Model, Preprocessing
from yolokit.data.dataset import Flags, Samples

MAX_ANCHORS = 100

_SAMPLED_BOXES = 10_000  # bounds the time; coverage is still measured on every box
_RESTARTS = 6
_MAX_STEPS = 40


@dataclass(frozen=True)
class Coverage:
    """How close boxes come to their nearest anchor, centres aligned."""

    mean_iou: float
    above_half: float
    """The share of boxes with an anchor of IoU 0.5 or more."""
    fitting: float
    """The share of boxes with an anchor that fits them (`MAX_SIDE_RATIO`)."""


@dataclass(frozen=True, eq=False)
class AnchorFit:
    """Fitted anchors, smallest first, beside the model's own. All are in input pixels."""

    anchors: Floats
    after: Coverage
    original: Floats
    before: Coverage
    preprocessing: Preprocessing
    boxes: int

    def to_json(self) -> dict[str, Any]:
        """The result as plain values."""
        return {
            "size": list(self.preprocessing.size),
            "resize": self.preprocessing.resize,
            "boxes": self.boxes,
            "anchors": self.anchors.astype(int).tolist(),
            "original": self.original.round(2).tolist(),
            "before": vars(self.before),
            "after": vars(self.after),
        }


def input_sides(samples: Samples, preprocessing: Preprocessing) -> Floats:
    """[objects, 2] the width and height that each object has in the network's input."""
    scales = np.divide(preprocessing.size, samples.sizes.clip(min=1))
    if preprocessing.resize == "letterbox":
        scales = scales.min(axis=1, keepdims=True)
    return sides(samples.objects.boxes) * scales[samples.objects.image_index]


def model_anchors(model: Model) -> Floats:
    """[anchors, 2] the anchors that a model's heads use, in input pixels, smallest first."""
    used = []
    for head, grid in zip(model.graph.heads, model.graph.grids(model.size), strict=True):
        unit = np.divide(model.size, grid) if head.kind == "region" else 1.0
        used += [np.multiply(head.anchors[index], unit) for index in head.mask]
    return _by_area(np.array(used))


def best_ious(input_wh: Floats, anchors: Floats) -> Floats:
    """[boxes] the IoU of each of [boxes, 2] sides with its nearest of [anchors, 2]."""
    return np.maximum.reduce([shape_iou(input_wh, anchor) for anchor in anchors])


def has_fitting_anchor(input_wh: Floats, anchors: Floats) -> Flags:
    """[boxes] whether some anchor is within `MAX_SIDE_RATIO` of a box on both sides."""
    fits = np.zeros(len(input_wh), bool)
    for anchor in anchors:
        close = (input_wh < anchor * MAX_SIDE_RATIO) & (input_wh * MAX_SIDE_RATIO > anchor)
        fits |= close[:, 0] & close[:, 1]
    return fits


def coverage(input_wh: Floats, anchors: Floats) -> Coverage:
    """How well [anchors, 2] cover [boxes, 2] sides."""
    ious, fits = best_ious(input_wh, anchors), has_fitting_anchor(input_wh, anchors)
    return Coverage(float(ious.mean()), float((ious >= 0.5).mean()), float(fits.mean()))


def fit_anchors(input_wh: Floats, count: int, seed: int = 0) -> Floats:
    """[count, 2] whole-pixel anchors for [boxes, 2] sides, smallest first."""
    require(1 <= count <= MAX_ANCHORS, f"count is {count}", f"Give 1 to {MAX_ANCHORS} anchors")
    if not len(input_wh):
        raise YolokitError("there are no boxes to fit anchors to")
    generator = np.random.default_rng(seed)
    wh = generator.permutation(input_wh)[:_SAMPLED_BOXES].clip(min=1).astype(np.float32)
    runs = [refine_anchors(wh, _spread_out(wh, count, generator)) for _ in range(_RESTARTS)]
    best = max(runs, key=lambda anchors: best_ious(wh, anchors).mean())
    return _by_area(best.round().astype(float))


def fit_to_model(samples: Samples, model: Model, count: int | None = None) -> AnchorFit:
    """Fit as many anchors as the model has, or `count`, and compare the two sets."""
    input_wh = input_sides(samples, model.preprocessing)[~samples.objects.crowd]
    original = model_anchors(model)
    fitted = fit_anchors(input_wh, len(original) if count is None else count)
    after, before = coverage(input_wh, fitted), coverage(input_wh, original)
    return AnchorFit(fitted, after, original, before, model.preprocessing, len(input_wh))


def _spread_out(wh: Floats, count: int, generator: np.random.Generator) -> Floats:
    """k-means++: each start is drawn from the boxes, the worse covered the likelier."""
    anchors = wh[[generator.integers(len(wh))]]
    while len(anchors) < count:
        weights = (1 - best_ious(wh, anchors).astype(float)) ** 2 + 1e-12
        anchors = np.vstack([anchors, generator.choice(wh, p=weights / weights.sum())])
    return anchors


def refine_anchors(wh: Floats, anchors: Floats) -> Floats:
    """k-means from these anchors, for [boxes, 2] sides. One that no box is nearest to stays.

    Centres are geometric means, since IoU depends on ratios of sides and not on differences.
    """
    logarithms, nearest = np.log(wh), None
    for _ in range(_MAX_STEPS):
        previous, nearest = nearest, shape_iou(anchors[:, None], wh[None]).argmax(axis=0)
        if previous is not None and (previous == nearest).all():
            break
        members = np.bincount(nearest, minlength=len(anchors))[:, None]
        sums = np.stack([np.bincount(nearest, side, len(anchors)) for side in logarithms.T], axis=1)
        anchors = np.where(members, np.exp(sums / members.clip(min=1)), anchors).astype(np.float32)
    return anchors


def _by_area(anchors: Floats) -> Floats:
    return anchors[anchors.prod(axis=1).argsort(kind="stable")]

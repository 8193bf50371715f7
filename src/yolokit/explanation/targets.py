"""What each training recipe would teach the network from an image's labels."""

from typing import NamedTuple

import numpy as np

from yolokit.core import assigners
from yolokit.core.arrays import Floats, Integers
from yolokit.core.boxes import xyxy_to_cxcywh
from yolokit.core.heads import encode_boxes
from yolokit.explanation.labels import Labels
from yolokit.explanation.trace import Trace

RECIPES = {
    "default": assigners.assign_default,
    "classic": assigners.assign_classic,
    "darknet": assigners.assign_darknet,
}


class Lesson(NamedTuple):
    """The candidates that one recipe gives to one object. All others are negatives."""

    positives: Integers  # [n] candidate numbers
    targets: Floats  # [n, 4] as `encode_boxes` gives them
    ignored: Integers  # candidates that are neither positives nor negatives


def lessons(trace: Trace, labels: Labels) -> list[dict[str, Lesson]]:
    """For each object, its lesson under each recipe."""
    model = trace.detector.model
    slots = model.graph.slots(model.size)
    input_cxcywh = xyxy_to_cxcywh(trace.to_input(labels.boxes))
    targets = np.column_stack([np.zeros(len(input_cxcywh)), labels.class_ids, input_cxcywh])
    # As in training, a candidate that several objects want learns the box of one.
    assigned = {
        recipe: assigners.last_of_each(assign(targets, slots)) for recipe, assign in RECIPES.items()
    }

    def lesson(recipe: str, row: int) -> Lesson:
        pairs = assigned[recipe]
        positives = np.sort(pairs.candidates[pairs.rows == row])
        values = encode_boxes(input_cxcywh[row], trace.detector.priors[positives])
        spared = _spared(recipe, targets[row : row + 1], slots, trace)
        return Lesson(positives, values, np.setdiff1d(spared, pairs.candidates))

    return [{recipe: lesson(recipe, row) for recipe in RECIPES} for row in range(len(targets))]


def _spared(recipe: str, target: Floats, slots: assigners.Slots, trace: Trace) -> Integers:
    """The candidates that one [1, 6] target keeps from being negatives."""
    if recipe == "classic":
        return assigners.ignored_by_classic(target, slots).candidates
    model, is_darknet = trace.detector.model, recipe == "darknet"
    least = model.graph.ignore_ious(model.size) if is_darknet else assigners.DEFAULT_IGNORE_IOU
    return np.flatnonzero(assigners.ignored_by_overlap(target[:, 2:], trace.input_cxcywh, least))

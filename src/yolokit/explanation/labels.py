"""One image's labelled objects, in a model's class numbers."""

import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.core.boxes import area, clip_boxes, iou
from yolokit.core.errors import YolokitError
from yolokit.data.dataset import Dataset, Samples
from yolokit.evaluation.predictions import map_classes
from yolokit.explanation.trace import Trace
from yolokit.infer.detections import Detections

MATCH_IOU = 0.5


@dataclass(frozen=True, eq=False)
class Labels:
    """The objects to be found. Crowd regions are not among them."""

    boxes: Floats  # [n, 4]
    names: list[str]  # [n] in the dataset's words
    class_ids: Integers  # [n] the model's class, or -1 if it has none

    @classmethod
    def look_up(cls, dataset: Dataset, trace: Trace) -> "Labels":
        samples, index = _locate(dataset, trace)
        sample = samples[index]
        model_classes = {
            int(theirs): ours
            for ours, theirs in enumerate(map_classes(trace.detector.names, samples.names))
        }
        boxes = clip_boxes(sample.boxes, sample.size)
        wanted = ~sample.crowd & (area(boxes) > 0)
        theirs = sample.class_ids[wanted].tolist()
        class_ids = np.array([model_classes.get(class_id, -1) for class_id in theirs], np.intp)
        return cls(boxes[wanted], [samples.names[class_id] for class_id in theirs], class_ids)

    def match(self, found: Detections) -> Integers:
        """[n] the detection that finds each object, or -1. As in COCO, the best chooses first."""
        ious = iou(found.boxes[:, None], self.boxes) * (found.class_ids[:, None] == self.class_ids)
        matches = np.full(len(self.boxes), -1)
        for row in np.flatnonzero((ious >= MATCH_IOU).any(axis=1)):
            free_ious = ious[row] * (matches < 0)
            if free_ious.max() >= MATCH_IOU:
                matches[free_ious.argmax()] = row
        return matches


def _locate(dataset: Dataset, trace: Trace) -> tuple[Samples, int]:
    """The image itself, or else the only one with its name and size, of which it is a copy."""
    path = Path(trace.frame.source or "")
    namesakes = {
        record.path: (samples, index)
        for samples in dataset.splits.values()
        for index, record in enumerate(samples.records)
        if os.path.basename(record.path) == path.name and record.size == trace.picture.size  # noqa: PTH119
    }
    same = [other for other in namesakes if path.exists() and path.samefile(other)]
    if not same and len(namesakes) != 1:
        cause = f"is not an image of the dataset {dataset.path}"
        raise YolokitError(cause, "Name one of its images, or leave out --data", file=path)
    return namesakes[next(iter(same or namesakes))]

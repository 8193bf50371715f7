"""Detections of many images in columns, in a dataset's own class numbers."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from typing import Protocol, Self

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.core.boxes import area
from yolokit.core.errors import YolokitError
from yolokit.data.class_lists import some_names
from yolokit.data.classes import is_unnamed, match_names
from yolokit.data.dataset import Samples

log = logging.getLogger(__name__)


class Found(Protocol):
    """One image's detections, such as a `Detections`."""

    @property
    def boxes(self) -> Floats: ...
    @property
    def scores(self) -> Floats: ...
    @property
    def class_ids(self) -> Integers: ...


@dataclass(frozen=True, eq=False)
class Predictions:
    """A row for each detection."""

    image_index: Integers
    boxes: Floats
    """[n, 4] float64 corners, in pixels of the upright image."""
    scores: Floats
    class_ids: Integers
    areas: Floats
    """Kept apart from the corners, whose rounding could move a box across COCO's size limits."""

    @classmethod
    def collect(cls, detections: Iterable[Found], class_map: Integers | None = None) -> Self:
        """Join the detections of each image. `class_map` is that of `map_classes`."""
        parts = [(found.boxes, found.scores, found.class_ids) for found in detections]
        parts.append((np.empty((0, 4)), np.empty(0), np.empty(0, np.intp)))  # float64, never empty
        boxes, scores, class_ids = (np.concatenate(column) for column in zip(*parts, strict=True))
        images = np.arange(len(parts)).repeat([len(part[0]) for part in parts])
        class_ids = class_ids if class_map is None else class_map[class_ids]
        return cls(images, boxes, scores, class_ids, area(boxes))[np.flatnonzero(class_ids >= 0)]

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Integers) -> Self:
        return type(self)(*(getattr(self, f.name).take(rows, axis=0) for f in fields(self)))


def map_classes(model_names: Sequence[str], names: Sequence[str]) -> Integers:
    """[model classes] the position of each among a dataset's `names`, or -1."""
    class_map = match_names(model_names, names)
    if (class_map >= 0).any():
        return class_map
    if is_unnamed(names) or is_unnamed(model_names):
        return _map_by_number(len(model_names), names)
    cause = (
        f"the model's classes ({some_names(model_names)}) and "
        f"the dataset's ({some_names(names)}) have no name in common"
    )
    raise YolokitError(
        cause, "If they mean the same, give the model --names in the dataset's words"
    )


def _map_by_number(count: int, names: Sequence[str]) -> Integers:
    """Unnamed labels may leave a model's last classes unused. Any other gap may be a shift."""
    if len(names) > count or (len(names) < count and not is_unnamed(names)):
        cause = f"the model's {count} classes cannot be matched to the dataset's {len(names)}"
        remedy = "Name the model's classes with --names, or the dataset's with --class-list"
        raise YolokitError(f"{cause}, since one side has no names", remedy)
    log.warning("The model or the dataset has no class names: matching classes by number.")
    numbers = np.arange(count)
    return np.where(numbers < len(names), numbers, -1)


def mention_unmatched(class_map: Integers, model_names: Sequence[str], samples: Samples) -> None:
    """Say which classes of either side count for nothing in a score."""
    unmatched = np.setdiff1d(np.flatnonzero(samples.class_counts), class_map)
    if len(unmatched):
        listed = some_names([samples.names[class_id] for class_id in unmatched], limit=100)
        log.warning("The model has no class for %s: each scores 0.", listed)
    if extra := [model_names[class_id] for class_id in np.flatnonzero(class_map < 0).tolist()]:
        log.info("The dataset has no class for the model's %s: not scored.", some_names(extra))

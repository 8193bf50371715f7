"""The full examination of a dataset: what reading it found, and what only a closer look finds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.assigners import MAX_SIDE_RATIO
from yolokit.core.model import Model, Preprocessing
from yolokit.data.anchors import has_fitting_anchor, input_sides, model_anchors
from yolokit.data.copies import inspect_images
from yolokit.data.dataset import Dataset, Flags, Samples
from yolokit.data.draft import finding_at
from yolokit.data.findings import Finding, Kind, by_kind
from yolokit.data.splits import ALL

MIN_INPUT_SIDE = 4.0
"""Input pixels: half a cell of YOLOv3's finest grid."""


@dataclass(frozen=True, eq=False)
class Checkup:
    """A dataset and all that is wrong with it, given a model's input and anchors."""

    dataset: Dataset
    findings: Sequence[Finding] = field(repr=False)
    preprocessing: Preprocessing
    anchors: Floats = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        """What `yolokit check --json` prints."""
        splits = {
            name: {"images": len(samples), "boxes": len(samples.objects)}
            for name, samples in self.dataset.splits.items()
        }
        counts = {name: s.class_counts.tolist() for name, s in self.dataset.splits.items()}
        problems = [
            {"file": f.file, "line": f.line, "kind": f.kind, "message": f.message}
            for f in self.findings
        ]
        return {
            "format": self.dataset.format,
            "classes": list(self.dataset.names),
            "splits": splits,
            "class_counts": counts,
            "problems": problems,
        }


def examine(dataset: Dataset, model: Model) -> Checkup:
    """Decode every image, and hold every box against the model's input size and anchors."""
    anchors = model_anchors(model)
    findings = [*dataset.findings, *inspect_images(dataset), *_empty_classes(dataset)]
    for samples in dataset.splits.values():
        findings += _awkward_boxes(samples, model.preprocessing, anchors)
    ordered = [finding for group in by_kind(findings).values() for finding in group]
    return Checkup(dataset, ordered, model.preprocessing, anchors)


def _empty_classes(dataset: Dataset) -> Iterator[Finding]:
    if samples := dataset.splits.get("train") or dataset.splits.get(ALL):
        for class_id in np.flatnonzero(samples.class_counts == 0):
            message = f"class {dataset.names[class_id]!r} has no objects to train on"
            yield Finding("empty_class", message, str(dataset.path))


def _awkward_boxes(
    samples: Samples, preprocessing: Preprocessing, anchors: Floats
) -> Iterator[Finding]:
    input_wh, single = input_sides(samples, preprocessing), ~samples.objects.crowd
    small = input_wh.min(axis=1) < MIN_INPUT_SIDE
    unfit = ~small & ~has_fitting_anchor(input_wh, anchors)
    faults: Sequence[tuple[Kind, Flags, str]] = (
        ("small_object", small, "too small to find. Use a larger --size"),
        (
            "no_anchor",
            unfit,
            f"over {MAX_SIDE_RATIO:g} times off every anchor. See `yolokit anchors`",
        ),
    )
    for kind, rows, verdict in faults:
        for row in np.flatnonzero(rows & single).tolist():
            name, (width, height) = samples.names[samples.objects.class_ids[row]], input_wh[row]
            measure = f"{width:.1f}x{height:.1f} pixels at {preprocessing.size}"
            message = f"this {name!r} is {measure}: {verdict}"
            yield finding_at(samples.records, samples.objects, row, kind, message)

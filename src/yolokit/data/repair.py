"""Holding a draft against its images: real sizes, boxes inside them, and splits."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.boxes import sides
from yolokit.core.errors import YolokitError
from yolokit.core.progress import progress_bar
from yolokit.data.dataset import Flags, ImageRecord, Samples
from yolokit.data.draft import Draft
from yolokit.data.findings import Finding, Kind
from yolokit.data.splits import ALL, SPLIT_ORDER, UNLISTED
from yolokit.data.tree import stem_of
from yolokit.media.headers import quick_size

_ROUNDING = 0.05  # pixels: a box that reaches out by less is clipped without a word


def measure_images(draft: Draft, *, keep_missing: bool) -> None:
    """Read each image's size from its header, and drop the images that have none.

    With `keep_missing`, an image that is not there stays if its label states a size.
    """
    keep = np.ones(len(draft.records), bool)
    with progress_bar("Reading image sizes", len(keep)) as advance:
        for index, record in enumerate(draft.records):
            keep[index] = _measure(record, draft) if record.found else keep_missing
            advance(1)
    if not keep.all():
        objects = draft.objects[keep[draft.objects.image_index]]
        draft.objects = replace(objects, image_index=(keep.cumsum() - 1)[objects.image_index])
        draft.records = [record for record, kept in zip(draft.records, keep, strict=True) if kept]


def _measure(record: ImageRecord, draft: Draft) -> bool:
    try:
        size = quick_size(record.path)
    except YolokitError as error:
        draft.findings.append(Finding.from_error("unreadable_image", error, record.path))
        return False
    if record.size != size and record.size.width:
        message = (
            f"states {record.size} for {record.path}, which is {size} upright. "
            "The boxes are taken as pixels of the real image: check that they fit"
        )
        draft.report("size_mismatch", message, record.label_file or record.path)
    record.size = size
    return True


def scale_to_pixels(draft: Draft) -> None:
    """Turn fractions of the image into pixels."""
    limits = _limits(draft)
    for row in np.flatnonzero(draft.objects.details != None):  # noqa: E711 (by element)
        details = draft.objects.details[row]
        points = np.reshape(details["segmentation"], (-1, 2)) * limits[row, :2]
        details["segmentation"] = [points.ravel().round(4).tolist()]
    draft.objects = replace(draft.objects, boxes=draft.objects.boxes * limits)


def _limits(draft: Draft) -> Floats:
    """[objects, 4] the width and height of each object's image, twice; infinite if unknown."""
    sizes = np.array([record.size for record in draft.records], float).reshape(-1, 2)
    return np.tile(np.where(sizes > 0, sizes, np.inf), 2)[draft.objects.image_index]


def repair_boxes(draft: Draft) -> None:
    """Clip boxes to their image, and drop those without area and those that repeat another."""
    written = draft.objects.boxes
    clipped = written.clip(0, _limits(draft))
    draft.objects = replace(draft.objects, boxes=clipped)
    empty = (sides(clipped) <= 0).any(axis=1)
    outside = empty & (sides(written) > 0).all(axis=1)
    reaching = ~empty & (np.abs(clipped - written) > _ROUNDING).any(axis=1)
    repeated = ~empty & _repeats(draft)
    faults: Sequence[tuple[Kind, Flags, str]] = (
        ("empty_box", empty & ~outside, "this box has no area, and is dropped"),
        ("empty_box", outside, "this box lies wholly outside the image, and is dropped"),
        ("clipped_box", reaching, "this box reaches outside the image, and is clipped"),
        ("duplicate_box", repeated, "this box repeats an earlier one, and is dropped"),
    )
    for kind, rows, message in faults:
        for row in np.flatnonzero(rows).tolist():
            draft.report_row(kind, message, row)
    if (dropped := empty | repeated).any():
        draft.objects = draft.objects[~dropped]


def _repeats(draft: Draft) -> Flags:
    """Whether an earlier object has the same image, class and box."""
    objects = draft.objects
    columns = objects.image_index, objects.class_ids, objects.crowd, *objects.boxes.T
    # One sort by a mixture of the columns leaves a few suspects to compare in full.
    mixture = sum(column * np.pi**power for power, column in enumerate(reversed(columns)))
    _, groups, counts = np.unique(mixture, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(counts[groups] > 1)
    rows = np.stack([column[suspects] for column in columns], axis=1)
    repeats = np.zeros(len(objects), bool)
    repeats[suspects] = True
    repeats[suspects[np.unique(rows, axis=0, return_index=True)[1]]] = False
    return repeats


def divide(draft: Draft) -> dict[str, Samples]:
    """The samples of each split. Beside `val` or `test`, images of no split are for training."""
    named = {record.split for record in draft.records} - {None}
    rest = ALL if not named else UNLISTED if "train" in named else "train"
    objects = draft.objects
    if (np.diff(objects.image_index) < 0).any():
        objects = objects[objects.image_index.argsort(kind="stable")]
    whole = Samples(draft.records, objects, tuple(draft.names), ())
    splits = {}
    for name in SPLIT_ORDER:
        indices = [i for i, record in enumerate(draft.records) if (record.split or rest) == name]
        if indices:
            samples = whole if len(indices) == len(whole) else whole.select(indices)
            _give_ids(samples.records)
            own = draft.category_ids.get(samples.records[0].split, {})
            splits[name] = replace(samples, category_ids=_category_ids(own, len(draft.names)))
    return splits


def _give_ids(records: Sequence[ImageRecord]) -> None:
    """Keep the ids that the labels gave; else use numeric names, as COCO's are; else count."""
    ids: list[int | str | None] = [record.id for record in records]
    if None in ids or len(set(ids)) < len(ids):
        stems = (stem_of(record.path) for record in records)
        ids = [int(s) if s.isascii() and s.isdigit() and len(s) < 16 else None for s in stems]
    if None in ids or len(set(ids)) < len(ids):
        ids = list(range(1, len(ids) + 1))
    for record, image_id in zip(records, ids, strict=True):
        record.id = image_id


def _category_ids(own: dict[int, int | str], count: int) -> tuple[int | str, ...]:
    """Classes without an id of their own are numbered on from the highest, or from 1."""
    fresh = itertools.count(max((i for i in own.values() if isinstance(i, int)), default=0) + 1)
    return tuple(own[class_id] if class_id in own else next(fresh) for class_id in range(count))

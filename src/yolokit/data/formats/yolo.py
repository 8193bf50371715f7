"""YOLO text: a label file for each image, with or without an index."""

import logging
import os
from collections.abc import Iterator

import numpy as np
import yaml

from yolokit.core.errors import YolokitError
from yolokit.data.class_lists import is_class_list
from yolokit.data.dataset import Dataset, ImageRecord, Samples
from yolokit.data.draft import Draft
from yolokit.data.formats.layout import Output, unique_names
from yolokit.data.formats.numbered import name_classes
from yolokit.data.formats.yolo_index import Index, find_index, resolve
from yolokit.data.formats.yolo_rows import read_rows
from yolokit.data.locate import ImageFinder, label_twins
from yolokit.data.membership import (
    Members,
    discover_members,
    is_split_list,
    listed_images,
    make_records,
    read_list,
    report_orphans,
    report_unlisted,
)
from yolokit.data.source import Source
from yolokit.data.splits import ALL, split_in
from yolokit.data.tree import Tree, folder_of, is_within, kind_of, name_of, stem_of
from yolokit.formats.label_rows import label_rows

log = logging.getLogger(__name__)

_LARGEST_FRACTION = 2.0  # boxes may reach outside their image, but not this far


def read(source: Source) -> Draft | None:
    """Read the splits that the index names; without one, every labelled image."""
    if source.index and kind_of(source.index) not in ("yaml", "data", "txt"):
        return None
    draft = Draft("yolo", in_fractions=not source.options.pixels)
    index = find_index(source, draft)
    members = _indexed_members(source, index, draft)
    label_files = _label_files(source, members)
    if not label_files:
        return None
    listed = [image for images in members.values() for image in images]
    finder = _with_images(source.images_for(label_files), listed)
    labels = finder.pair(label_files)
    if not labels:
        _refuse_labels_without_images(source, label_files)
        return None
    if not source.index or kind_of(source.index) != "txt":
        report_orphans(filter(_may_be_label, label_files), labels, draft)
        report_unlisted(sorted(set(labels) - set(listed)) if listed else [], "left out", draft)
    members = members if listed else discover_members(source, finder, labels, draft)
    draft.records = make_records(members, labels, draft)
    has_keypoints = bool(index and index.has_keypoints)
    draft.objects = read_rows(draft, has_keypoints=has_keypoints, details=source.details)
    _check_units(source, draft)
    name_classes(source, draft, *((index.classes, index.class_count) if index else ()))
    return draft


def _indexed_members(source: Source, index: Index | None, draft: Draft) -> Members:
    if source.index and kind_of(source.index) == "txt":
        return {split_in([stem_of(source.index)]): _images_at(source, source.index, draft)}
    if index is None:
        return {}
    members: Members = {}
    for split, entries in index.splits.items():
        for written in entries:
            path = resolve(source, index, written)
            images = _images_at(source, path, draft) if path else []
            is_undivided = written == f"images/{ALL}" and len(index.splits) == 1  # see `write`
            members.setdefault(None if is_undivided else split, []).extend(images)
            if not images and (path is None or os.path.isdir(path)):
                message = (
                    f"the {split} split {written!r} {'has no images' if path else 'is not there'}"
                )
                draft.report("missing_split", message, index.file, index.line_of(written))
    return members


def _images_at(source: Source, path: str, draft: Draft) -> list[str]:
    """The images in a folder, or in a list."""
    if not os.path.isdir(path):
        return listed_images(path, source.images_for(list(read_list(path).values())), draft)
    tree = source.tree if path in source.tree.folders else Tree(path)
    return [image for image in tree["image"] if is_within(image, path)]


def _label_files(source: Source, members: Members) -> list[str]:
    """The dataset's text files, and those beside or across from images that lie outside it."""
    folders = {folder_of(image) for images in members.values() for image in images}
    places = {place for folder in folders for place in (folder, *label_twins(folder))}
    outside = Tree(*sorted(places - source.tree.folders), recursive=False)
    return [*source.tree["txt"], *outside["txt"]]


def _with_images(finder: ImageFinder, listed: list[str]) -> ImageFinder:
    others = sorted(set(listed).difference(finder.images))
    return ImageFinder([*finder.images, *others]) if others else finder


def _may_be_label(path: str) -> bool:
    is_note = name_of(path).lower().startswith(("readme", "license", "notes"))
    return not (is_note or is_class_list(path) or is_split_list(path))


def _refuse_labels_without_images(source: Source, label_files: list[str]) -> None:
    draft = Draft("yolo", records=[ImageRecord("", path) for path in label_files[:20]])
    if len(read_rows(draft, has_keypoints=False, details=False)):
        cause = "holds YOLO labels, but no images with the same names were found"
        raise YolokitError(cause, "Give their folder with --images", file=source.path)


def _check_units(source: Source, draft: Draft) -> None:
    in_pixels = np.abs(draft.objects.boxes).max(axis=1, initial=0) > _LARGEST_FRACTION
    if source.options.pixels and len(in_pixels) and not in_pixels.any():
        cause = "holds fractions of the image, not pixels"
        raise YolokitError(cause, "Leave out --pixels", file=source.path)
    if not source.options.pixels and in_pixels.any():
        message = (
            "these values are pixels, where YOLO has fractions from 0 to 1. "
            "If all rows are `class cx cy w h` in pixels, give --pixels"
        )
        for row in np.flatnonzero(in_pixels).tolist():
            draft.report_row("pixel_labels", message, row)
        draft.objects = draft.objects[~in_pixels]


def write(dataset: Dataset) -> Iterator[Output]:
    """`images/SPLIT`, `labels/SPLIT` and `data.yaml`."""
    index: dict[str, object] = {}
    for split, samples in dataset.splits.items():
        index["train" if split == ALL else split] = f"images/{split}"
        names = unique_names(samples.records)
        for record, rows in zip(samples.records, _label_texts(samples), strict=True):
            yield Output(f"images/{split}/{names[record.path]}", record)
            yield Output(f"labels/{split}/{stem_of(names[record.path])}.txt", rows)
    index |= {"nc": len(dataset.names), "names": list(dataset.names)}
    yield Output("data.yaml", yaml.safe_dump(index, allow_unicode=True, sort_keys=False))
    for flag, fate in (("crowd", "left out"), ("difficult", "written as ordinary boxes")):
        if count := sum(getattr(s.objects, flag).sum() for s in dataset.splits.values()):
            log.warning("YOLO text has no %s flag: %d such objects are %s.", flag, count, fate)


def _label_texts(samples: Samples) -> Iterator[str]:
    objects = samples.objects
    for index, record in enumerate(samples.records):
        rows = samples.rows_of(index)
        kept = ~objects.crowd[rows]
        yield label_rows(objects.class_ids[rows][kept], objects.boxes[rows][kept], record.size)

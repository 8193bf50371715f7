"""Opening a dataset: try each format, keep the richest reading, and hold it against the images."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from yolokit.core.errors import YolokitError
from yolokit.data.dataset import Dataset
from yolokit.data.draft import Draft
from yolokit.data.findings import Finding
from yolokit.data.formats import bubbliiiing, coco, cvat, labelme, voc, yolo
from yolokit.data.options import DataOptions, Format
from yolokit.data.repair import divide, measure_images, repair_boxes, scale_to_pixels
from yolokit.data.source import Source
from yolokit.data.tree import folder_of

log = logging.getLogger(__name__)

Purpose: TypeAlias = Literal["train", "convert", "run", "score"]

# Richest first: this order settles a tie between formats.
READERS: dict[Format, Callable[[Source], Draft | None]] = {
    "coco": coco.read,
    "voc": voc.read,
    "cvat": cvat.read,
    "labelme": labelme.read,
    "yolo": yolo.read,
    "bubbliiiing": bubbliiiing.read,
}
_MOST = 0.9  # the share of labelled images at which two readings count as equally complete


class NoLabelsError(YolokitError):
    """A folder holds nothing that looks like a label."""


def read_dataset(
    path: Path, options: DataOptions | None = None, purpose: Purpose = "train"
) -> Dataset:
    """Read the labels in a folder or index file, and the headers of their images.

    `purpose` says what more is needed. To `convert`, polygons and attributes are kept. To `run`
    a model on the images or `score` its results, COCO's boxes stay as written, since the
    standard tools take them so; and for `score` the images need not be there.
    """
    source = Source(path, options or DataOptions(), details=purpose == "convert")
    draft = _richest(source)
    first = next((record.path for record in draft.records if record.found), None)
    none_found = first is None
    if first and source.is_borrowed(first):
        log.info("Taking the images from %s", folder_of(first))
    if purpose == "score" or none_found:
        draft.findings = [f for f in draft.findings if f.kind != "missing_image"]
    if purpose != "score" and none_found:
        message = f"none of its {len(draft.records):,} images was found. Give --images FOLDER"
        draft.report("no_images", message, str(path))
    measure_images(draft, keep_missing=purpose == "score" or none_found)
    if draft.in_fractions:
        scale_to_pixels(draft)
    if draft.format != "coco" or purpose not in ("run", "score"):
        repair_boxes(draft)
    if not _has_labels(draft) or not draft.records:
        raise _no_labels(source, draft.findings)
    findings = list(dict.fromkeys(draft.findings))
    return Dataset(path, draft.format, tuple(draft.names), divide(draft), findings, draft.details)


def _richest(source: Source) -> Draft:
    drafts, errors = _readings(source)
    usable = [draft for draft in drafts if _has_labels(draft)]
    if not usable:
        findings = [finding for draft in drafts for finding in draft.findings]
        raise errors[0] if errors else _no_labels(source, findings)
    most = max(map(_labelled_images, usable))
    best = max(usable, key=lambda draft: _richness(draft, most))
    if others := [draft.format for draft in usable if draft is not best]:
        message = "Reading the %s labels, the richest here. --format chooses %s instead."
        log.info(message, best.format, " or ".join(others))
    for error in errors:
        best.findings.append(Finding.from_error("unreadable_label", error, str(error.file)))
    return best


def _readings(source: Source) -> tuple[list[Draft], list[YolokitError]]:
    chosen = source.options.format
    drafts, errors = [], []
    for read in [READERS[chosen]] if chosen else READERS.values():
        try:
            if draft := read(source):
                drafts.append(draft)
        except YolokitError as error:
            errors.append(error)
    return drafts, errors


def _has_labels(draft: Draft) -> bool:
    return len(draft.objects) > 0 or any(finding.blocking for finding in draft.findings)


def _labelled_images(draft: Draft) -> int:
    """The labelled images that are there, each counted once."""
    labelled = np.flatnonzero(np.bincount(draft.objects.image_index)).tolist()
    return len({record.path for i in labelled if (record := draft.records[i]).found})


def _richness(draft: Draft, most: int) -> tuple[bool, bool, int]:
    has_flags = bool(draft.objects.crowd.any() or draft.objects.difficult.any())
    splits = {record.split for record in draft.records} & {"train", "val"}
    return _labelled_images(draft) >= _MOST * most, len(splits) == 2, has_flags


def _no_labels(source: Source, findings: list[Finding]) -> YolokitError:
    """Name the first thing that went wrong, or else where the search went."""
    causes = ("unreadable_label", "bad_row", "unreadable_image", "empty_box", "missing_image")
    for first in (finding for kind in causes for finding in findings if finding.kind == kind):
        remedy = f"No usable label is left in {source.path}"
        return YolokitError(first.message, remedy, file=first.file, line=first.line)
    tree, wanted = source.tree, source.options.format or ", ".join(READERS)
    seen = ", ".join(f"{len(tree[kind]):,} {kind}" for kind in ("image", "txt", "xml", "json"))
    cause = f"no labels found. Looked for {wanted} under {source.root}, which has {seen} files"
    return NoLabelsError(
        cause, "Name the folder that holds both images and labels", file=source.path
    )

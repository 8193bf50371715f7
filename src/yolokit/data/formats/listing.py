"""What COCO, CVAT and bubbliiiing's lists share: one file names many images."""

import os
from collections.abc import Sequence

from yolokit.data.dataset import ImageRecord
from yolokit.data.draft import Draft
from yolokit.data.locate import ImageFinder, parts_of
from yolokit.data.membership import not_found
from yolokit.data.source import Source
from yolokit.data.splits import split_in
from yolokit.data.tree import folder_of, stem_of


def split_of_file(source: Source, path: str) -> str | None:
    """The split of `instances_val2017.json`, or of `valid/_annotations.coco.json`."""
    return split_in([*source.relative_parts(folder_of(path)), stem_of(path)])


def without_overviews(source: Source, paths: Sequence[str]) -> list[str]:
    """Beside `train.json`, a file of no split is the whole from which the splits were cut."""
    splits = [split_of_file(source, path) for path in paths]
    return [p for p, split in zip(paths, splits, strict=True) if split or "train" not in splits]


def list_records(
    source: Source,
    path: str,
    references: Sequence[str],
    lines: Sequence[int | None],
    draft: Draft,
    finder: ImageFinder,
) -> list[ImageRecord]:
    """A record for each image that the file `path` names, found or not."""
    split, records = split_of_file(source, path), []
    found = finder.find_all(references, path)
    for reference, image, line in zip(references, found, lines, strict=True):
        if image is None:
            draft.report("missing_image", not_found(reference, finder), path, line)
        expected = image or os.sep.join([folder_of(path), *parts_of(reference)])
        records.append(ImageRecord(expected, path, split=split, found=image is not None))
    return records

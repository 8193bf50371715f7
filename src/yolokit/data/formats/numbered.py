"""What YOLO text and bubbliiiing's lists share: classes are numbers, named in another file."""

import logging
from dataclasses import replace

import numpy as np

from yolokit.core.arrays import Integers
from yolokit.core.heads import MAX_CLASSES
from yolokit.data.class_lists import ClassList, NearbyLists, read_class_list
from yolokit.data.classes import numbered_names
from yolokit.data.draft import Draft, number
from yolokit.data.source import Source
from yolokit.data.tree import folder_of, is_within

log = logging.getLogger(__name__)


def class_number(text: str) -> int:
    """`3` or `3.0` as 3. Raises `ValueError` for anything else."""
    value = number(text)
    if not value.is_integer() or abs(value) > 2**31:
        raise ValueError(text)
    return int(value)


def name_classes(
    source: Source, draft: Draft, declared: ClassList | None = None, count: int | None = None
) -> None:
    """Name the classes by the user's list, the index's, or the one closest to each label.

    Labelling tools leave a `classes.txt` in each folder, and their orders often differ.
    Without any list, the classes are numbers: `count` of them, or as many as the labels use.
    """
    if source.options.class_list:
        declared = read_class_list(source.options.class_list)
    nearby, objects = NearbyLists(source), draft.objects
    needed = count or min(int(objects.class_ids.max(initial=-1)) + 1, MAX_CLASSES)
    class_ids = objects.class_ids.copy()
    draft.names = list(declared.names) if declared else []
    for folder, rows in _rows_by_folder(draft).items():
        found = declared or nearby.for_numbers(folder, needed)
        if found and not declared and not is_within(found.file, source.root):
            log.info("Taking the names of the classes from %s.", found.file)
        found = found or ClassList(numbered_names(needed), "")
        class_ids[rows] = _renumber(draft, rows, found)
    if declared and not source.options.class_list:
        _report_rivals(draft, declared, nearby)
    draft.objects = replace(objects, class_ids=class_ids)[class_ids >= 0]


def _rows_by_folder(draft: Draft) -> dict[str, Integers]:
    folders: dict[str, int] = {}
    of_image = [
        folders.setdefault(folder_of(record.label_file or record.path), len(folders))
        for record in draft.records
    ]
    of_row = np.array(of_image, np.intp)[draft.objects.image_index]
    order = of_row.argsort(kind="stable")
    groups = np.split(order, of_row[order].searchsorted(np.arange(1, len(folders))))
    return {folder: rows for folder, rows in zip(folders, groups, strict=False) if len(rows)}


def _renumber(draft: Draft, rows: Integers, found: ClassList) -> Integers:
    """The dataset's class for each row, given the row's own list; -1 where that has none."""
    numbers, count = draft.objects.class_ids[rows], len(found.names)
    known = (numbers >= 0) & (numbers < count)
    for row in rows[~known].tolist():
        where = f"{found.file} has" if found.file else "there are"
        message = (
            f"class {draft.objects.class_ids[row]} does not exist: {where} {count} classes, "
            f"numbered 0 to {count - 1}. Correct the label or add the class"
        )
        draft.report_row("unknown_class", message, row)
    if not draft.names or draft.names == found.names:
        draft.names = list(found.names)
        return np.where(known, numbers, -1)
    draft.names += [name for name in dict.fromkeys(found.names) if name not in draft.names]
    new_ids = np.array([*map(draft.names.index, found.names), -1])
    return new_ids[np.where(known, numbers, -1)]


def _report_rivals(draft: Draft, declared: ClassList, nearby: NearbyLists) -> None:
    folders = {folder_of(record.label_file) for record in draft.records if record.label_file}
    for folder in sorted(folders):
        for found in nearby.closest(folder):
            if folder_of(found.file) == folder and found.names != declared.names:
                message = f"differs from the names in {declared.file}, which are the ones used"
                draft.report("names_mismatch", message, found.file)

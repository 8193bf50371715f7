"""Which images belong to a dataset that has a label file for each, and to which split."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from yolokit.core.text import read_text
from yolokit.data.dataset import ImageRecord
from yolokit.data.draft import Draft
from yolokit.data.locate import ImageFinder, image_twins
from yolokit.data.options import Format
from yolokit.data.source import Source
from yolokit.data.splits import UNLISTED, split_in
from yolokit.data.tree import folder_of, name_of, stem_of
from yolokit.media.images import IMAGE_SUFFIXES

IMAGE_SUFFIX = "(?i:" + "|".join(map(re.escape, sorted(IMAGE_SUFFIXES))) + ")"
_SPLIT_LIST = re.compile(
    r"(20\d\d[_-]?)?(train|trainval|val|valid|validation|test)([_-]?(20\d\d|list|files|set))?\.txt",
    re.IGNORECASE,
)
LISTED_IMAGE = re.compile(rf"[\"']?(.+{IMAGE_SUFFIX})[\"']?(\s.*)?")

Members = dict[str | None, list[str]]
"""The images of each split. Those of no split are under None."""


def is_split_list(path: str) -> bool:
    """Whether a file is named like a list of a split's images."""
    return _SPLIT_LIST.fullmatch(name_of(path)) is not None


def read_list(path: str) -> dict[int, str]:
    """Line number to the path or bare name on it. Whatever follows an image's suffix is dropped."""
    lines = enumerate((line.strip() for line in read_text(Path(path)).splitlines()), 1)
    return {
        number: match[1] if (match := LISTED_IMAGE.fullmatch(line)) else line
        for number, line in lines
        if line and not line.startswith("#")
    }


def listed_images(path: str, finder: ImageFinder, draft: Draft) -> list[str]:
    """The images in a list file. Those that are not there become findings."""
    entries = read_list(path)
    found = finder.find_all(list(entries.values()), path)
    if not entries:
        draft.report("missing_split", "this list is empty", path)
    for (line, reference), image in zip(entries.items(), found, strict=True):
        if image is None:
            draft.report("missing_image", not_found(reference, finder), path, line)
    return [image for image in found if image]


def not_found(reference: str, finder: ImageFinder) -> str:
    """The message for an image that `finder` could not place."""
    if finder.knows(reference):
        return f"image {reference!r} fits several files, or only one in another split"
    return f"image {reference!r} was not found. If it lies elsewhere, give --images"


def discover_members(
    source: Source, finder: ImageFinder, labels: Mapping[str, str], draft: Draft
) -> Members:
    """Take the splits from lists such as `val.txt`, or failing that from the folders' names."""
    members: Members = {}
    for split, files in _split_lists(source, labels.values(), draft.format).items():
        members[split] = [image for file in files for image in listed_images(file, finder, draft)]
    if "trainval" in members:
        held_out = set(members.get("val", ()))
        rest = [image for image in members.pop("trainval") if image not in held_out]
        members["train"] = members.get("train") or rest
    if any(members.values()):
        listed = {image for images in members.values() for image in images}
        members[UNLISTED] = [image for image in labels if image not in listed]
        report_unlisted(members[UNLISTED], f"they form the split {UNLISTED!r}", draft)
        return members
    return _by_folder(source, _images_among_labels(finder.images, labels, draft), labels)


def report_unlisted(images: Sequence[str], consequence: str, draft: Draft) -> None:
    """One finding for each folder with labelled images that no split names."""
    for folder, count in Counter(map(folder_of, images)).items():
        message = f"{count:,} labelled images here are in no split: {consequence}"
        draft.report("unlisted_image", message, folder)


def _split_lists(
    source: Source, label_files: Iterable[str], format: Format
) -> dict[str, list[str]]:
    lists = sorted(set(filter(is_split_list, source.tree["txt"])) - set(label_files))
    if format != "yolo":  # a Darknet export in a subfolder calls all of its images `train`
        exports = set(map(folder_of, source.tree["data"])) - {source.root}
        lists = [path for path in lists if folder_of(path) not in exports]
    # VOC keeps the lists of its other tasks beside `Main`.
    lists = [path for path in lists if name_of(folder_of(path)) == "Main"] or lists
    groups: dict[str, list[str]] = {}
    for path in lists:
        stem = stem_of(path).lower()
        groups.setdefault("trainval" if "trainval" in stem else split_in([stem]) or "", []).append(
            path
        )
    return groups


def _images_among_labels(
    images: Sequence[str], labels: Mapping[str, str], draft: Draft
) -> list[str]:
    """An image without a label file is background where its neighbours are labelled.

    Elsewhere it is a mask, a preview or work not yet done, and is left out.
    """
    totals, labelled = Counter(map(folder_of, images)), Counter(map(folder_of, labels))
    label_folders = set(map(folder_of, labels.values()))
    partners = {twin for folder in label_folders for twin in image_twins(folder)}
    whole = {f for f, n in labelled.items() if f in partners or 2 * n >= totals[f]}
    for folder, total in totals.items():
        if folder not in whole and (total > 1 or labelled[folder]):
            message = f"{total - labelled[folder]:,} images here have no labels and are left out"
            draft.report("missing_label", message, folder)
    return [image for image in images if image in labels or folder_of(image) in whole]


def _by_folder(source: Source, images: Sequence[str], labels: Mapping[str, str]) -> Members:
    known: dict[tuple[str, str], str | None] = {}
    members: Members = {}
    for image in images:
        folders = folder_of(image), folder_of(labels.get(image, image))
        if folders not in known:
            known[folders] = split_in(part for f in folders for part in source.relative_parts(f))
        members.setdefault(known[folders], []).append(image)
    if None in members and not {"val", "test"} & set(members):
        return {None: list(images)}  # a lone `train` among other folders is a class of vehicle
    return members


def make_records(members: Members, labels: Mapping[str, str], draft: Draft) -> list[ImageRecord]:
    """A record for each member. An image without a label file is background."""
    records = []
    for split, images in members.items():
        for image, count in Counter(images).items():
            records.append(ImageRecord(image, labels.get(image), split=split))
            if count > 1:
                draft.report("duplicate_image", f"is listed {count} times; taken once", image)
            if image not in labels:
                draft.report("missing_label", "has no label file, so it is background", image)
    return records


def report_orphans(label_files: Iterable[str], labels: Mapping[str, str], draft: Draft) -> None:
    """Report label files that no image claims, in the folders where labels are kept."""
    paired = set(labels.values())
    folders = set(map(folder_of, paired))
    for path in label_files:
        if path not in paired and (folder_of(path) in folders or image_twins(folder_of(path))[1:]):
            message = "no image was found for this label file. If it lies elsewhere, give --images"
            draft.report("missing_image", message, path)

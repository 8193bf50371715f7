"""What VOC and LabelMe share: a file for each image, in which classes are called by name."""

import os
from collections.abc import Callable, Sequence
from typing import NamedTuple

from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError
from yolokit.data.class_lists import settle_names
from yolokit.data.dataset import Details, ImageRecord
from yolokit.data.draft import Draft, Shape
from yolokit.data.findings import Finding
from yolokit.data.locate import ImageFinder, parts_of
from yolokit.data.membership import discover_members, make_records, report_orphans
from yolokit.data.options import Format
from yolokit.data.source import Source
from yolokit.data.tree import folder_of, head_of, kind_of, stem_of


class LabelFile(NamedTuple):
    """The content of one image's file."""

    image_name: str
    size: Size
    shapes: list[Shape]
    details: Details | None = None


Parser = Callable[[str, Draft], LabelFile]


def files_like(paths: Sequence[str], fits: Callable[[bytes], object]) -> list[str]:
    """The files of each folder in which one file's head `fits`: so broken ones get reported."""
    folders: set[str] = set()
    for path in paths:
        if folder_of(path) not in folders and fits(head_of(path)):
            folders.add(folder_of(path))
    return [path for path in paths if folder_of(path) in folders]


def read_files(source: Source, format: Format, paths: Sequence[str], parse: Parser) -> Draft:
    """Parse `paths`, and give each its image and split."""
    draft, contents = Draft(format), {}
    for path in paths:
        try:
            contents[path] = parse(path, draft)
        except YolokitError as error:
            draft.findings.append(Finding.from_error("unreadable_label", error, path))
    finder = source.images_for(paths)
    labels = _pair(finder, paths, contents)
    if labels:
        report_orphans(contents, labels, draft)
        members = discover_members(source, finder, labels, draft) if not source.index else None
        records = make_records(members or {None: list(labels)}, labels, draft)
    else:
        records = [_without_image(path, content) for path, content in contents.items()]
    # An image whose labels cannot be read must not pass for background.
    draft.records = [r for r in records if r.label_file is None or r.label_file in contents]
    background = LabelFile("", Size(0, 0), [])
    ordered = [contents.get(record.label_file or "", background) for record in draft.records]
    for record, content in zip(draft.records, ordered, strict=True):
        record.size, record.details = content.size, content.details
    draft.set_shapes([content.shapes for content in ordered])
    settle_names(source, draft)
    return draft


def _pair(
    finder: ImageFinder, paths: Sequence[str], contents: dict[str, LabelFile]
) -> dict[str, str]:
    """The file's own name decides. The name inside, often stale, settles ties and leftovers."""
    labels = finder.pair(paths)
    image_of = {label: image for image, label in labels.items()}
    for path, content in contents.items():
        current, name = image_of.get(path), "".join(parts_of(content.image_name)[-1:])
        if current and (stem_of(current) != stem_of(name) or current.endswith(name)):
            continue
        image = finder.find(content.image_name, folder_of(path))
        if image and image not in labels:
            labels.pop(current or "", None)
            labels[image] = path
    return labels


def _without_image(path: str, content: LabelFile) -> ImageRecord:
    name = "".join(parts_of(content.image_name)[-1:])
    suffix = os.path.splitext(name)[1] if kind_of(name) == "image" else ".jpg"
    return ImageRecord(os.path.splitext(path)[0] + suffix, path, found=False)

"""COCO JSON: the images, classes and boxes of a split in one file."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec import Struct

from yolokit.core.arrays import Floats, Integers
from yolokit.core.errors import YolokitError
from yolokit.data.class_lists import settle_names
from yolokit.data.dataset import Details, ImageRecord, Objects
from yolokit.data.documents import read_json
from yolokit.data.draft import Draft, enclosing_corners, is_set, stated_size
from yolokit.data.formats.listing import list_records, split_of_file, without_overviews
from yolokit.data.source import Source
from yolokit.data.tree import head_of, name_of

Id = int | str

_WHAT = "a COCO annotation file"
_SECTION = re.compile(rb'"(images|annotations|categories)"\s*:\s*\[')
_OTHER_TASKS = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")
_OWN_KEYS = {
    "images": {"id", "file_name", "width", "height", "voc"},
    "annotations": {"id", "image_id", "category_id", "bbox", "area", "iscrowd", "voc"},
}


class _Image(Struct, gc=False):
    id: Id
    file_name: str = ""
    coco_url: str | None = None  # LVIS gives no other name
    width: float | None = 0
    height: float | None = 0


class _Attributes(Struct, gc=False):
    difficult: Any = False


class _Annotation(Struct, gc=False):
    """Polygons are most of a file's bytes. They are left out here, and so never built."""

    image_id: Id
    category_id: Id
    id: Id | None = None
    bbox: tuple[float | None, ...] | None = None
    area: float | None = None
    iscrowd: int | bool | None = 0
    difficult: int | bool | None = 0
    attributes: _Attributes | list[Any] | None = None


class _Category(Struct):
    id: Id
    name: str | int
    supercategory: Any = None


class _File(Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []


def read(source: Source) -> Draft | None:
    """Read every COCO detection file in the source."""
    paths = source.files("json")
    if not (source.index and source.options.format == "coco"):
        paths = [path for path in paths if _SECTION.search(head_of(path))]
    paths = [path for path in paths if not name_of(path).startswith(_OTHER_TASKS)] or paths
    if not paths:
        return None
    draft = Draft("coco")
    parts = [_read_file(source, path, draft) for path in without_overviews(source, paths)]
    draft.objects = parts[0] if len(parts) == 1 else Objects.join(parts)
    if source.options.class_list:
        settle_names(source, draft)
    return draft


def _read_file(source: Source, path: str, draft: Draft) -> Objects:
    document = read_json(path, _File, _WHAT)
    class_of = _add_classes(document, draft)
    categories = {class_id: category for category, class_id in class_of.items()}
    draft.category_ids.setdefault(split_of_file(source, path), {}).update(categories)
    references = [image.file_name or image.coco_url or str(image.id) for image in document.images]
    finder = source.images_for(references)
    records = list_records(source, path, references, [None] * len(references), draft, finder)
    index_of: dict[Id, int] = {}
    for record, image in zip(records, document.images, strict=True):
        record.id, record.size = image.id, stated_size(image.width, image.height)
        if index_of.setdefault(image.id, len(draft.records)) != len(draft.records):
            cause = f"two images have the id {image.id!r}, so their boxes cannot be told apart"
            raise YolokitError(cause, "Give each image its own id", file=path)
        draft.records.append(record)
    objects = _objects(document.annotations, index_of, class_of)
    if source.details or np.isnan(objects.boxes).any():
        _add_details(read_json(path, dict[str, Any], _WHAT), records, objects, draft)
    return _without_faulty(objects, document.annotations, path, draft)


def _add_classes(document: _File, draft: Draft) -> dict[Id, int]:
    """Category id to class. Files may number their categories differently, so names decide."""
    used = {str(annotation.category_id) for annotation in document.annotations}
    parents = {str(c.supercategory) for c in document.categories}
    known: dict[str, list[int]] = {}
    for class_id, name in enumerate(draft.names):
        known.setdefault(name, []).append(class_id)
    class_of = {}
    for category in sorted(document.categories, key=lambda c: (isinstance(c.id, str), c.id)):
        name = str(category.name).strip()
        # Roboflow lists the project itself as the parent of every class.
        is_parent = name in parents and str(category.supercategory) != name
        if str(category.id) not in used and (
            is_parent or name in ("_background_", "__background__")
        ):
            continue
        if not known.get(name):
            known[name] = [len(draft.names)]
            draft.names.append(name)
        class_of[category.id] = known[name].pop(0)
    return class_of


def _objects(
    annotations: Sequence[_Annotation], index_of: dict[Id, int], class_of: dict[Id, int]
) -> Objects:
    no_box = (None,) * 4
    xywh = np.array([a.bbox if a.bbox and len(a.bbox) == 4 else no_box for a in annotations], float)
    return Objects.of(
        look_up([a.image_id for a in annotations], index_of),
        xywh_to_xyxy(xywh.reshape(-1, 4)),
        look_up([a.category_id for a in annotations], class_of),
        crowd=[bool(a.iscrowd) for a in annotations],
        difficult=[bool(a.difficult) or _has_difficult_attribute(a) for a in annotations],
        stated_areas=np.array([a.area for a in annotations], float),
        ids=[a.id for a in annotations],
    )


def _has_difficult_attribute(annotation: _Annotation) -> bool:
    attributes = annotation.attributes
    return isinstance(attributes, _Attributes) and is_set(attributes.difficult)


def xywh_to_xyxy(xywh: Floats) -> Floats:
    """[n, 4] COCO boxes to corners."""
    return np.concatenate([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]], axis=1)


def look_up(ids: Sequence[Id], positions: dict[Id, int]) -> Integers:
    """The position of each id, or -1. Exporters mix `7` and `"7"`, so those are the same."""
    by_text = {str(key): position for key, position in positions.items()}
    known = {key: by_text.get(str(key), -1) for key in set(ids)}
    return np.fromiter(map(known.__getitem__, ids), np.intp, len(ids))


def _add_details(
    document: Details, records: list[ImageRecord], objects: Objects, draft: Draft
) -> None:
    """Keep all that the file holds besides. An annotation with an outline alone gets its box."""
    for record, image in zip(records, document.pop("images"), strict=True):
        record.details = _without(image, _OWN_KEYS["images"])
    for row, annotation in enumerate(document.pop("annotations", [])):
        objects.details[row] = _without(annotation, _OWN_KEYS["annotations"])
        if not annotation.get("bbox"):
            with suppress(KeyError, TypeError, ValueError):
                points = [float(v) for outline in annotation["segmentation"] for v in outline]
                objects.boxes[row] = enclosing_corners(points)
    draft.details.setdefault("coco", {})[records[0].split if records else None] = document


def _without(entry: Details, keys: set[str]) -> Details:
    return {key: value for key, value in entry.items() if key not in keys}


def _without_faulty(
    objects: Objects, annotations: Sequence[_Annotation], path: str, draft: Draft
) -> Objects:
    no_box = np.asarray(~np.isfinite(objects.boxes).all(axis=1))
    faulty = no_box | (objects.image_index < 0) | (objects.class_ids < 0)
    for row in np.flatnonzero(faulty).tolist():
        entry = annotations[row]
        subject = f"annotation {row + 1 if entry.id is None else entry.id}"
        if objects.class_ids[row] < 0:
            message = f"category {entry.category_id!r} is not in `categories`. Add or correct it"
            draft.report("unknown_class", f"{subject}: {message}", path)
        elif no_box[row]:
            draft.report("bad_row", f"{subject}: `bbox` must be four numbers", path)
        else:
            draft.report("bad_row", f"{subject}: image {entry.image_id!r} is not in `images`", path)
    return objects[~faulty] if faulty.any() else objects

"""Writing COCO JSON, with the ids and the other fields that the labels came with."""

from collections.abc import Iterator

import msgspec
import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.boxes import sides
from yolokit.data.dataset import Dataset, Details, Samples
from yolokit.data.formats.layout import Output, unique_names
from yolokit.data.splits import ALL


def xyxy_to_xywh(xyxy: Floats, decimals: int) -> Floats:
    """[n, 4] corners to COCO boxes."""
    return np.concatenate([xyxy[:, :2], sides(xyxy)], axis=1, dtype=float).round(decimals)


def write(dataset: Dataset) -> Iterator[Output]:
    """`annotations/instances_SPLIT.json` and `images/SPLIT`."""
    originals = dataset.details.get("coco", {})
    for split, samples in dataset.splits.items():
        names = unique_names(samples.records)
        yield from (Output(f"images/{split}/{names[r.path]}", r) for r in samples.records)
        original = originals.get(None if split == ALL else split, {})
        images = [
            {"id": r.id, "file_name": names[r.path], **r.size._asdict(), **_portable(r.details)}
            for r in samples.records
        ]
        document = {"info": {}, "licenses": [], **original, "images": images}
        document["categories"] = _categories(samples, original.get("categories", []))
        document["annotations"] = _annotations(samples)
        yield Output(f"annotations/instances_{split}.json", msgspec.json.encode(document))


def _portable(details: Details | None) -> Details:
    return {key: value for key, value in (details or {}).items() if key != "voc"}


def _categories(samples: Samples, originals: list[Details]) -> list[Details]:
    """The original entries, unused parents among them, and one for each class that had none."""
    known = {str(entry["id"]) for entry in originals}
    pairs = zip(samples.category_ids, samples.names, strict=True)
    new = [{"id": i, "name": name, "supercategory": ""} for i, name in pairs if str(i) not in known]
    return originals + new


def _annotations(samples: Samples) -> list[Details]:
    objects = samples.objects
    ids = objects.ids.tolist()
    if None in ids or len(set(ids)) < len(ids):
        ids = list(range(1, len(ids) + 1))
    boxes, areas = xyxy_to_xywh(objects.boxes, 6).tolist(), objects.areas.round(6).tolist()
    entries = [
        {
            "id": ids[row],
            "image_id": samples.records[objects.image_index[row]].id,
            "category_id": samples.category_ids[objects.class_ids[row]],
            "bbox": boxes[row],
            "area": areas[row],
            "iscrowd": int(objects.crowd[row]),
            "segmentation": [],
            **_portable(objects.details[row]),
        }
        for row in range(len(objects))
    ]
    for row in np.flatnonzero(objects.difficult):
        entries[row]["difficult"] = 1
    return entries

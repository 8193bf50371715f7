"""Small datasets, described as a mapping of file names to contents."""

import json
from functools import cache

from tests.support.pictures import scene
from yolokit.media.images import encode_image

IMAGE = object()
"""Stands for a 200x100 picture that no other file of the dataset shows."""
ROW = "0 0.5 0.5 0.2 0.4\n"
BOX = [80, 30, 120, 70]
"""`ROW` in pixels of an `IMAGE`."""


@cache
def picture(seed, suffix=".jpg", size=(200, 100)):
    return encode_image(scene(*size, seed), suffix)


def build(root, files):
    """Write the files. Text is UTF-8, and a dict or list is JSON."""
    for seed, (name, content) in enumerate(files.items()):
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is IMAGE:
            content = picture(seed, path.suffix.lower())
        elif isinstance(content, dict | list):
            content = json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def voc(*objects, filename="a.jpg", size=(200, 100)):
    """A VOC file with an object on each line from the second. Each is (name, box, more XML)."""
    lines = [f"<annotation><filename>{filename}</filename>"]
    for name, box, *more in objects:
        tags = zip(("xmin", "ymin", "xmax", "ymax"), box, strict=True)
        corners = "".join(f"<{tag}>{value}</{tag}>" for tag, value in tags)
        lines.append(
            f"<object>{''.join(more)}<name>{name}</name><bndbox>{corners}</bndbox></object>"
        )
    lines.append("<size><width>{}</width><height>{}</height></size></annotation>".format(*size))
    return "\n".join(lines)


def coco(images, categories, annotations):
    """Images and categories map ids to names. An annotation is (image, category, more fields)."""
    return {
        "images": [
            {"id": i, "file_name": n, "width": 200, "height": 100} for i, n in images.items()
        ],
        "categories": [{"id": i, "name": name} for i, name in categories.items()],
        "annotations": [
            {"id": number, "image_id": image, "category_id": category, "bbox": [80, 30, 40, 40]}
            | dict(*more)
            for number, (image, category, *more) in enumerate(annotations, 1)
        ],
    }


def contents(dataset, digits=2):
    """{split: {image name: sorted [(class name, x1, y1, x2, y2)]}}"""
    return {
        split: {
            sample.image.name: sorted(
                (dataset.names[class_id], *(round(value, digits) for value in box))
                for class_id, box in zip(sample.class_ids, sample.boxes.tolist(), strict=True)
            )
            for sample in samples
        }
        for split, samples in dataset.splits.items()
    }


def places(findings):
    """Sorted (kind, file name, line)."""
    return sorted((f.kind, f.file.rpartition("/")[2], f.line) for f in findings)

"""LabelMe: a JSON file for each image. Polygons and circles become their boxes."""

import math
from typing import Any

from msgspec import Struct

from yolokit.data.dataset import Details
from yolokit.data.documents import read_json
from yolokit.data.draft import Draft, Shape, enclosing_corners, is_set, stated_size
from yolokit.data.formats.named_shapes import LabelFile, files_like, read_files
from yolokit.data.source import Source

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class _Shape(Struct):
    label: str | int = ""
    points: list[tuple[float, float]] = []
    shape_type: str | None = None
    difficult: Any = False  # X-AnyLabeling's addition
    flags: dict[str, Any] | None = None


class _File(Struct, rename="camel"):
    shapes: list[_Shape]
    image_path: str | None = None
    image_width: Any = 0
    image_height: Any = 0


def read(source: Source) -> Draft | None:
    """Read every LabelMe file in the source."""
    paths = files_like(source.files("json"), lambda h: b'"shapes"' in h or b'"imageData"' in h)
    return read_files(source, "labelme", paths, _parse) if paths else None


def _parse(path: str, draft: Draft) -> LabelFile:
    document, shapes = read_json(path, _File, "a LabelMe file"), []
    for position, shape in enumerate(document.shapes, 1):
        name = str(shape.label).strip()
        if not name or len(shape.points) < 2 or shape.shape_type in _WITHOUT_AREA:
            kind = shape.shape_type or "polygon"
            message = f"shape {position}, a {kind} called {name!r}, has no name or encloses nothing"
            draft.report("bad_row", message, path)
        else:
            shapes.append(_shape(name, shape))
    size = stated_size(document.image_width, document.image_height)
    return LabelFile(document.image_path or "", size, shapes)


def _shape(name: str, shape: _Shape) -> Shape:
    outline = [value for point in shape.points for value in point]
    flags = shape.flags or {}
    details: Details = {"attributes": flags} if flags else {}
    if shape.shape_type == "circle":
        (x, y), radius = shape.points[0], math.dist(*shape.points[:2])
        outline = [x - radius, y - radius, x + radius, y + radius]
    elif len(shape.points) > 2 and shape.shape_type != "rectangle":
        details["segmentation"] = [outline]
    difficult = is_set(shape.difficult) or is_set(flags.get("difficult"))
    return Shape(name, enclosing_corners(outline), 0, False, difficult, details or None)

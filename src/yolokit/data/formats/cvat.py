"""CVAT's XML: the images of a task in one file. Polygons and ellipses become their boxes."""

import math
import re
from xml.etree.ElementTree import Element

from yolokit.core.errors import YolokitError
from yolokit.data.class_lists import settle_names
from yolokit.data.dataset import Details
from yolokit.data.documents import line_of, read_xml
from yolokit.data.draft import Draft, Shape, enclosing_corners, is_set, number, stated_size
from yolokit.data.formats.listing import list_records, without_overviews
from yolokit.data.source import Source
from yolokit.data.splits import split_in
from yolokit.data.tree import head_of

_ROOT_TAG = re.compile(rb"<annotations[\s>]")


def read(source: Source) -> Draft | None:
    """Read every CVAT file in the source."""
    paths = source.files("xml")
    if len(paths) > 1:  # a file that is named after an image describes that image alone
        finder = source.images_for(paths)
        paths = [path for path in paths if not finder.knows(path)]
    paths = without_overviews(source, [p for p in paths if _ROOT_TAG.search(head_of(p))])
    if not paths:
        return None
    draft = Draft("cvat")
    shapes = [group for path in paths for group in _read_file(source, path, draft)]
    draft.set_shapes(shapes)
    if source.options.class_list:
        settle_names(source, draft)
    return draft


def _read_file(source: Source, path: str, draft: Draft) -> list[list[Shape]]:
    root = read_xml(path)
    images = root.findall("image")
    if not images and root.find("track") is not None:
        cause, remedy = "holds tracks through a video", "Export the task as 'CVAT for images'"
        raise YolokitError(cause, remedy, file=path)
    declared = (
        label.findtext("name", "").strip() for label in root.iterfind("meta/*/labels/label")
    )
    draft.names = list(dict.fromkeys([*draft.names, *filter(None, declared)]))
    names, subsets = ([image.get(key, "") for image in images] for key in ("name", "subset"))
    finder = source.images_for(names)
    references = [
        f"{subset}/{name}".lstrip("/") for subset, name in zip(subsets, names, strict=True)
    ]
    records = list_records(source, path, references, list(map(line_of, images)), draft, finder)
    for record, image, subset in zip(records, images, subsets, strict=True):
        record.size = stated_size(image.get("width"), image.get("height"))
        record.split = split_in([subset]) or record.split
        record.id = int(text) if re.fullmatch(r"\d{1,18}", text := image.get("id", "")) else None
    draft.records += records
    return [_shapes(image, path, draft) for image in images]


def _shapes(image: Element, path: str, draft: Draft) -> list[Shape]:
    shapes = []
    for element in (child for child in image if child.tag != "tag"):
        try:
            shapes.append(_shape(element))
        except (KeyError, ValueError):
            message = f"this <{element.tag}> lacks a label, or the numbers that give a box"
            draft.report("bad_row", message, path, line_of(element))
    return shapes


def _shape(element: Element) -> Shape:
    attributes: Details = {a.get("name", ""): a.text or "" for a in element.findall("attribute")}
    crowd = is_set(attributes.pop("iscrowd", None) or attributes.pop("is_crowd", None))
    difficult = is_set(attributes.pop("difficult", None))
    details: Details = {"attributes": {"occluded": is_set(element.get("occluded")), **attributes}}
    if element.tag == "polygon":
        outline = [number(text) for text in re.split("[,;]", element.attrib["points"])]
        corners, details["segmentation"] = enclosing_corners(outline), [outline]
    else:
        corners = _corners(element)
    return Shape(
        element.attrib["label"].strip(), corners, line_of(element), crowd, difficult, details
    )


def _corners(element: Element) -> list[float]:
    """The upright box round a mask, or round a box or ellipse that may be turned."""

    def numbers(*keys: str) -> list[float]:
        return [number(element.attrib[key]) for key in keys]

    if element.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return [left, top, left + width, top + height]
    angle = math.radians(number(element.get("rotation", 0)))
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    if element.tag == "ellipse":
        x, y, a, b = numbers("cx", "cy", "rx", "ry")
        reach_x, reach_y = math.hypot(a * cos, b * sin), math.hypot(a * sin, b * cos)
    else:
        x1, y1, x2, y2 = enclosing_corners(numbers("xtl", "ytl", "xbr", "ybr"))
        if not angle:
            return [x1, y1, x2, y2]
        x, y, a, b = (x1 + x2) / 2, (y1 + y2) / 2, (x2 - x1) / 2, (y2 - y1) / 2
        reach_x, reach_y = a * cos + b * sin, a * sin + b * cos
    return [x - reach_x, y - reach_y, x + reach_x, y + reach_y]

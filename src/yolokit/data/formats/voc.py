"""Pascal VOC: an XML file for each image. Corners are read and written unchanged."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from yolokit.core.errors import YolokitError
from yolokit.data.dataset import Dataset, Details, Samples
from yolokit.data.documents import line_of, read_xml
from yolokit.data.draft import Draft, Shape, enclosing_corners, is_set, number, stated_size
from yolokit.data.formats.layout import Output, class_list_text, unique_names
from yolokit.data.formats.named_shapes import LabelFile, files_like, read_files
from yolokit.data.source import Source
from yolokit.data.splits import ALL
from yolokit.data.tree import stem_of

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_ROOT_TAG = re.compile(rb"<annotation[\s>/]")
_OWN_OBJECT_TAGS = ("name", "bndbox", "difficult", "iscrowd")
_OWN_IMAGE_TAGS = ("folder", "filename", "path", "size", "object")
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
_MAX_DETAIL_DEPTH = 8


def read(source: Source) -> Draft | None:
    """Read every VOC file in the source."""
    paths = files_like(source.files("xml"), _ROOT_TAG.search)
    parse = partial(_parse, details=source.details)
    return read_files(source, "voc", paths, parse) if paths else None


def _parse(path: str, draft: Draft, details: bool) -> LabelFile:
    root = read_xml(path)
    if root.tag != "annotation":
        raise YolokitError(
            f"starts with <{root.tag}> where VOC has <annotation>", file=path, line=1
        )
    shapes = []
    for element in root.findall("object"):  # children only: a <part> is no object
        try:
            shapes.append(_shape(element, details))
        except ValueError:
            message = f"this object needs a <name>, and numbers for {', '.join(_CORNERS)}"
            draft.report("bad_row", message, path, line_of(element))
    size = root.find("size")
    sides = (None, None) if size is None else (size.findtext("width"), size.findtext("height"))
    others = {"voc": _other_tags(root, _OWN_IMAGE_TAGS)} if details else None
    return LabelFile(root.findtext("filename", "").strip(), stated_size(*sides), shapes, others)


def _shape(element: Element, details: bool) -> Shape:
    name, box = element.findtext("name", "").strip(), element.find("bndbox")
    if not name or box is None:
        raise ValueError(name)
    corners = enclosing_corners([number(box.findtext(tag)) for tag in _CORNERS])
    crowd = is_set(element.findtext("iscrowd"))
    difficult = is_set(element.findtext("difficult") or element.findtext("Difficult")) and not crowd
    others = _object_details(element) if details else None
    return Shape(name, corners, line_of(element), crowd, difficult, others)


def _object_details(element: Element) -> Details:
    """Plain values such as the pose are attributes, which COCO can hold too. Parts stay VOC's."""
    tags = _other_tags(element, _OWN_OBJECT_TAGS)
    attributes: Details = {tag: value for tag, value in tags if isinstance(value, str)}
    for flag in attributes.keys() & {"truncated", "occluded"}:
        attributes[flag] = is_set(attributes[flag])
    return {"attributes": attributes, "voc": [t for t in tags if not isinstance(t[1], str)]}


def _other_tags(parent: Element, own: tuple[str, ...], depth: int = 0) -> list[tuple[str, Any]]:
    """Pairs of a tag and its text, or of a tag and such pairs."""
    return [
        (e.tag, _other_tags(e, (), depth + 1) if len(e) else (e.text or "").strip())
        for e in parent
        if e.tag not in own and depth < _MAX_DETAIL_DEPTH
    ]


def write(dataset: Dataset) -> Iterator[Output]:
    """`JPEGImages`, `Annotations`, `ImageSets/Main` and `classes.txt`."""
    yield Output("classes.txt", class_list_text(dataset.names))
    names = unique_names(record for s in dataset.splits.values() for record in s.records)
    for split, samples in dataset.splits.items():
        for index, record in enumerate(samples.records):
            name = names[record.path]
            yield Output(f"JPEGImages/{name}", record)
            yield Output(f"Annotations/{stem_of(name)}.xml", _document(samples, index, name))
        if split != ALL:
            stems = "".join(f"{stem_of(names[record.path])}\n" for record in samples.records)
            yield Output(f"ImageSets/Main/{split}.txt", stems)


def _document(samples: Samples, index: int, image_name: str) -> str:
    record, objects = samples.records[index], samples.objects[samples.rows_of(index)]
    size = [("width", record.size.width), ("height", record.size.height), ("depth", 3)]
    tags = [("folder", "JPEGImages"), ("filename", image_name), ("size", size)]
    tags += (record.details or {}).get("voc", [])
    for row, details in enumerate(objects.details):
        attributes = (details or {}).get("attributes")
        extra = {"pose": "Unspecified", "truncated": 0} | (
            attributes if isinstance(attributes, dict) else {}
        )
        crowd = bool(objects.crowd[row])
        content = [
            ("name", samples.names[objects.class_ids[row]]),
            *((tag, value) for tag, value in extra.items() if _is_plain(tag, value)),
            # VOC's tools ignore difficult objects, which is what a crowd asks for.
            ("difficult", crowd or bool(objects.difficult[row])),
            *([("iscrowd", 1)] if crowd else []),
            ("bndbox", list(zip(_CORNERS, objects.boxes[row].tolist(), strict=True))),
        ]
        tags.append(("object", content + (details or {}).get("voc", [])))
    root = _fill(Element("annotation"), tags)
    indent(root, "\t")
    return tostring(root, encoding="unicode") + "\n"


def _is_plain(tag: str, value: object) -> bool:
    is_name = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", tag) and tag not in _OWN_OBJECT_TAGS
    return bool(is_name) and isinstance(value, str | int | float)


def _fill(element: Element, content: Any) -> Element:
    if isinstance(content, list):
        for tag, value in content:
            _fill(SubElement(element, tag), value)
    elif isinstance(content, str):
        element.text = _NOT_XML.sub("\ufffd", content)
    else:
        element.text = f"{round(content, 4):.12g}"
    return element

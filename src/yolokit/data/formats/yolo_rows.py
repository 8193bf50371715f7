"""The rows of YOLO label files: `class cx cy w h`, or a class and a polygon."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from yolokit.core.arrays import expand_ranges
from yolokit.core.boxes import cxcywh_to_xyxy
from yolokit.core.errors import YolokitError
from yolokit.core.files import first_bytes, read_bytes
from yolokit.core.text import decode_text
from yolokit.data.dataset import Objects
from yolokit.data.draft import Draft, enclosing_corners, number
from yolokit.data.findings import Finding
from yolokit.data.formats.numbered import class_number

_MAX_LABEL_BYTES = 64 * 2**20
_FIRST_READ = 2**16
_TIDY = re.compile(rb"(?:\d{1,9}+(?: \d{1,9}+(?:\.\d++)?+(?:e-\d++)?+){4} ?\r?\n)*+")
_FIELD_GAP = re.compile(r"\s*;\s*|,?\s+(?:,\s*)?")

Row = tuple[int, list[float], int, int, list[float] | None]
"""Image index, corners, class, line, and the polygon if there is one."""


def read_rows(draft: Draft, *, has_keypoints: bool, details: bool) -> Objects:
    """The objects in the label files of `draft.records`. Images with unreadable ones are dropped.

    Files as programs write them, which is nearly all, are parsed together in one call.
    """
    tidy: dict[int, bytes] = {}
    rows: list[Row] = []
    records, draft.records = draft.records, []
    for record in records:
        index, path = len(draft.records), record.label_file
        try:
            data = _read(path).rstrip() if path else b""
            if _TIDY.fullmatch(data + b"\n"):
                tidy[index] = data + b"\n"
            elif data and path:
                rows += _parse_file(path, index, has_keypoints, draft)
            draft.records.append(record)
        except YolokitError as error:
            draft.findings.append(Finding.from_error("unreadable_label", error, str(path)))
    images, boxes, classes, lines, outlines = ([row[i] for row in rows] for i in range(5))
    kept = [{"segmentation": [outline]} if outline and details else None for outline in outlines]
    others = Objects.of(images, boxes, classes, lines=lines, details=kept)
    return Objects.join([_parse_together(tidy), others])


def _read(path: str) -> bytes:
    data = first_bytes(path, _FIRST_READ)
    if data is None or len(data) == _FIRST_READ:
        return read_bytes(Path(path), _MAX_LABEL_BYTES)
    return data


def _parse_together(files: dict[int, bytes]) -> Objects:
    if not files:
        return Objects.join([])
    counts = np.array([data.count(b"\n") for data in files.values()])
    table = np.loadtxt(io.BytesIO(b"".join(files.values())), ndmin=2)
    owners, lines = expand_ranges(np.ones_like(counts), counts + 1)
    images = np.array(list(files))[owners]
    return Objects.of(images, cxcywh_to_xyxy(table[:, 1:]), table[:, 0], lines=lines)


def _parse_file(path: str, index: int, has_keypoints: bool, draft: Draft) -> list[Row]:
    rows = []
    for line, text in enumerate(decode_text(_read(path), Path(path)).splitlines(), 1):
        if fields := _fields(text):
            try:
                corners, outline = _geometry(fields[1:5] if has_keypoints else fields[1:])
                rows.append((index, corners, class_number(fields[0]), line, outline))
            except ValueError:
                message = (
                    f"{text.strip()[:60]!r} is not `class cx cy w h` or a polygon: "
                    "a whole class number, then 4 numbers or at least 3 points"
                )
                draft.report("bad_row", message, path, line)
    return rows


def _fields(text: str) -> list[str]:
    """Commas separate fields, unless spaces or semicolons already do: then they are decimal."""
    text = text.partition("#")[0].replace('"', "").strip(" \t\ufeff\x1a,;")
    fields = _FIELD_GAP.split(text)
    return fields if len(fields) >= 5 else text.replace(",", " ").split()


def _geometry(fields: Sequence[str]) -> tuple[list[float], list[float] | None]:
    values = [number(field) for field in fields]
    if len(values) >= 6 and len(values) % 2 == 0:
        return enclosing_corners(values), values
    x, y, width, height = values
    return [x - width / 2, y - height / 2, x + width / 2, y + height / 2], None

"""Lists such as `2007_train.txt`, with lines of `path x1,y1,x2,y2,class x1,y1,x2,y2,class ...`."""

import re
from pathlib import Path

from yolokit.core.text import read_text
from yolokit.data.dataset import Objects
from yolokit.data.draft import Draft, enclosing_corners, number
from yolokit.data.formats.listing import list_records, without_overviews
from yolokit.data.formats.numbered import class_number, name_classes
from yolokit.data.membership import IMAGE_SUFFIX, LISTED_IMAGE
from yolokit.data.source import Source
from yolokit.data.splits import split_in
from yolokit.data.tree import head_of, stem_of

_WITH_BOX = re.compile(rf"{IMAGE_SUFFIX}[\"']?[ \t]+(-?[\d.]+, ?){{4}}\d".encode())

Row = tuple[int, list[float], int, int]
"""Image index, corners, class and line."""


def read(source: Source) -> Draft | None:
    """Read every such list in the source."""
    paths = [path for path in _candidates(source) if _WITH_BOX.search(head_of(path))]
    if not paths:
        return None
    draft = Draft("bubbliiiing")
    rows = [row for path in without_overviews(source, paths) for row in _read(source, path, draft)]
    images, boxes, classes, lines = ([row[column] for row in rows] for column in range(4))
    draft.objects = Objects.of(images, boxes, classes, lines=lines)
    name_classes(source, draft)
    return draft


def _candidates(source: Source) -> list[str]:
    """Opening every `.txt` would read a YOLO dataset twice."""
    paths = source.files("txt")
    if len(paths) <= 100:
        return paths
    paths = [p for p in paths if "annot" in stem_of(p).lower() or split_in([stem_of(p)])]
    finder = source.images_for(paths)
    return [path for path in paths if not finder.knows(path)]


def _read(source: Source, path: str, draft: Draft) -> list[Row]:
    references: list[str] = []
    lines, rows = [], []
    for line, text in enumerate(map(str.strip, read_text(Path(path)).splitlines()), 1):
        if not text or text.startswith("#"):
            continue
        if not (match := LISTED_IMAGE.fullmatch(text)):
            draft.report("bad_row", "this line does not start with an image's path", path, line)
            continue
        for box in re.sub(r",\s+", ",", match[2] or "").split():
            try:
                x1, y1, x2, y2, label = box.split(",")
                corners = enclosing_corners([number(value) for value in (x1, y1, x2, y2)])
                index = len(draft.records) + len(references)
                rows.append((index, corners, class_number(label), line))
            except ValueError:
                draft.report("bad_row", f"{box[:40]!r} is not `x1,y1,x2,y2,class`", path, line)
        references.append(match[1])
        lines.append(line)
    finder = source.images_for(references)
    draft.records += list_records(source, path, references, lines, draft, finder)
    return rows

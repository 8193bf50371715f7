"""Labels as a format's reader finds them, before they are held against the images."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from yolokit.core.boxes import Size
from yolokit.data.dataset import Details, ImageRecord, Objects
from yolokit.data.findings import Finding, Kind
from yolokit.data.options import Format


class Shape(NamedTuple):
    """One object in a format that calls classes by name."""

    name: str
    corners: Sequence[float]
    line: int = 0
    crowd: bool = False
    difficult: bool = False
    details: Details | None = None


@dataclass
class Draft:
    """What a reader hands over. Objects may be in any order, out of bounds or of no known class."""

    format: Format
    records: list[ImageRecord] = field(default_factory=list)
    objects: Objects = field(default_factory=lambda: Objects.join([]))
    names: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    in_fractions: bool = False
    """Whether the boxes are still fractions of their image."""
    category_ids: dict[str | None, dict[int, int | str]] = field(default_factory=dict)
    """For each split, the COCO id of each class."""
    details: Details = field(default_factory=dict)

    def report(self, kind: Kind, message: str, file: str, line: int | None = None) -> None:
        """Add a finding."""
        self.findings.append(Finding(kind, message, file, line or None))

    def report_row(self, kind: Kind, message: str, row: int) -> None:
        """Add a finding about a row of `objects`."""
        self.findings.append(finding_at(self.records, self.objects, row, kind, message))

    def set_shapes(self, shapes: Sequence[Sequence[Shape]]) -> None:
        """Take the shapes of each record. Names that are new join `names` in alphabetical order."""
        flat = [shape for group in shapes for shape in group]
        self.names += sorted({shape.name for shape in flat} - set(self.names))
        class_of = {name: class_id for class_id, name in enumerate(self.names)}
        self.objects = Objects.of(
            [index for index, group in enumerate(shapes) for _ in group],
            [shape.corners for shape in flat],
            [class_of[shape.name] for shape in flat],
            lines=[shape.line for shape in flat],
            crowd=[shape.crowd for shape in flat],
            difficult=[shape.difficult for shape in flat],
            details=[shape.details for shape in flat],
        )


def finding_at(
    records: Sequence[ImageRecord], objects: Objects, row: int, kind: Kind, message: str
) -> Finding:
    """A finding that points at an object: by its line, or else by its id."""
    record = records[objects.image_index[row]]
    if objects.ids[row] is not None:
        message = f"annotation {objects.ids[row]}: {message}"
    return Finding(kind, message, record.label_file or record.path, int(objects.lines[row]) or None)


def number(text: Any) -> float:
    """A finite number, with a decimal point or comma. Raises `ValueError` for anything else."""
    value = float(str(text).replace(",", "."))
    if not math.isfinite(value):
        raise ValueError(text)
    return value


def stated_size(width: Any, height: Any) -> Size:
    """The size that a label claims for its image; zero if it makes no sense."""
    try:
        size = Size(round(number(width)), round(number(height)))
    except ValueError:
        return Size(0, 0)
    return size if min(size) > 0 and max(size) < 2**31 else Size(0, 0)


def is_set(flag: Any) -> bool:
    """Whether a flag such as `difficult` is on, however a tool spells that."""
    return str(flag).strip().lower() in ("1", "1.0", "true", "yes")


def enclosing_corners(points: Sequence[float]) -> list[float]:
    """The box round the points `x y x y ...`."""
    xs, ys = points[0::2], points[1::2]
    return [min(xs), min(ys), max(xs), max(ys)]

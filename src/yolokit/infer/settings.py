"""What a detector reports."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Real
from typing import Any, NamedTuple, Self, TypeAlias

from yolokit.core.errors import UsageError, require

LineLike: TypeAlias = str | Sequence[float]

MIN_TILE = 32


@dataclass(frozen=True, kw_only=True)
class DetectSettings:
    """Which boxes are kept.

    Attributes:
        conf: Keep boxes whose score, objectness times class probability, is above this.
        iou: Drop a box that overlaps a better one of its class by more than this.
        multi_label: Report every class of a box that passes, as Darknet does, not just its best.
        classes: Report only these classes, by name or number.
        max_detections: Report only this many of the best boxes in an image.
        tile: Also look at overlapping squares of this many pixels, to find small objects.
    """

    conf: float = 0.25
    iou: float = 0.45
    multi_label: bool = False
    classes: Sequence[str | int] | None = None
    max_detections: int | None = None
    tile: int | None = None

    def __post_init__(self) -> None:
        require(0 <= self.conf <= 1, f"conf is {self.conf}", "Give a fraction from 0 to 1")
        require(0 <= self.iou <= 1, f"iou is {self.iou}", "Give a fraction from 0 to 1")
        limit = self.max_detections
        require(limit is None or limit > 0, f"max_detections is {limit}", "Give 1 or more")
        tile = self.tile
        is_side = tile is None or (tile >= MIN_TILE and tile % 1 == 0)
        require(is_side, f"tile is {tile}", f"Give a side in whole pixels, from {MIN_TILE}")

    def class_ids(self, names: Sequence[str]) -> list[int] | None:
        """The numbers of the wanted classes among a model's `names`; None for all."""
        if self.classes is None:
            return None
        wanted = [self.classes] if isinstance(self.classes, str | int) else self.classes
        return [class_id for item in wanted for class_id in _find_class(item, names)]


class Line(NamedTuple):
    """A stretch at which objects are counted, between two points in image pixels."""

    x1: float
    y1: float
    x2: float
    y2: float

    @classmethod
    def parse(cls, line: LineLike) -> Self:
        """From four numbers, or the text `x1,y1,x2,y2`."""
        try:
            parts = re.findall(r"[^\s,;()\[\]]+", line) if isinstance(line, str) else line
            parsed = cls(*map(float, parts))
        except (TypeError, ValueError):
            parsed = cls(0, 0, 0, 0)
        is_line = all(map(math.isfinite, parsed)) and parsed[:2] != parsed[2:]
        require(is_line, f"{line!r} is not a line", "Give two points in pixels, as x1,y1,x2,y2")
        return parsed

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self)


@dataclass(frozen=True, kw_only=True)
class TrackSettings:
    """How objects are followed through a video.

    Attributes:
        track: Give each object an id that lasts from frame to frame, and count the objects.
        line: Count the objects that cross x1,y1,x2,y2, in pixels. Repeat it for more lines.
    """

    track: bool = False
    line: LineLike | Sequence[LineLike] | None = None

    def __post_init__(self) -> None:
        require(not self.lines or self.track, "only tracked objects cross lines", "Add --track")

    @property
    def lines(self) -> list[Line]:
        if not self.line:
            return []
        given: Any = self.line
        is_one = isinstance(given, str) or isinstance(given[0], Real)
        return [Line.parse(line) for line in ([given] if is_one else given)]


def _find_class(wanted: str | int, names: Sequence[str]) -> list[int]:
    text = str(wanted).strip()
    if isinstance(wanted, str) and text in names:
        return [class_id for class_id, name in enumerate(names) if name == text]
    if text.isdecimal() and int(text) < len(names):
        return [int(text)]
    if "," in text:
        return [class_id for part in text.split(",") for class_id in _find_class(part, names)]
    similar = get_close_matches(text, names, cutoff=0.5) or names[:10]
    raise UsageError(
        f"the model has no class {text!r}", f"Its classes include {', '.join(similar)}"
    )

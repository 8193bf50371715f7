"""What a detector reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from yolokit.core.errors import UsageError, require


@dataclass(frozen=True, kw_only=True)
class DetectSettings:
    """Which boxes are kept.

    Attributes:
        conf: Keep boxes whose score, objectness times class probability, is above this.
        iou: Drop a box that overlaps a better one of its class by more than this.
        multi_label: Report every class of a box that passes, as Darknet does, not just its best.
        classes: Report only these classes, by name or number.
        max_detections: Report only this many of the best boxes in an image.
    """

    conf: float = 0.25
    iou: float = 0.45
    multi_label: bool = False
    classes: Sequence[str | int] | None = None
    max_detections: int | None = None

    def __post_init__(self) -> None:
        require(0 <= self.conf <= 1, f"conf is {self.conf}", "Give a fraction from 0 to 1")
        require(0 <= self.iou <= 1, f"iou is {self.iou}", "Give a fraction from 0 to 1")
        limit = self.max_detections
        require(limit is None or limit > 0, f"max_detections is {limit}", "Give 1 or more")

    def class_ids(self, names: Sequence[str]) -> list[int] | None:
        """The numbers of the wanted classes among a model's `names`; None for all."""
        if self.classes is None:
            return None
        wanted = [self.classes] if isinstance(self.classes, str | int) else self.classes
        return [class_id for item in wanted for class_id in _find_class(item, names)]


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

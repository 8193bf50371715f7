"""What `detect` writes."""

from dataclasses import dataclass

from yolokit.core.errors import require
from yolokit.core.files import Place


@dataclass(frozen=True, kw_only=True)
class Outputs:
    """What is written.

    Attributes:
        out: A folder for annotated images and video, and detections.jsonl.
        labels: Also write YOLO label files, for pre-labelling.
        crops: Also write each object's pixels, in a folder for each class.
        draw: Write the annotated images and video.
    """

    out: Place | None = None
    labels: bool = False
    crops: bool = False
    draw: bool = True

    def __post_init__(self) -> None:
        homeless = self.out is None and (self.labels or self.crops)
        require(not homeless, "labels and crops need a folder", "Add --out DIR")

"""Writing the rows of a YOLO label file."""

from collections.abc import Iterable

from yolokit.core.arrays import Floats
from yolokit.core.boxes import Size, xyxy_to_cxcywh


def label_rows(class_ids: Iterable[int], boxes: Floats, size: Size) -> str:
    """[n, 4] corners in pixels as lines of `class cx cy w h`, in fractions of the image."""
    fractions = (xyxy_to_cxcywh(boxes) / [*size, *size]).tolist()
    rows = zip(class_ids, fractions, strict=True)
    return "".join("{} {:.8f} {:.8f} {:.8f} {:.8f}\n".format(n, *box) for n, box in rows)

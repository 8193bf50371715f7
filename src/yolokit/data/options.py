"""The options of everything that takes a dataset. Importing this is light."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from yolokit.core.errors import require
from yolokit.core.files import Place

Format: TypeAlias = Literal["yolo", "voc", "coco", "labelme", "cvat", "bubbliiiing"]
Target: TypeAlias = Literal["yolo", "voc", "coco"]


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """What cannot be inferred from a dataset's files.

    Attributes:
        images: The folder of the images, if they lie far from the labels.
        format: The labels to read, where there are several kinds.
        class_list: A file of class names, one a line, in place of the dataset's own.
        pixels: YOLO rows hold `class cx cy w h` in pixels instead of fractions.
    """

    images: Place | None = None
    format: Format | None = None
    class_list: Place | None = None
    pixels: bool = False

    def __post_init__(self) -> None:
        choices = get_args(Format)
        require(self.format in (None, *choices), f"format={self.format!r} is not one of {choices}")

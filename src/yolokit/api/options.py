"""The options of everything that takes a model, for Python and the command line alike."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar, get_args

from yolokit.core.boxes import Size
from yolokit.core.errors import require
from yolokit.core.files import Place
from yolokit.core.letterbox import Resize
from yolokit.infer.engines.base import EngineOptions

Settings = TypeVar("Settings")


@dataclass(frozen=True, kw_only=True)
class LoadOptions(EngineOptions):
    """How a model is read and run.

    Attributes:
        cfg: The Darknet cfg, if it is not beside the weights.
        names: A file of class names, one a line, if it is not beside the weights.
        anchor_file: A file of anchors, as width,height pairs, in place of the model's own.
        size: The network's input, as N or WxH. The default is the model's own.
        resize: How images are fitted to the input. The default is the model's own way.
    """

    cfg: Place | None = None
    names: Place | Sequence[str] | None = None
    anchor_file: str | Path | None = None
    size: int | str | tuple[int, int] | None = None
    resize: Resize | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        choices = get_args(Resize)
        require(self.resize in (None, *choices), f"resize={self.resize!r} is not one of {choices}")
        if self.size is not None:
            parse_size(self.size)


def parse_size(size: int | str | tuple[int, int]) -> Size:
    """A side, `WxH` or (width, height)."""
    text = "x".join(map(str, size)) if isinstance(size, tuple | list) else str(size)
    sides = re.split("[xX×]", text.replace(" ", ""))
    valid = len(sides) <= 2 and all(re.fullmatch("[1-9][0-9]{0,8}", side) for side in sides)
    require(valid, f"{size!r} is not a size", "Give a side such as 416, or 608x352")
    return Size(int(sides[0]), int(sides[-1]))


def take_fields(kind: type[Settings], keywords: dict[str, Any]) -> Settings:
    """Build a settings dataclass from those `keywords` that are its fields, and remove them."""
    names = [field.name for field in fields(kind)]  # type: ignore[arg-type]
    return kind(**{name: keywords.pop(name) for name in names if name in keywords})

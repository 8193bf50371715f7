"""Anchors from outside a cfg: a text file of widths and heights."""

import math
import re
from pathlib import Path
from typing import TypeAlias

from yolokit.core.errors import YolokitError
from yolokit.core.model import Model
from yolokit.core.text import read_text
from yolokit.formats.cfg import MAX_CFG_BYTES
from yolokit.formats.cfg_heads import head_layers
from yolokit.formats.cfg_writer import format_anchors
from yolokit.formats.translate import with_cfg_changes

Anchors: TypeAlias = list[tuple[float, float]]

_NAME_AND_COMMENT = re.compile(r"^\s*anchors\s*=|#.*")
_SEPARATORS = re.compile(r"""[\s,;，()\[\]"']+""")
_REMEDY = "Write widths and heights in pixels, as 10,13, 16,30, ..."


def read_anchors(path: Path) -> Anchors:
    """The (width, height) pairs in a file, on one line or on many."""
    sides = [
        _side(word, path, number)
        for number, line in enumerate(read_text(path, MAX_CFG_BYTES).splitlines(), 1)
        for word in _SEPARATORS.split(_NAME_AND_COMMENT.sub("", line))
        if word
    ]
    if len(sides) % 2:
        raise YolokitError(f"holds {len(sides)} numbers, which make no pairs", _REMEDY, file=path)
    return list(zip(sides[0::2], sides[1::2], strict=True))


def _side(word: str, path: Path, line: int) -> float:
    try:
        side = float(word)
    except ValueError:
        side = math.nan
    if not 0 < side < 2**31:
        raise YolokitError(f"{word[:40]!r} is no positive number", _REMEDY, file=path, line=line)
    return side


def with_anchors(model: Model, path: Path) -> Model:
    """The model with the anchors in a file, which each head's mask then chooses from."""
    anchors, needed = read_anchors(path), max(len(head.anchors) for head in model.graph.heads)
    if len(anchors) != needed:
        cause = f"holds {len(anchors)} anchors for a model that has {needed}"
        raise YolokitError(cause, "Give the file that the model was trained with", file=path)
    changes = {layer: {"anchors": format_anchors(anchors)} for layer in head_layers(model.cfg)}
    return with_cfg_changes(model, changes)

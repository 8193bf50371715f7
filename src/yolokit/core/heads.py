"""How a head's raw outputs become boxes, and how boxes become its targets.

A *candidate* is one anchor at one cell of one head. Candidates are numbered head by head,
then by row, column and anchor, and each has the logits `tx ty tw th objectness classes...`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from yolokit.core.arrays import Array, Floats, namespace, sigmoid
from yolokit.core.boxes import Size

OBJECTNESS = 4
FIRST_CLASS = 5
MAX_CLASSES = 100_000
MAX_SIZE_LOGIT = 12.0  # 160,000 anchors wide: never a real box, and its area is still finite


@dataclass(frozen=True)
class Head:
    """A `[yolo]` or `[region]` layer.

    Attributes:
        anchors: (width, height) pairs, in input pixels for `yolo` and in cells for `region`.
        mask: the anchors that this head predicts with.
        scale_xy: Darknet's `scale_x_y`, which lets a centre reach past its cell's edges.
        new_coords: sides are anchor * 4 * sigmoid(t)^2, not anchor * exp(t).
        softmax: classes compete, as in YOLOv2.
        ignore_iou: in Darknet's training, a prediction this near an object is no negative.
    """

    anchors: Sequence[tuple[float, float]]
    mask: Sequence[int]
    classes: int
    scale_xy: float = 1.0
    new_coords: bool = False
    kind: Literal["yolo", "region"] = "yolo"
    softmax: bool = False
    ignore_iou: float = 0.5

    @property
    def channels(self) -> int:
        return len(self.mask) * (FIRST_CLASS + self.classes)


@dataclass(frozen=True, eq=False)
class Priors:
    """What each candidate's logits are relative to. Indexing selects candidates."""

    table: Array  # [..., 7]; one array, so that a selection is one gather
    new_coords: bool

    @classmethod
    def lay_out(cls, heads: Sequence[Head], grids: Sequence[Size], input_size: Size) -> Self:
        """The priors of all candidates, given each head's grid."""
        tables = [_head_table(*pair, input_size) for pair in zip(heads, grids, strict=True)]
        return cls(np.concatenate(tables), heads[0].new_coords)

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, candidates: Array) -> Self:
        return type(self)(self.table[candidates], self.new_coords)

    def converted(self, convert: Callable[[Array], Array]) -> Self:
        """The same priors in another library or on another device."""
        return replace(self, table=convert(self.table))

    @property
    def cell_xy(self) -> Array:
        """[..., 2] column and row."""
        return self.table[..., 0:2]

    @property
    def stride_xy(self) -> Array:
        """[..., 2] input pixels to a cell."""
        return self.table[..., 2:4]

    @property
    def anchor_wh(self) -> Array:
        """[..., 2] in input pixels."""
        return self.table[..., 4:6]

    @property
    def scale_xy(self) -> Array:
        """[..., 1]."""
        return self.table[..., 6:7]


def _head_table(head: Head, grid: Size, input_size: Size) -> Floats:
    stride_xy = np.divide(input_size, grid)
    anchor_unit = stride_xy if head.kind == "region" else 1
    table = np.empty((grid.height, grid.width, len(head.mask), 7), np.float32)
    table[..., 0] = np.arange(grid.width)[None, :, None]
    table[..., 1] = np.arange(grid.height)[:, None, None]
    table[..., 2:4] = stride_xy
    table[..., 4:6] = np.asarray(head.anchors)[list(head.mask)] * anchor_unit
    table[..., 6] = head.scale_xy
    return table.reshape(-1, 7)


def flatten_heads(outputs: Sequence[Array], classes: int) -> Array:
    """[batch, channels, rows, columns] head outputs to [batch, candidates, 5 + classes]."""
    xp = namespace(outputs[0])
    shape = (len(outputs[0]), -1, FIRST_CLASS + classes)
    return xp.concatenate([xp.moveaxis(head, 1, -1).reshape(shape) for head in outputs], axis=1)


def decode_boxes(logits: Array, priors: Priors) -> Array:
    """[..., 4 or more] logits to [..., 4] `cx cy w h` in input pixels."""
    xp = namespace(logits)
    offset_xy = (sigmoid(logits[..., 0:2]) - 0.5) * priors.scale_xy + 0.5
    if priors.new_coords:
        growth_wh = 4 * sigmoid(logits[..., 2:4]) ** 2
    else:
        growth_wh = xp.exp(logits[..., 2:4].clip(max=MAX_SIZE_LOGIT))
    centre_xy = (priors.cell_xy + offset_xy) * priors.stride_xy
    return xp.concatenate([centre_xy, priors.anchor_wh * growth_wh], axis=-1)


def encode_boxes(input_cxcywh: Array, priors: Priors) -> Array:
    """The inverse of `decode_boxes`, [..., 4], short of undoing its sigmoids.

    So x and y are what sigmoid(tx) and sigmoid(ty) should be. Width and height are what tw
    and th should be, or their sigmoids under `new_coords`.
    """
    xp = namespace(input_cxcywh)
    offset_xy = input_cxcywh[..., 0:2] / priors.stride_xy - priors.cell_xy
    growth_wh = input_cxcywh[..., 2:4] / priors.anchor_wh
    target_wh = xp.sqrt(growth_wh) / 2 if priors.new_coords else xp.log(growth_wh)
    return xp.concatenate([(offset_xy - 0.5) / priors.scale_xy + 0.5, target_wh], axis=-1)


def class_probabilities(logits: Floats, softmax: bool) -> Floats:
    """[..., 5 + classes] logits to [..., classes] probabilities."""
    class_logits = logits[..., FIRST_CLASS:]
    if not softmax:
        return sigmoid(class_logits)
    powers = np.exp(class_logits - class_logits.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)

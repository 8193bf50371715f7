"""Which candidates learn from which labelled boxes, under each training recipe.

Every assigner takes `targets`, [boxes, 6] rows of `image class cx cy w h` with the box in
input pixels and of some area, and handles the whole batch at once, in numpy or in torch.
A box only ever goes to the cell that holds its centre, so what is chosen is the *slot*:
one anchor of one head.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from yolokit.core.arrays import Array, namespace
from yolokit.core.boxes import Size, cxcywh_to_xyxy, iou, shape_iou
from yolokit.core.heads import Head, Priors

MAX_SIDE_RATIO = 4.0
"""An anchor fits a box if neither side is this many times longer or shorter than the box's."""
CLASSIC_IGNORE_IOU = 0.5  # of shapes
DEFAULT_IGNORE_IOU = 0.6  # of boxes


@dataclass(frozen=True, eq=False)
class Slots:
    """A row for each anchor of each head, at one input size."""

    head: Array  # [slots] the head's number
    first: Array  # [slots] the number of its candidate in the top-left cell
    per_cell: Array  # [slots] the head's anchors in a cell
    grid_wh: Array  # [slots, 2] columns and rows
    stride_xy: Array  # [slots, 2]
    anchor_wh: Array  # [slots, 2] in input pixels

    @classmethod
    def lay_out(cls, heads: Sequence[Head], grids: Sequence[Size], input_size: Size) -> Self:
        per_cell = np.array([len(head.mask) for head in heads])
        counts = per_cell * np.prod(grids, axis=1)
        head = np.arange(len(heads)).repeat(per_cell)
        first = (counts.cumsum() - counts)[head] + np.concatenate(list(map(np.arange, per_cell)))
        priors = Priors.lay_out(heads, grids, input_size)[first]
        grid_wh = np.array(grids)[head]
        return cls(head, first, per_cell[head], grid_wh, priors.stride_xy, priors.anchor_wh)

    def converted(self, convert: Callable[[Array], Array]) -> Self:
        """The same slots in another library or on another device."""
        return type(self)(*(convert(getattr(self, field.name)) for field in fields(self)))

    def candidates(self, targets: Array) -> Array:
        """[boxes, slots] the candidate at each box's centre. The far edge is in the last cell."""
        xp = namespace(targets)
        cell_xy = xp.asarray((targets[:, None, 2:4] / self.stride_xy).clip(min=0), dtype=xp.int64)
        cell_xy = xp.minimum(cell_xy, self.grid_wh - 1)
        return self.first + (cell_xy[..., 1] * self.grid_wh[:, 0] + cell_xy[..., 0]) * self.per_cell


class Pairs(NamedTuple):
    """Labelled boxes with the candidates that they were given."""

    rows: Array  # [pairs] rows of `targets`
    images: Array  # [pairs]
    candidates: Array  # [pairs]

    def take(self, which: Array) -> "Pairs":
        return Pairs(self.rows[which], self.images[which], self.candidates[which])


def assign_default(targets: Array, slots: Slots) -> Pairs:
    """Every anchor within a factor of four of the box on both sides, and always the closest.

    Of boxes that want the same candidate, the one closest to its anchor's shape gets it.
    """
    xp = namespace(targets)
    closeness = _closeness(targets, slots)
    log_ratio = xp.abs(xp.log(targets[:, None, 4:6].clip(min=1e-3) / slots.anchor_wh))
    fits = xp.amax(log_ratio, axis=-1) < np.log(MAX_SIDE_RATIO)
    chosen = fits | (closeness == xp.amax(closeness, axis=1, keepdims=True))
    pairs = _pairs(targets, slots, chosen)
    return last_of_each(pairs.take(xp.argsort(closeness[chosen], stable=True)))


def assign_darknet(targets: Array, slots: Slots) -> Pairs:
    """The one anchor closest in shape, in each head that has it. Candidates may repeat."""
    best_wh = slots.anchor_wh[_closeness(targets, slots).argmax(axis=1)]
    return _pairs(targets, slots, (slots.anchor_wh == best_wh[:, None]).all(axis=-1))


def assign_classic(targets: Array, slots: Slots) -> Pairs:
    """In every head, the anchor closest in shape. Candidates may repeat."""
    closeness = _closeness(targets, slots)
    same_head = slots.head[:, None] == slots.head
    best_in_head = ((closeness[:, None] + 1) * same_head).argmax(axis=-1)
    return _pairs(targets, slots, slots.first[best_in_head] == slots.first)


def ignored_by_classic(targets: Array, slots: Slots) -> Pairs:
    """No negatives: the anchors at a box's centre whose shape is close to the box's."""
    return _pairs(targets, slots, _closeness(targets, slots) > CLASSIC_IGNORE_IOU)


def ignored_by_overlap(truth_cxcywh: Array, predicted_cxcywh: Array, threshold: Array) -> Array:
    """No negatives: one image's [candidates] whose predicted box overlaps a labelled one enough.

    The boxes are [boxes, 4] and [candidates, 4]; `threshold` is one IoU, or one a candidate.
    """
    overlap = iou(cxcywh_to_xyxy(truth_cxcywh[:, None]), cxcywh_to_xyxy(predicted_cxcywh))
    return (overlap > threshold).any(axis=0)


def last_of_each(pairs: Pairs) -> Pairs:
    """One pair a candidate: where several share it, the last."""
    xp = namespace(pairs.rows)
    keys = pairs.images * 2**32 + pairs.candidates
    order = xp.argsort(keys, stable=True)
    is_last = keys[order] != xp.concatenate([keys[order][1:], keys[:1] * 0 - 1])
    return pairs.take(order[is_last])


def _closeness(targets: Array, slots: Slots) -> Array:
    return shape_iou(targets[:, None, 4:6], slots.anchor_wh)


def _pairs(targets: Array, slots: Slots, chosen: Array) -> Pairs:
    """The pairs marked in [boxes, slots]."""
    xp = namespace(targets)
    rows, columns = xp.where(chosen)
    images = xp.asarray(targets[rows, 0], dtype=xp.int64)
    return Pairs(rows, images, slots.candidates(targets)[rows, columns])

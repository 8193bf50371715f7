"""One box for each object, from views of an image that overlap and that cut objects in pieces.

A *fragment* is a box that reaches a seam: an edge of its tile that is no edge of the image.
Two boxes show the same object if they agree wherever both of their views can see.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.core.boxes import area, intersection, iou, sides

_REACH = 0.15  # of a box's side: a cut object's box stops about this far short of the seam
_AGREEMENT = 0.6  # IoU
_INSIDE = 0.8  # of a fragment's area
_FRAGMENT_WEIGHT = 0.75  # a box around a whole object should win over one around a part
_SECOND_OPINION = 0.5  # views of the same pixels are far from independent
_OUTWARDS = np.array([-1, -1, 1, 1], np.float32)


class Boxes(NamedTuple):
    xyxy: Floats  # [n, 4]
    scores: Floats  # [n]
    class_ids: Integers  # [n]

    @classmethod
    def join(cls, parts: Sequence["Boxes"]) -> "Boxes":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def rows(self, which: np.ndarray) -> "Boxes":
        return Boxes(*(column[which] for column in self))


def join_views(views_xyxy: Floats, found: Sequence[Boxes]) -> Boxes:
    """Join the boxes of [views, 4] rectangles, of which the first is the whole image.

    Each view's boxes are in its own pixels, and the result is in the image's. An object that
    several views saw whole is still there several times, for NMS to settle.
    """
    counts = [len(boxes.scores) for boxes in found]
    boxes = Boxes.join(found)
    own_view = views_xyxy.repeat(counts, axis=0)
    boxes.xyxy[:] += np.tile(own_view[:, :2], 2)
    at_edge = abs(boxes.xyxy - own_view) < _REACH * np.tile(sides(boxes.xyxy), 2)
    is_cut = at_edge & (own_view != views_xyxy[0])  # [n, 4], side by side
    horizons = np.where(is_cut, own_view, _OUTWARDS * np.inf)
    one_way = np.hstack(list(_agreeing_pairs(views_xyxy, counts, boxes, horizons)))
    pairs = np.hstack([one_way, one_way[::-1]])

    is_whole = ~is_cut.any(axis=1)
    first_whole, second_whole = is_whole[pairs]
    is_loose = ~is_whole  # fragments of objects that no view saw whole
    is_loose[pairs[0, second_whole]] = False
    wholes = _pooled(boxes, pairs[:, first_whole & second_whole])
    _inherit_scores(wholes.scores, pairs[:, ~first_whole & second_whole])
    stitched = _stitched(boxes, is_cut, is_loose, pairs[:, is_loose[pairs].all(axis=0)])
    return Boxes.join([wholes.rows(is_whole), stitched])


def _agreeing_pairs(
    views_xyxy: Floats, counts: list[int], boxes: Boxes, horizons: Floats
) -> Iterator[Integers]:
    """[2, pairs] rows that show one object, for each view and the earlier ones that it meets.

    Past its [n, 4] `horizons`, the seams that cut it, a box says nothing about its object.
    """
    rows = np.split(np.arange(len(horizons)), np.cumsum(counts)[:-1])
    yield np.empty((2, 0), np.intp)
    for view in np.flatnonzero(counts[1:]) + 1:
        (met,) = intersection(views_xyxy[view], views_xyxy[:view]).nonzero()
        own, others = rows[view], np.concatenate([rows[other] for other in met])
        left, right = (boxes.class_ids[own, None] == boxes.class_ids[others]).nonzero()
        pairs = np.stack([own[left], others[right]])
        if pairs.size:
            yield pairs[:, _agree(boxes.xyxy[pairs], boxes.scores[pairs], horizons[pairs])]


def _agree(xyxy: Floats, scores: Floats, horizons: Floats) -> np.ndarray:
    """[pairs] from [2, pairs, ...]. A fragment also agrees with a better, whole box around it."""
    seen = xyxy.clip(horizons[::-1, :, [0, 1, 0, 1]], horizons[::-1, :, [2, 3, 2, 3]])
    is_fragment = np.asarray(np.isfinite(horizons).any(axis=-1))
    is_inside = intersection(*xyxy) > _INSIDE * area(xyxy)
    is_part = is_fragment & ~is_fragment[::-1] & is_inside & (scores < scores[::-1])
    return (iou(*seen) > _AGREEMENT) | is_part.any(axis=0)


def _pooled(boxes: Boxes, pairs: Integers) -> Boxes:
    """Each box at the mean of itself and its partners, weighted by score, and surer for them."""
    weights = boxes.scores[:, None].astype(np.float64)
    terms = np.hstack([boxes.xyxy * weights, weights])
    sums = terms.copy()
    np.add.at(sums, pairs[0], terms[pairs[1]])
    means = (sums[:, :4] / sums[:, 4:]).astype(np.float32)
    support = np.zeros_like(boxes.scores)
    np.maximum.at(support, pairs[0], boxes.scores[pairs].min(axis=0))
    scores = boxes.scores + _SECOND_OPINION * support * (1 - boxes.scores)
    return Boxes(means, scores, boxes.class_ids)


def _inherit_scores(scores: Floats, pairs: Integers) -> None:
    """A fragment goes, and leaves its score to the best whole box that it agrees with."""
    fragments, wholes = pairs[:, np.argsort(-scores[pairs[1]], kind="stable")]
    fragments, best = np.unique(fragments, return_index=True)
    np.maximum.at(scores, wholes[best], scores[fragments] * _FRAGMENT_WEIGHT)


def _stitched(boxes: Boxes, is_cut: np.ndarray, is_loose: np.ndarray, pairs: Integers) -> Boxes:
    """A box around each chain of loose fragments. One that still ends at a seam counts for less."""
    xyxy, scores = boxes.xyxy.copy(), boxes.scores * np.float32(_FRAGMENT_WEIGHT)
    keep = is_loose.copy()
    for chain in _chains(pairs):
        best = max(chain, key=boxes.scores.__getitem__)
        xyxy[best] = (xyxy[chain] * _OUTWARDS).max(axis=0) * _OUTWARDS
        if not is_cut[chain].all(axis=0).any():  # each of its four ends was seen by some tile
            scores[best] = max(scores[best], boxes.scores[chain].mean())
        keep[chain], keep[best] = False, True
    return Boxes(xyxy, scores, boxes.class_ids).rows(keep)


def _chains(pairs: Integers) -> Iterator[list[int]]:
    """The connected groups among [2, pairs] links that are listed both ways."""
    partners = defaultdict(list)
    for row, partner in pairs.T.tolist():
        partners[row].append(partner)
    while partners:
        first, waiting = partners.popitem()
        chain = [first]
        while waiting:
            if (row := waiting.pop()) in partners:
                chain.append(row)
                waiting += partners.pop(row)
        yield chain

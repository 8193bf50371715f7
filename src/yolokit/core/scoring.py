"""From candidates' logits to scored, labelled boxes: all that comes before NMS."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from yolokit.core.arrays import Array, Floats, Integers, namespace, sigmoid
from yolokit.core.boxes import Size, cxcywh_to_xyxy
from yolokit.core.errors import require
from yolokit.core.heads import (
    FIRST_CLASS,
    OBJECTNESS,
    Head,
    Priors,
    class_probabilities,
    decode_boxes,
    flatten_heads,
)

MAX_PROPOSALS = 30_000  # the best go on to NMS; this bounds its time whatever the model says


class Survivors(NamedTuple):
    """The candidates whose objectness passes a threshold."""

    candidates: Array  # [n] candidate numbers, ascending
    logits: Array  # [n, 5 + classes]


class Proposals(NamedTuple):
    """The (candidate, class) pairs whose score passes a threshold."""

    input_xyxy: Floats  # [n, 4]
    scores: Floats  # [n]
    class_ids: Integers  # [n]
    candidates: Integers  # [n]


def objectness_floor(conf: float) -> float:
    """The objectness logit below which no score can exceed `conf`."""
    if not 0 < conf < 1:
        return -math.inf if conf <= 0 else math.inf
    return math.log(conf / (1 - conf)) - 1e-3  # the slack covers float32 rounding


def select_survivors(logits: Array, floor: float) -> Survivors:
    """Keep the rows of [candidates, 5 + classes] logits whose objectness is above `floor`."""
    (candidates,) = namespace(logits).where(logits[:, OBJECTNESS] > floor)
    return Survivors(candidates, logits[candidates])


def propose(
    survivors: Survivors, priors: Priors, *, softmax: bool, conf: float, multi_label: bool
) -> Proposals:
    """Score = objectness * class probability. Keep each box's best class, or all of them."""
    logits = survivors.logits
    objectness = sigmoid(logits[:, OBJECTNESS])
    if multi_label:
        table = class_probabilities(logits, softmax) * objectness[:, None]
        passing = _best_above(table.ravel(), conf)
        scores = table.ravel()[passing]
        rows, class_ids = np.divmod(passing, table.shape[1])
    else:
        best = logits[:, FIRST_CLASS:].argmax(axis=1)
        column = _probability_of(best, logits, softmax) * objectness
        rows = _best_above(column, conf)
        scores, class_ids = column[rows], best[rows]
    candidates = survivors.candidates[rows]
    input_xyxy = cxcywh_to_xyxy(decode_boxes(logits[rows, :OBJECTNESS], priors[candidates]))
    return Proposals(input_xyxy, scores, class_ids, candidates)


def _probability_of(class_ids: Integers, logits: Floats, softmax: bool) -> Floats:
    rows = np.arange(len(logits))
    if softmax:
        return class_probabilities(logits, softmax)[rows, class_ids]
    return sigmoid(logits[rows, FIRST_CLASS + class_ids])


def _best_above(scores: Floats, conf: float) -> Integers:
    (passing,) = (scores > conf).nonzero()
    if len(passing) > MAX_PROPOSALS:
        best = scores[passing].argpartition(-MAX_PROPOSALS)[-MAX_PROPOSALS:]
        return passing[np.sort(best)]
    return passing


def decode(
    outputs: Sequence[Floats],
    heads: Sequence[Head],
    input_size: tuple[int, int],
    conf: float = 0.25,
    multi_label: bool = False,
) -> tuple[Floats, Floats, Integers]:
    """Turn one image's raw head outputs into boxes, scores and class ids, ready for `nms`.

    Args:
        outputs: each head's logits, [channels, rows, columns], with or without a batch of one.
        heads: in the same order.
        input_size: the network's (width, height).
        conf: the score to exceed.
        multi_label: keep every class of a box that passes, not just its best.

    Returns:
        [n, 4] corners `x1 y1 x2 y2` in input pixels, [n] scores and [n] class ids.
    """
    found = [tuple(np.shape(output)) for output in outputs]
    wanted = [head.channels for head in heads]
    require(
        [shape[-3] for shape in found if len(shape) >= 3 and shape[:-3] in ((), (1,))] == wanted,
        f"the heads need one image's [channels, rows, columns] with {wanted} channels, not {found}",
    )
    maps = [np.asarray(out, np.float32).reshape(1, *np.shape(out)[-3:]) for out in outputs]
    grids = [Size(output.shape[3], output.shape[2]) for output in maps]
    survivors = select_survivors(flatten_heads(maps, heads[0].classes)[0], objectness_floor(conf))
    priors = Priors.lay_out(heads, grids, Size(*input_size))
    kept = propose(survivors, priors, softmax=heads[0].softmax, conf=conf, multi_label=multi_label)
    return kept.input_xyxy, kept.scores, kept.class_ids

"""The targets, loss and metrics of PyTorch-YOLOv3 as it was in 2019, one head at a time."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from yolokit.core.assigners import Slots, assign_classic, ignored_by_classic, last_of_each
from yolokit.core.boxes import Size, cxcywh_to_xyxy, iou
from yolokit.core.errors import require
from yolokit.core.heads import (
    FIRST_CLASS,
    OBJECTNESS,
    Head,
    Priors,
    decode_boxes,
    encode_boxes,
    flatten_heads,
)

_NO_OBJECT_WEIGHT = 100


class Targets(NamedTuple):
    """What one head should predict. Each is [batch, anchors, rows, columns]."""

    obj_mask: Tensor  # the candidates responsible for a box
    noobj_mask: Tensor  # those that should predict nothing
    tx: Tensor  # the centre's offset in its cell: the target of sigmoid(tx)
    ty: Tensor
    tw: Tensor  # ln(width / anchor width)
    th: Tensor
    tcls: Tensor  # [..., classes] one-hot; a candidate that two boxes share has both classes
    tconf: Tensor  # obj_mask as floats
    class_mask: Tensor  # 1 where a responsible candidate's top class is right
    iou_scores: Tensor  # the IoU of a responsible candidate's predicted box with its box


def build_targets(
    output: Tensor, targets: Tensor, head: Head, input_size: tuple[int, int]
) -> Targets:
    """Give each labelled box to the head's best-shaped anchor, in the cell of the box's centre.

    Where two boxes get the same candidate, the later row decides its box. A box without area
    is left out, and a centre on the far edge falls in the last cell.

    Args:
        output: the head's raw logits, [batch, anchors * (5 + classes), rows, columns].
        targets: [boxes, 6] rows of `image class cx cy w h`, the box in fractions of the input.
        head: its anchors, mask and class count.
        input_size: the network's (width, height).
    """
    require(
        output.ndim == 4 and output.shape[1] == head.channels,
        f"the output needs the shape [batch, {head.channels}, rows, columns]",
    )
    size, grid = Size(*input_size), Size(output.shape[3], output.shape[2])
    logits = flatten_heads([output.detach().float()], head.classes)
    targets = torch.as_tensor(targets).to(logits).reshape(-1, 6) * logits.new_tensor(
        [1, 1, *size, *size]
    )
    targets = targets[(targets[:, 4:6] > 0).all(dim=1)]
    slots = Slots.lay_out([head], [grid], size).converted(
        lambda array: torch.as_tensor(array, device=logits.device)
    )
    priors = Priors.lay_out([head], [grid], size).converted(logits.new_tensor)

    pairs, ignored = assign_classic(targets, slots), ignored_by_classic(targets, slots)
    winners = last_of_each(pairs)
    positive, truth = (winners.images, winners.candidates), targets[winners.rows]

    def dense(values: Tensor) -> Tensor:
        return values.new_zeros(*logits.shape[:2], *values.shape[1:]).index_put_(positive, values)

    obj_mask = dense(torch.ones_like(winners.rows, dtype=torch.bool))
    noobj_mask = ~obj_mask
    noobj_mask[ignored.images, ignored.candidates] = False
    tcls = torch.zeros_like(logits[..., FIRST_CLASS:])
    tcls[pairs.images, pairs.candidates, targets[pairs.rows, 1].long()] = 1
    boxes = dense(encode_boxes(truth[:, 2:], priors[winners.candidates])).unbind(-1)
    right_class = logits[positive][:, FIRST_CLASS:].argmax(dim=1) == truth[:, 1]
    predicted = decode_boxes(logits[positive], priors[winners.candidates])
    overlap = iou(cxcywh_to_xyxy(predicted), cxcywh_to_xyxy(truth[:, 2:]))
    flat = (
        obj_mask,
        noobj_mask,
        *boxes,
        tcls,
        obj_mask.float(),
        dense(right_class.float()),
        dense(overlap),
    )
    return Targets(*(_anchors_first(tensor, grid) for tensor in flat))


def _anchors_first(by_candidate: Tensor, grid: Size) -> Tensor:
    return by_candidate.unflatten(1, (grid.height, grid.width, -1)).movedim(3, 1)


def head_loss(output: Tensor, wanted: Targets, head: Head) -> dict[str, Tensor]:
    """One head's `loss`, with its terms and the classic metrics."""
    logits = output.float().unflatten(1, (len(head.mask), -1)).movedim(2, -1)
    positives, objectness = logits[wanted.obj_mask], logits[..., OBJECTNESS]
    sides = positives[:, 2:4].sigmoid() if head.new_coords else positives[:, 2:4]
    boxes = torch.cat([positives[:, 0:2].sigmoid(), sides], dim=1).unbind(1)
    terms = {
        name: _mean((box - getattr(wanted, f"t{name}")[wanted.obj_mask]) ** 2)
        for name, box in zip("xywh", boxes, strict=True)
    }
    missed = _mean(F.softplus(-positives[:, OBJECTNESS]))
    terms["conf"] = missed + _NO_OBJECT_WEIGHT * _mean(F.softplus(objectness[wanted.noobj_mask]))
    classes = positives[:, FIRST_CLASS:], wanted.tcls[wanted.obj_mask]
    terms["cls"] = _mean(F.binary_cross_entropy_with_logits(*classes, reduction="none"))
    loss = torch.stack(list(terms.values())).sum()
    return {"loss": loss, **terms, **_metrics(objectness.detach().sigmoid(), wanted)}


def _metrics(objectness: Tensor, wanted: Targets) -> dict[str, Tensor]:
    confident, positive = objectness > 0.5, wanted.obj_mask
    found = confident * wanted.class_mask
    hits_50, hits_75 = (found * (wanted.iou_scores > level) for level in (0.5, 0.75))
    return {
        "cls_acc": 100 * _mean(wanted.class_mask[positive]),
        "recall50": _mean(hits_50[positive]),
        "recall75": _mean(hits_75[positive]),
        "precision": _mean(hits_50[confident]),
        "conf_obj": _mean(objectness[positive]),
        "conf_noobj": _mean(objectness[wanted.noobj_mask]),
        "grid_size": objectness.new_tensor(objectness.shape[-1]),
    }


def _mean(values: Tensor) -> Tensor:
    """Zero where there are none, as in a batch without objects."""
    return values.sum() / max(1, values.numel())

"""Each recipe's loss: heads' raw outputs and a batch in, named figures out, `loss` among them.

A loss is per image, so that splitting a batch over steps or processes leaves its gradient alone.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from yolokit.core.assigners import (
    DEFAULT_IGNORE_IOU,
    Pairs,
    Slots,
    assign_darknet,
    assign_default,
    ignored_by_overlap,
    last_of_each,
)
from yolokit.core.boxes import Size, centre_distance_ratio, cxcywh_to_xyxy, iou
from yolokit.core.graph import Graph
from yolokit.core.heads import (
    FIRST_CLASS,
    OBJECTNESS,
    Priors,
    decode_boxes,
    encode_boxes,
    flatten_heads,
)
from yolokit.training.batches import Batch
from yolokit.training.classic import build_targets, head_loss

Figures: TypeAlias = dict[str, Tensor]

_BOX_WEIGHT = 5.0
_CLASS_WEIGHT = 0.5


class Layout:
    """What a graph's candidates are at each input size, and the way to the device."""

    def __init__(self, graph: Graph, device: torch.device) -> None:
        self.graph, self.device = graph, device
        self.slots: Callable[[Size], Slots] = cache(graph.slots)
        self.priors: Callable[[Size], Priors] = cache(
            lambda size: graph.priors(size).converted(self.send)
        )
        self.ignore_ious: Callable[[Size], Tensor] = cache(
            lambda size: self.send(graph.ignore_ious(size))
        )

    def send(self, array: Any) -> Tensor:
        """A numpy array on the device. The copy does not wait for the GPU's earlier work."""
        tensor = torch.from_numpy(array)
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)

    def positives(self, pairs: Pairs, batch: Batch) -> tuple[tuple[Tensor, Tensor], Priors, Tensor]:
        """The pairs' index into [batch, candidates], their priors and their target rows."""
        images, candidates = self.send(pairs.images), self.send(pairs.candidates)
        return (
            (images, candidates),
            self.priors(batch.size)[candidates],
            self.send(batch.targets[pairs.rows]),
        )

    def ignored(self, logits: Tensor, batch: Batch, threshold: Tensor | float) -> Tensor:
        """[batch, candidates] whose predicted box has an IoU above `threshold` with a label."""
        predicted = decode_boxes(logits.detach()[..., :OBJECTNESS].float(), self.priors(batch.size))
        # Image by image, since all pairs at once would take much memory. The boxes are counted
        # in numpy, which spares the wait for a GPU.
        counts = np.bincount(batch.targets[:, 0].astype(int), minlength=len(logits))
        images = zip(self.send(batch.targets)[:, 2:].split(counts.tolist()), predicted, strict=True)
        return torch.stack([ignored_by_overlap(*boxes, threshold) for boxes in images])


def default_loss(outputs: list[Tensor], batch: Batch, layout: Layout) -> Figures:
    """DIoU for boxes, and cross entropy for classes and for an objectness that predicts IoU."""
    logits = flatten_heads(outputs, layout.graph.classes)
    pairs = assign_default(batch.targets, layout.slots(batch.size))
    index, priors, truth = layout.positives(pairs, batch)
    positives = logits[index].float()
    boxes = cxcywh_to_xyxy(decode_boxes(positives, priors)), cxcywh_to_xyxy(truth[:, 2:])
    overlap = iou(*boxes)
    wanted = _objectness_targets(overlap.detach(), layout.send(pairs.rows), len(batch.targets))
    ignored = layout.ignored(logits, batch, DEFAULT_IGNORE_IOU)
    return _per_image(
        len(logits),
        box=_BOX_WEIGHT * (1 - overlap + centre_distance_ratio(*boxes)).sum(),
        objectness=_objectness_entropy(logits, index, wanted, ignored),
        classes=_CLASS_WEIGHT * _class_entropy(positives, truth),
    )


def _objectness_targets(overlap: Tensor, rows: Tensor, boxes: int) -> Tensor:
    """[positives] the IoU for an object's best box, and less for its others, so that it leads."""
    best = overlap.new_zeros(boxes).scatter_reduce(0, rows, overlap, "amax")[rows]
    return overlap * (overlap / best.clip(min=1e-6)) ** 2


def darknet_loss(outputs: list[Tensor], batch: Batch, layout: Layout) -> Figures:
    """The loss whose gradient Darknet writes. Of boxes that share a candidate, the last has it."""
    graph, slots = layout.graph, layout.slots(batch.size)
    logits = flatten_heads(outputs, graph.classes).float()
    index, priors, truth = layout.positives(
        last_of_each(assign_darknet(batch.targets, slots)), batch
    )
    positives, wanted = logits[index], encode_boxes(truth[:, 2:], priors)
    centres = F.binary_cross_entropy_with_logits(
        positives[:, :2], wanted[:, :2].clip(0, 1), reduction="none"
    )
    sides = positives[:, 2:4].sigmoid() if priors.new_coords else positives[:, 2:4]
    emphasis = 2 - truth[:, 4] * truth[:, 5] / math.prod(batch.size)  # small boxes count double
    ignored = layout.ignored(logits, batch, layout.ignore_ious(batch.size))
    return _per_image(
        len(logits),
        box=(emphasis[:, None] * (centres + (sides - wanted[:, 2:]) ** 2 / 2)).sum(),
        objectness=_objectness_entropy(logits, index, 1.0, ignored),
        classes=_class_entropy(positives, truth),
    )


def classic_loss(outputs: list[Tensor], batch: Batch, layout: Layout) -> Figures:
    """The sum over the heads, with each head's figures named as in `head1/recall50`."""
    fractions = layout.send(batch.targets / np.array([1, 1, *batch.size, *batch.size], np.float32))
    heads = [
        head_loss(output, build_targets(output, fractions, head, batch.size), head)
        for output, head in zip(outputs, layout.graph.heads, strict=True)
    ]
    named = {f"head{n}/{name}": one[name] for n, one in enumerate(heads) for name in one}
    return {"loss": torch.stack([one["loss"] for one in heads]).sum(), **named}


def _objectness_entropy(
    logits: Tensor, index: tuple[Tensor, Tensor], wanted: Tensor | float, ignored: Tensor
) -> Tensor:
    """Against `wanted` at the positives' `index`, and zero at all else that is not `ignored`."""
    objectness, counted = logits[..., OBJECTNESS].float(), ~ignored
    counted[index] = counted.new_ones(())
    # Cross entropy is softplus(x) - target * x.
    return (F.softplus(objectness) * counted).sum() - (wanted * objectness[index]).sum()


def _class_entropy(positives: Tensor, truth: Tensor) -> Tensor:
    class_logits = positives[:, FIRST_CLASS:]
    return F.softplus(class_logits).sum() - class_logits.gather(1, truth[:, 1:2].long()).sum()


def _per_image(images: int, **sums: Tensor) -> Figures:
    terms = {name: total / images for name, total in sums.items()}
    return {"loss": torch.stack(list(terms.values())).sum(), **terms}


LOSSES = {"default": default_loss, "classic": classic_loss, "darknet": darknet_loss}

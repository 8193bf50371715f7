"""The model that training starts from, made to fit the dataset."""

import logging
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError
from yolokit.core.graph import Graph, Node
from yolokit.core.heads import FIRST_CLASS, OBJECTNESS, Head
from yolokit.core.model import Model
from yolokit.core.operations import Conv
from yolokit.data.anchors import coverage, input_sides, model_anchors, refine_anchors
from yolokit.data.classes import is_unnamed, match_names
from yolokit.data.dataset import Samples
from yolokit.formats.cfg import edit_cfg
from yolokit.formats.cfg_heads import head_layers
from yolokit.formats.cfg_writer import format_anchors
from yolokit.formats.translate import translate_cfg
from yolokit.training.settings import TrainSettings

log = logging.getLogger(__name__)

_NEW_OBJECTNESS_LOGIT = -5.0  # nearly every candidate is background
_FIT_BELOW = 0.98  # the share of boxes that the model's own anchors must fit to be kept
_FROZEN_SHARE = 0.03  # of the weights
_SMALL_MODEL = 2_000_000  # weights
_SMALL_OBJECT_SIDE = 24  # input pixels that three quarters of the objects should reach
_MIRRORED_WORDS = [("left", "right"), ("左", "右"), ("east", "west"), ("clockwise", "counter")]
_MOST_GROWTH = 1.6
_LARGEST_GROWN_SIDE = 640


def adapt(model: Model, train: Samples, settings: TrainSettings) -> Model:
    """The model with the dataset's classes, anchors that suit it, and weights for every layer."""
    heads = _new_heads(model, train, settings)
    bare = translate_cfg(edit_cfg(model.cfg, _cfg_changes(model, heads)))
    rng = np.random.default_rng(settings.seed)
    weights = {
        name: model.weights[name] if name in model.weights else _new_weight(name, shape, rng)
        for name, shape in bare.graph.weight_shapes().items()
    }
    weights |= _head_weights(model, bare.graph, _inherited_classes(model.names, train.names), rng)
    return replace(bare, weights=weights, names=train.names, preprocessing=model.preprocessing)


def default_size(model: Model, train: Samples) -> Size:
    """The model's own size, enlarged where the objects would be too small in it."""
    own = model.size
    object_sides = np.sqrt(input_sides(train, model.preprocessing).prod(axis=1))
    wanted = _SMALL_OBJECT_SIDE / np.quantile(object_sides, 0.25)
    image_detail = np.median(np.sqrt(train.sizes.prod(axis=1) / math.prod(own)))
    scale = float(min(wanted, image_detail, _LARGEST_GROWN_SIDE / max(own), _MOST_GROWTH))
    stride = model.graph.coarsest_stride(own)
    return Size(*(side + max(0, round(side * (scale - 1) / stride)) * stride for side in own))


def default_freeze(model: Model) -> int:
    """The first trained layers, which hold almost none of the weights and take most of the time."""
    allowance = _FROZEN_SHARE * model.graph.stored_values()
    for layer, conv in model.graph.convolutions():
        allowance -= math.prod(conv.weight_shapes["kernel"])
        if allowance < 0:
            return min(layer, trained_layers(model))
    return 0


def default_flip(names: Sequence[str]) -> float:
    """Half the images are mirrored, unless that would plainly turn one class into another."""
    text = " ".join(names).casefold()
    return 0.0 if any(one in text and other in text for one, other in _MIRRORED_WORDS) else 0.5


def keeps_statistics(model: Model) -> bool:
    """Whether batch norm stays fixed by default, which is quicker and more accurate.

    New layers have no statistics yet, and large kernels need the batch's to hold them steady.
    """
    is_trained = all(name in model.weights for name in model.graph.weight_shapes())
    return is_trained and model.graph.stored_values() <= _SMALL_MODEL


def trained_layers(model: Model) -> int:
    """How many of the first layers have weights, and no head among them."""
    missing = [n for n, _ in model.graph.convolutions() if f"{n}.kernel" not in model.weights]
    return min(missing + [node.layer for node in head_nodes(model.graph)])


def _cfg_changes(model: Model, heads: Sequence[Head]) -> dict[int, dict[str, object]]:
    letterboxed = int(model.preprocessing.resize == "letterbox")
    changes: dict[int, dict[str, object]] = {
        -1: {**model.size._asdict(), "letter_box": letterboxed}
    }
    layers = head_layers(model.cfg)
    for node, layer, head in zip(head_nodes(model.graph), layers, heads, strict=True):
        changes[node.layer] = {"filters": head.channels}
        changes[layer] = {"classes": head.classes, "anchors": format_anchors(head.anchors)}
    return changes


def head_nodes(graph: Graph) -> list[Node]:
    """The convolution that feeds each head."""
    nodes = [graph.nodes[value - 1] for value in graph.outputs if value]
    plain = [n for n in nodes if isinstance(n.operation, Conv) and not n.operation.batch_norm]
    if len(plain) < len(graph.heads) or any(head.kind != "yolo" for head in graph.heads):
        cause = "only [yolo] heads, each fed by a linear convolution, can be trained"
        raise YolokitError(cause, "Start from a YOLOv3 or later model")
    return nodes


def _new_heads(model: Model, train: Samples, settings: TrainSettings) -> list[Head]:
    """The heads for the dataset's classes, with their anchors fitted if that is called for.

    Each anchor moves to the middle of the boxes nearest to it, and one with none stays. Anchors
    fitted afresh would put small objects on the coarse heads, which cannot tell them apart.
    """
    input_wh = input_sides(train, model.preprocessing)[~train.objects.crowd]
    own = moved = model_anchors(model)
    before = coverage(input_wh, own)
    if settings.anchors == "fit" or (settings.anchors == "auto" and before.fitting < _FIT_BELOW):
        moved = refine_anchors(input_wh.clip(min=1).astype(np.float32), own).round()
        after = coverage(input_wh, moved)
        log.info("Fitted anchors: mean IoU %.2f, from %.2f.", after.mean_iou, before.mean_iou)
    new = {tuple(old): (w, h) for old, (w, h) in zip(own.tolist(), moved.tolist(), strict=True)}
    return [
        replace(head, classes=len(train.names), anchors=[new.get(one, one) for one in head.anchors])
        for head in model.graph.heads
    ]


def _inherited_classes(old: Sequence[str], new: Sequence[str]) -> Integers:
    """[new classes] the old class whose weights each keeps, or -1."""
    if is_unnamed(old) or is_unnamed(new):  # numbers mean the same only in lists of one length
        return np.arange(len(new)) if len(old) == len(new) else np.full(len(new), -1)
    return match_names(new, old)


def _new_weight(name: str, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    if name.endswith("kernel"):
        bound = 1 / math.sqrt(math.prod(shape[1:]))
        return rng.uniform(-bound, bound, shape).astype(np.float32)
    return np.full(shape, name.endswith(("gamma", "variance")), np.float32)


def _head_weights(
    old: Model, graph: Graph, inherited: Integers, rng: np.random.Generator
) -> dict[str, Floats]:
    """New heads, with the old ones' rows for boxes, objectness and the classes that stay."""
    old_rows = np.r_[:FIRST_CLASS, FIRST_CLASS + inherited[inherited >= 0]]
    new_rows = np.r_[:FIRST_CLASS, FIRST_CLASS + np.flatnonzero(inherited >= 0)]
    shapes, weights = graph.weight_shapes(), {}
    for old_head, head, node in zip(old.graph.heads, graph.heads, head_nodes(graph), strict=True):
        by_anchor = len(head.mask), FIRST_CLASS + head.classes, -1
        kernel = 0.1 * _new_weight("kernel", shapes[f"{node.layer}.kernel"], rng).reshape(by_anchor)
        bias = np.zeros(head.channels, np.float32).reshape(by_anchor)
        bias[:, OBJECTNESS] = _NEW_OBJECTNESS_LOGIT
        bias[:, FIRST_CLASS:] = -math.log(max(head.classes - 1, 0.02))  # each equally likely
        for name, rows in [(f"{node.layer}.kernel", kernel), (f"{node.layer}.bias", bias)]:
            if name in old.weights:
                stored = old.weights[name].reshape(len(head.mask), -1, rows.shape[2])
                rows[:, new_rows] = stored[:, old_rows]
            weights[name] = rows.reshape(shapes[name])
        if f"{node.layer}.bias" in old.weights and not head.new_coords:
            # So that a moved anchor starts out predicting the sizes that it did before.
            bias[:, 2:4, 0] += np.log(np.divide(old_head.anchors, head.anchors))[list(head.mask)]
    return weights

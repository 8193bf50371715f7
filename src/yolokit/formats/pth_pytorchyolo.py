"""PyTorch-YOLOv3's checkpoints, and the ways in which it reads a cfg otherwise than Darknet."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError
from yolokit.core.model import Model, Preprocessing
from yolokit.formats import architectures
from yolokit.formats.catalog import TINY_AS_TRAINED
from yolokit.formats.cfg import Section, edit_cfg, parse_cfg
from yolokit.formats.cfg_heads import head_layers
from yolokit.formats.cfg_writer import format_anchors
from yolokit.formats.darknet import find_companion, read_bare_cfg
from yolokit.formats.state_dict import StateDict, Unit, filled
from yolokit.formats.translate import translate_cfg, with_cfg_changes

_HOME_SIZE = Size(416, 416)
_ACTIVATIONS = ("leaky", "mish", "logistic", "swish", "linear")


def from_pytorchyolo(state: StateDict, path: Path, cfg: Path | None) -> Model:
    """The model in the tensors of the file at `path`."""
    tensors = {key: tensor for key, tensor in state.items() if ".yolo_" not in key}
    misfits = []
    for network in _networks(path, cfg):
        units = {
            layer: Unit(
                f"module_list.{layer}.conv_{layer}", f"module_list.{layer}.batch_norm_{layer}"
            )
            for layer, _ in network.graph.convolutions()
        }
        try:
            return _with_stored_anchors(filled(_as_at_home(network), tensors, units, path), state)
        except YolokitError as error:
            misfits.append(error)
    raise misfits[0]


def _networks(path: Path, cfg: Path | None) -> Iterator[Model]:
    """The networks that a checkpoint may hold, likeliest first. It does not name its cfg."""
    if beside := cfg or find_companion(path, ".cfg"):
        yield read_bare_cfg(beside)
    if cfg is None:
        tiny = edit_cfg(architectures.yolov3_tiny(), TINY_AS_TRAINED)  # as its own cfg has
        for text in (architectures.yolov3(), tiny, architectures.yolov3_spp()):
            yield translate_cfg(edit_cfg(text, {-1: _HOME_SIZE._asdict()}))


def _as_at_home(model: Model) -> Model:
    sections = enumerate(parse_cfg(model.cfg)[1:])
    changed = with_cfg_changes(model, {layer: _quirks(section) for layer, section in sections})
    return replace(changed, preprocessing=Preprocessing(model.size, "letterbox", 0, "nearest"))


def _quirks(section: Section) -> dict[str, object]:
    """The options that make a layer compute what PyTorch-YOLOv3 makes of it."""
    match section.kind:
        case "maxpool" if (section.integer("size", 0), section.integer("stride", 1)) == (2, 1):
            return {"zero_pad": 1}
        case "convolutional":
            known = section.text("activation") in _ACTIVATIONS
            always_padded = {"pad": 1} if section.integer("size", 1) % 2 else {}
            return {**always_padded, **({} if known else {"activation": "linear"})}
        case "shortcut":
            return {"activation": "linear"}
        case "route" if section.integer("groups", 1) > 1 and section.integers("layers")[1:]:
            cause = "PyTorch-YOLOv3 takes other channels than Darknet from a grouped [route]"
            raise section.error(cause, "Only one layer may be listed with groups", "groups")
        case "yolo":
            ignored = {"scale_x_y": 1, "nms_kind": "default"}
            return {key: value for key, value in ignored.items() if key in section.options}
    return {}


def _with_stored_anchors(model: Model, state: StateDict) -> Model:
    """Newer checkpoints hold each head's anchors, which win over the cfg's as at home."""
    own: dict[int, dict[int, tuple[float, float]]] = {}
    for layer, head in zip(head_layers(model.cfg), model.graph.heads, strict=True):
        stored = state.get(f"module_list.{layer}.yolo_{layer}.anchor_grid")
        if stored is not None and stored.size == 2 * len(head.mask):
            pairs = [(width, height) for width, height in stored.reshape(-1, 2).tolist()]
            own[layer] = dict(zip(head.mask, pairs, strict=True))
    shared = dict(enumerate(model.graph.heads[0].anchors))
    for anchors in own.values():
        shared |= anchors
    lists = {layer: [pair for _, pair in sorted((shared | own[layer]).items())] for layer in own}
    changes = {layer: {"anchors": format_anchors(anchors)} for layer, anchors in lists.items()}
    return with_cfg_changes(model, changes)

"""The .pth checkpoints of bubbliiiing/yolo3-pytorch and of PyTorch-YOLOv3.

Each becomes a cfg that computes what its home tool computes, so nothing later knows of either.
"""

import logging
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError
from yolokit.core.heads import FIRST_CLASS
from yolokit.core.model import Model, Preprocessing
from yolokit.core.text import read_text
from yolokit.formats import architectures
from yolokit.formats.anchors import head_layers, with_anchors, with_cfg_changes
from yolokit.formats.cfg import Section, edit_cfg, parse_cfg
from yolokit.formats.cfg_writer import format_anchors
from yolokit.formats.darknet import find_companion, read_bare_cfg
from yolokit.formats.names import MAX_NAMES_BYTES, read_names, with_names
from yolokit.formats.state_dict import StateDict, Unit, read_state_dict, take_weights
from yolokit.formats.translate import translate_cfg

log = logging.getLogger(__name__)

_HOME_SIZE = Size(416, 416)
_PYTORCHYOLO_ACTIVATIONS = ("leaky", "mish", "logistic", "swish", "linear")


def read_pth(path: Path, cfg: Path | None, names: Path | None, *, find_anchors: bool) -> Model:
    """The model in a checkpoint of either project. A backbone leaves the later weights missing."""
    state = read_state_dict(path)
    if any(key.startswith("module_list.") for key in state):
        model = _from_pytorchyolo(state, path, cfg)
    elif {"conv1.weight", "backbone.conv1.weight"} & state.keys():
        model = _from_bubbliiiing(state, path, cfg)
        model = _with_nearby_anchors(model, path) if find_anchors else model
    else:
        cause = "is a checkpoint of neither bubbliiiing/yolo3-pytorch nor PyTorch-YOLOv3"
        raise YolokitError(cause, "Convert it to Darknet's .weights with its own tool", file=path)
    names = names or _nearby_names(path, model.graph.classes)
    return model if names is None else _with_class_file(model, names)


def _filled(model: Model, state: StateDict, units: Mapping[int, Unit], path: Path) -> Model:
    """A bare model with the checkpoint's weights, and the class count that they are shaped for."""
    changes: dict[int, dict[str, int]] = {}
    graph = model.graph
    for layer, head, value in zip(head_layers(model.cfg), graph.heads, graph.outputs, strict=True):
        feeder = graph.nodes[value - 1].layer
        if feeder in units and (bias := state.get(f"{units[feeder].conv}.bias")) is not None:
            classes = max(1, bias.size // len(head.mask) - FIRST_CLASS)
            changes[feeder] = {"filters": len(head.mask) * (FIRST_CLASS + classes)}
            changes[layer] = {"classes": classes}
    shaped = translate_cfg(edit_cfg(model.cfg, changes), path)
    weights = take_weights(state, shaped.graph, units, path)
    return replace(shaped, weights=weights, preprocessing=model.preprocessing)


def _from_bubbliiiing(state: StateDict, path: Path, cfg: Path | None) -> Model:
    if "conv1.weight" in state:  # a backbone saved by itself
        state = {f"backbone.{key}": tensor for key, tensor in state.items()}
    model = read_bare_cfg(cfg) if cfg else translate_cfg(architectures.yolov3())
    layers, units = [layer for layer, _ in model.graph.convolutions()], list(_bubbliiiing_units())
    if len(layers) != len(units):
        cause = f"has {len(layers)} convolutions, and the checkpoint's network has {len(units)}"
        raise YolokitError(cause, "Leave out --cfg: the network is yolov3", file=cfg)
    model = replace(model, preprocessing=replace(model.preprocessing, interpolation="bicubic"))
    return _filled(model, state, dict(zip(layers, units, strict=True)), path)


def _bubbliiiing_units() -> Iterator[Unit]:
    """In the order of yolov3.cfg's convolutions."""
    yield Unit("backbone.conv1", "backbone.bn1")
    for stage, blocks in enumerate((1, 2, 8, 8, 4), 1):
        yield Unit(f"backbone.layer{stage}.ds_conv", f"backbone.layer{stage}.ds_bn")
        for block in range(blocks):
            prefix = f"backbone.layer{stage}.residual_{block}"
            yield from (Unit(f"{prefix}.conv{half}", f"{prefix}.bn{half}") for half in (1, 2))
    for neck in ("last_layer0", "last_layer1", "last_layer2"):
        joint = [] if neck == "last_layer0" else [f"{neck}_conv"]
        for prefix in [*joint, *(f"{neck}.{number}" for number in range(6))]:
            yield Unit(f"{prefix}.conv", f"{prefix}.bn")
        yield Unit(f"{neck}.6", "")


def _from_pytorchyolo(state: StateDict, path: Path, cfg: Path | None) -> Model:
    tensors = {key: tensor for key, tensor in state.items() if ".yolo_" not in key}
    misfits = []
    for network in _pytorchyolo_networks(path, cfg):
        units = {
            layer: Unit(
                f"module_list.{layer}.conv_{layer}", f"module_list.{layer}.batch_norm_{layer}"
            )
            for layer, _ in network.graph.convolutions()
        }
        try:
            return _with_stored_anchors(_filled(_as_at_home(network), tensors, units, path), state)
        except YolokitError as error:
            misfits.append(error)
    raise misfits[0]


def _pytorchyolo_networks(path: Path, cfg: Path | None) -> Iterator[Model]:
    """The networks that a checkpoint may hold, likeliest first. It does not name its cfg."""
    if beside := cfg or find_companion(path, ".cfg"):
        yield read_bare_cfg(beside)
    if cfg is None:
        tiny = edit_cfg(architectures.yolov3_tiny(), {23: {"mask": "1,2,3"}})  # as its own cfg has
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
            known = section.text("activation") in _PYTORCHYOLO_ACTIVATIONS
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


def _nearby(path: Path, pattern: str) -> list[Path]:
    """Files beside a checkpoint or, from bubbliiiing's `logs`, in its `model_data`."""
    folder = path.absolute().parent
    found = sorted(folder.glob(pattern)) or sorted(folder.parent.glob(f"model_data/{pattern}"))
    return [file for file in found if not file.name.startswith(".")]


def _with_nearby_anchors(model: Model, path: Path) -> Model:
    for file in _nearby(path, "yolo_anchors.txt"):
        log.info("Using the anchors in %s.", file)
        return with_anchors(model, file)
    log.info("%s holds no anchors. If it was trained with its own, give --anchor-file.", path.name)
    return model


def _nearby_names(path: Path, classes: int) -> Path | None:
    """The checkpoint's own .names file, or the only class list nearby that has the right length."""
    if (own := path.with_suffix(".names")).is_file():
        return own
    fitting = []
    for file in [*_nearby(path, "*.names"), *_nearby(path, "*classes*.txt")]:
        with suppress(YolokitError):
            fitting += [file] if len(read_names(file)) == classes else []
    if len(fitting) != 1:
        return None
    log.info("Using the class names in %s.", fitting[0])
    return fitting[0]


def _with_class_file(model: Model, path: Path) -> Model:
    """bubbliiiing counts a blank line as a class, so a model may have been trained with one."""
    lines = [line.strip() for line in read_text(path, MAX_NAMES_BYTES).splitlines()]
    if len(lines) != model.graph.classes:
        return with_names(model, path)
    return with_names(model, [line or str(number) for number, line in enumerate(lines)])

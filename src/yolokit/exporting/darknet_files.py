"""A model as .weights, .cfg and .names.

One that came from such files and has not changed gets them back byte for byte. Any other is
written so that the programs that read Darknet files, which differ in small ways, all agree.
"""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolokit.core.errors import YolokitError
from yolokit.core.letterbox import GREY
from yolokit.core.model import BATCH_NORM_EPSILON, Model, Weights
from yolokit.core.text import decode_text
from yolokit.formats.cfg import edit_cfg, parse_cfg
from yolokit.formats.weights import write_weights

log = logging.getLogger(__name__)

_PYTORCHYOLO_HEADER = (20, bytes(12))  # its length and version


def write_darknet(path: Path, model: Model) -> None:
    """Write `path`, and the cfg and names beside it."""
    _refuse_inexpressible(model)
    _mention_preprocessing(model)
    cfg = _with_preprocessing(model)
    names = "".join(f"{name}\n" for name in model.names).encode(errors="backslashreplace")
    if origin := model.intact_origin:
        same_cfg = origin.cfg and decode_text(origin.cfg, path) == cfg
        cfg_bytes = origin.cfg if same_cfg else cfg.encode()
        listed = decode_text(origin.names, path).splitlines()
        names = (
            origin.names if tuple(filter(None, map(str.strip, listed))) == model.names else names
        )
        if (len(model.darknet_header), model.darknet_header[:12]) == _PYTORCHYOLO_HEADER:
            log.info("PyTorch-YOLOv3's header is replaced, since Darknet would misread the file.")
            model = replace(model, darknet_header=b"")
    else:
        cfg_bytes = _plain_cfg(cfg).encode()
        model = replace(model, weights=_indifferent_to_epsilon(model), darknet_header=b"")
    write_weights(path, model)
    path.with_suffix(".cfg").write_bytes(cfg_bytes)
    path.with_suffix(".names").write_bytes(names)


def _refuse_inexpressible(model: Model) -> None:
    remedy = "Export it to onnx, openvino or safetensors"
    for layer, section in enumerate(parse_cfg(model.cfg)[1:]):
        if section.kind == "maxpool" and section.integer("zero_pad", 0):
            cause = f"Darknet cannot express layer {layer}, PyTorch-YOLOv3's zero-padded [maxpool]"
            raise YolokitError(cause, remedy)
    for name in model.names:
        if name.splitlines() != [name.strip()]:
            cause = f"a .names file cannot hold the class name {name[:40]!r}"
            raise YolokitError(cause, "Give other names with --names")


def _mention_preprocessing(model: Model) -> None:
    steps = model.preprocessing
    own = [f"{steps.interpolation} resizing"] * (steps.interpolation != "linear")
    own += [f"a border of {steps.fill}"] * (steps.resize == "letterbox" and steps.fill != GREY)
    if own:
        message = (
            "A cfg cannot ask for %s: the network is the same, but images are fitted otherwise."
        )
        log.warning(message, " or ".join(own))


def _with_preprocessing(model: Model) -> str:
    net = parse_cfg(model.cfg)[0]
    wanted = {**model.size._asdict(), "letter_box": int(model.preprocessing.resize == "letterbox")}
    changes = {key: value for key, value in wanted.items() if net.integer(key, 0) != value}
    return edit_cfg(model.cfg, {-1: changes}) if changes else model.cfg


def _plain_cfg(cfg: str) -> str:
    """Without what the readers disagree on: comments, CR, repeated keys, aliases and defaults."""
    blocks = []
    for section in parse_cfg(cfg):
        options = {key: option.value for key, option in section.options.items()}
        if section.kind == "convolutional":
            options.setdefault("activation", "logistic")
        blocks.append(f"[{section.kind}]\n" + "".join(f"{k}={v}\n" for k, v in options.items()))
    return "\n".join(blocks)


def _indifferent_to_epsilon(model: Model) -> Weights:
    """The same function, with each filter scaled up until its variance is 1 or more.

    Batch norm divides by sqrt(variance + 1e-5) here, sqrt(variance + 1e-6) in OpenCV and
    sqrt(variance) + 1e-6 in pjreddie's Darknet. Only with small variances does that matter.
    """
    weights = dict(model.weights)
    for layer in (layer for layer, conv in model.graph.convolutions() if conv.batch_norm):
        padded = weights[f"{layer}.variance"] + BATCH_NORM_EPSILON
        gain = np.maximum(1, 1 / np.sqrt(padded))
        weights[f"{layer}.kernel"] = weights[f"{layer}.kernel"] * gain[:, None, None, None]
        weights[f"{layer}.mean"] = weights[f"{layer}.mean"] * gain
        weights[f"{layer}.variance"] = padded * gain**2 - BATCH_NORM_EPSILON
    return weights

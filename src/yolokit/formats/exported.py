"""The ONNX and OpenVINO files that `yolokit export` wrote, read back into models.

The network comes from the cfg in the metadata, and the weights from the constants named after
them. So every form of file runs on every engine, at any size, as fast as its source.
"""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.errors import YolokitError
from yolokit.core.files import read_bytes
from yolokit.core.model import Model
from yolokit.formats.cfg import parse_cfg
from yolokit.formats.metadata import restore
from yolokit.formats.runtimes import import_openvino
from yolokit.formats.translate import with_cfg_changes

OPENVINO_SECTION = "yolokit"  # of the model's runtime information
_MAX_ONNX_BYTES = 2**31  # protobuf's own limit
_REMEDY = "Export or copy it again"


def without_batch_norm(model: Model) -> Model:
    """The model's network as it is once batch norm is folded in, without weights."""
    sections = parse_cfg(model.cfg)[1:]
    changes: dict[int, dict[str, int]] = {
        layer: {key: 0 for key in ("batch_normalize", "cbn") if key in sections[layer].options}
        for layer, _ in model.graph.convolutions()
    }
    return replace(with_cfg_changes(model, changes), weights={}, darknet_header=b"")


def read_onnx(path: Path) -> Model:
    """The model in an .onnx file."""
    import onnx

    content = read_bytes(path, _MAX_ONNX_BYTES)
    try:
        proto = onnx.load_model_from_string(content)
        inside = [tensor for tensor in proto.graph.initializer if not tensor.external_data]
        constants = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in inside}
    except Exception as error:  # protobuf's and numpy's
        raise YolokitError("is cut short, or is not an ONNX file", _REMEDY, file=path) from error
    return _assemble({entry.key: entry.value for entry in proto.metadata_props}, constants, path)


def read_openvino(path: Path) -> Model:
    """The model in an .xml file and the .bin beside it."""
    network = open_openvino(path)
    info = network.get_rt_info()
    section = dict(info[OPENVINO_SECTION]) if OPENVINO_SECTION in info else {}
    constants = {
        node.get_friendly_name(): node.data
        for node in network.get_ops()
        if node.get_type_name() == "Constant"
    }
    return _assemble({key: value.astype(str) for key, value in section.items()}, constants, path)


def open_openvino(path: Path) -> Any:
    """An .xml file as OpenVINO's own model."""
    values = path.with_suffix(".bin")
    if not values.is_file():
        raise YolokitError(f"has no {values.name} beside it", "Copy both files", file=path)
    core = import_openvino().Core()
    core.set_property({"ENABLE_MMAP": False})  # a later export may replace the file
    try:
        return core.read_model(path, values)
    except RuntimeError as error:
        cause = f"is not an OpenVINO model, or it or {values.name} is cut short"
        raise YolokitError(cause, _REMEDY, file=path) from error


def _assemble(metadata: Mapping[str, str], constants: Mapping[str, Floats], path: Path) -> Model:
    model, weights = without_batch_norm(restore(metadata, path)), {}
    for name, shape in model.graph.weight_shapes().items():
        try:
            filters = constants[name].reshape(shape[0], -1).astype(np.float32)
            if (scales := constants.get(f"{name}.scale")) is not None:
                filters *= scales.reshape(-1, 1)
            weights[name] = filters.reshape(shape)
        except (KeyError, ValueError) as error:
            cause = f"lacks the weights {name}: another tool has rewritten it"
            raise YolokitError(cause, "Give the file as it was exported", file=path) from error
    return replace(model, weights=weights)

"""A model from whatever the user names: a file of any supported format, or a catalog name."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from yolokit.api.options import LoadOptions, parse_size
from yolokit.core.errors import YolokitError, require
from yolokit.core.files import Place, read_bytes
from yolokit.core.model import DarknetOrigin, Model
from yolokit.formats import mobilenet
from yolokit.formats.anchors import with_anchors
from yolokit.formats.catalog import CATALOG, as_trained, open_published
from yolokit.formats.checkpoint import read_checkpoint
from yolokit.formats.darknet import find_companion, read_bare_cfg, read_darknet
from yolokit.formats.exported import read_onnx, read_openvino
from yolokit.formats.names import MAX_NAMES_BYTES, with_names
from yolokit.formats.pth import read_pth

_SELF_CONTAINED = {".safetensors": read_checkpoint, ".onnx": read_onnx, ".xml": read_openvino}


def open_model(
    name: Place, options: LoadOptions, *, values: bool = True, int8: bool = False
) -> Model:
    """The model with the options applied. A bare cfg or a `.conv.N` file leaves weights missing.

    Without `values`, a catalog model's weights are not fetched. An INT8 file is refused
    unless `int8` allows it, since its weights are rounded and fit only its own steps.
    """
    path = Path(name)
    cfg = None if options.cfg is None else Path(options.cfg)
    if str(name) in CATALOG and not path.is_file():
        model = open_published(str(name), cfg, with_values=values)
        model = _with_origin(_with_listed_names(model, options.names), None, None)
    elif str(name) == mobilenet.NAME and not path.is_file():
        model = _with_listed_names(mobilenet.open_mobilenet(with_values=values), options.names)
    elif path.is_file():
        model = _read_file(path, options)
    else:
        remedy = f"Give a model file, such as x.weights, or one of {', '.join(CATALOG)}"
        raise YolokitError("no such model", remedy, file=name)
    if model.int8 and values and not int8:
        remedy = "Give the model that it was made from"
        raise YolokitError("is an INT8 model, which can only be run", remedy, file=name)
    return _with_options(model, options)


def require_weights(model: Model, name: Place) -> Model:
    """The model, if every layer has its weights."""
    if missing := [key for key in model.graph.weight_shapes() if key not in model.weights]:
        cause = f"has no weights from layer {missing[0].partition('.')[0]} on"
        raise YolokitError(cause, "Give a trained model's .weights file, or train it", file=name)
    return model


def _read_file(path: Path, options: LoadOptions) -> Model:
    suffix, cfg = path.suffix.lower(), None if options.cfg is None else Path(options.cfg)
    if suffix in _SELF_CONTAINED:
        require(cfg is None, f"{path.name} has its cfg inside", "Leave out --cfg")
        return _with_listed_names(_SELF_CONTAINED[suffix](path), options.names)
    names = Path(options.names) if isinstance(options.names, str | PathLike) else None
    if suffix in (".pth", ".pt"):
        model = read_pth(path, cfg, names, find_anchors=options.anchor_file is None)
        return model if names else _with_listed_names(model, options.names)
    if options.names is None:
        names = find_companion(path, ".names")
    if suffix == ".cfg":
        return _with_listed_names(read_bare_cfg(path), names or options.names)
    cfg = cfg or find_companion(path, ".cfg")
    model = _with_listed_names(as_trained(read_darknet(path, cfg), path), names or options.names)
    return _with_origin(model, cfg, names)


def _with_listed_names(model: Model, names: Place | Sequence[str] | None) -> Model:
    if names is None:
        return model
    return with_names(model, Path(names) if isinstance(names, str | PathLike) else names)


def _with_origin(model: Model, *texts: Path | None) -> Model:
    contents = (read_bytes(p, MAX_NAMES_BYTES) if p and p.is_file() else b"" for p in texts)
    return replace(model, origin=DarknetOrigin(model.weights, *contents))


def _with_options(model: Model, options: LoadOptions) -> Model:
    if options.anchor_file is not None:
        model = with_anchors(model, Path(options.anchor_file))
    size = model.size if options.size is None else parse_size(options.size)
    model.graph.sizes(size)  # raises if the network cannot take it
    resize = options.resize or model.preprocessing.resize
    return replace(model, preprocessing=replace(model.preprocessing, size=size, resize=resize))

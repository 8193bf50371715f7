"""A model from whatever the user names: a file of any supported format, or a catalog name."""

from dataclasses import replace
from os import PathLike
from pathlib import Path

from yolokit.api.options import LoadOptions, parse_size
from yolokit.core.errors import YolokitError
from yolokit.core.model import Model
from yolokit.formats.catalog import CATALOG, as_trained, open_published
from yolokit.formats.checkpoint import read_checkpoint
from yolokit.formats.darknet import find_companion, read_bare_cfg, read_darknet
from yolokit.formats.names import with_names


def open_model(name: str | PathLike[str], options: LoadOptions, *, values: bool = True) -> Model:
    """The model with the options applied. A bare cfg or a `.conv.N` file leaves weights missing.

    Without `values`, a catalog model's weights are not fetched.
    """
    path = Path(name)
    cfg = None if options.cfg is None else Path(options.cfg)
    if str(name) in CATALOG and not path.is_file():
        model = open_published(str(name), cfg, with_values=values)
    elif path.is_file():
        model = _read_file(path, cfg, find_names=options.names is None)
    else:
        remedy = f"Give a model file, such as x.weights, or one of {', '.join(CATALOG)}"
        raise YolokitError("no such model", remedy, file=name)
    return _with_options(model, options)


def require_weights(model: Model, name: str | PathLike[str]) -> Model:
    """The model, if every layer has its weights."""
    if missing := [key for key in model.graph.weight_shapes() if key not in model.weights]:
        cause = f"has no weights from layer {missing[0].partition('.')[0]} on"
        raise YolokitError(cause, "Give a trained model's .weights file, or train it", file=name)
    return model


def _read_file(path: Path, cfg: Path | None, *, find_names: bool) -> Model:
    if path.suffix.lower() == ".safetensors":
        return read_checkpoint(path)
    if path.suffix.lower() == ".cfg":
        model = read_bare_cfg(path)
    else:
        model = as_trained(read_darknet(path, cfg), path)
    names = find_companion(path, ".names") if find_names else None
    return model if names is None else with_names(model, names)


def _with_options(model: Model, options: LoadOptions) -> Model:
    if (names := options.names) is not None:
        model = with_names(model, Path(names) if isinstance(names, str | PathLike) else names)
    size = model.size if options.size is None else parse_size(options.size)
    model.graph.sizes(size)  # raises if the network cannot take it
    resize = options.resize or model.preprocessing.resize
    return replace(model, preprocessing=replace(model.preprocessing, size=size, resize=resize))

"""PyTorch's checkpoint files, read as plain arrays without running what is pickled in them."""

import pickle
import warnings
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from yolokit.core.arrays import Floats
from yolokit.core.errors import YolokitError, require_installed
from yolokit.core.files import reading
from yolokit.core.graph import Graph
from yolokit.core.heads import FIRST_CLASS
from yolokit.core.model import Model, Weights
from yolokit.formats.cfg import edit_cfg
from yolokit.formats.cfg_heads import head_layers
from yolokit.formats.translate import translate_cfg

StateDict: TypeAlias = dict[str, Floats]

_WRAPPER_KEYS = ("state_dict", "model_state_dict", "model")
_WRAPPER_PREFIXES = ("module.", "_orig_mod.")  # from DataParallel and torch.compile
_NORM_KEYS = {"bias": "bias", "gamma": "weight", "mean": "running_mean", "variance": "running_var"}


class Unit(NamedTuple):
    """What the keys of a convolution, and of the batch norm after it, start with."""

    conv: str
    norm: str


def read_state_dict(path: Path) -> StateDict:
    """The floating-point tensors in a file, as float32, under their names in the bare network."""
    content = _unpickle(path)
    for key in _WRAPPER_KEYS:
        if isinstance(content, Mapping) and isinstance(content.get(key), Mapping):
            content = content[key]
    import torch

    return {
        _bare_name(str(name)): tensor.detach().to_dense().float().contiguous().numpy()
        for name, tensor in (content.items() if isinstance(content, Mapping) else ())
        if isinstance(tensor, torch.Tensor) and tensor.is_floating_point()
    }


def _unpickle(path: Path) -> Any:
    require_installed("torch", f"reading {path}", "yolokit[train]")
    import torch

    with reading(path), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            return torch.load(file, map_location="cpu", weights_only=True)
        except Exception as error:  # a damaged file fails in many ways inside torch
            if isinstance(error, pickle.UnpicklingError) and "GLOBAL" in str(error):
                cause = "holds pickled Python objects, which could run code and are never loaded"
                remedy = "Save only its tensors: torch.save(model.state_dict(), path)"
                raise YolokitError(cause, remedy, file=path) from error
            cause = "is cut short, or is not a PyTorch checkpoint"
            raise YolokitError(cause, "Download or copy it again", file=path) from error


def _bare_name(name: str) -> str:
    while name.startswith(_WRAPPER_PREFIXES):
        name = name.partition(".")[2]
    return name


def filled(model: Model, state: StateDict, units: Mapping[int, Unit], path: Path) -> Model:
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
    weights = _take_weights(state, shaped.graph, units, path)
    return replace(shaped, weights=weights, preprocessing=model.preprocessing)


def _take_weights(state: StateDict, graph: Graph, units: Mapping[int, Unit], path: Path) -> Weights:
    """The graph's weights. The file may stop after any layer, but all that it holds must fit."""
    left, weights = dict(state), {}
    for layer, conv in graph.convolutions():
        if not left:
            break
        for name, shape in conv.weight_shapes.items():
            key = _key(units[layer], name, batch_norm=conv.batch_norm)
            if key not in left:
                raise _misfit(f"has no tensor {key}", path)
            if left[key].shape != shape:
                cause = f"has {key} of shape {left[key].shape} where layer {layer} needs {shape}"
                raise _misfit(cause, path)
            weights[f"{layer}.{name}"] = left.pop(key)
    if left:
        raise _misfit(f"has a tensor {next(iter(left))[:80]} that the network lacks", path)
    return weights


def _key(unit: Unit, name: str, *, batch_norm: bool) -> str:
    if name == "kernel":
        return f"{unit.conv}.weight"
    return f"{unit.norm}.{_NORM_KEYS[name]}" if batch_norm else f"{unit.conv}.bias"


def _misfit(cause: str, path: Path) -> YolokitError:
    return YolokitError(cause, "Name the cfg of the network that it holds with --cfg", file=path)

"""A network with its weights, and all else that it takes to use them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError
from yolokit.core.graph import Graph
from yolokit.core.letterbox import GREY, Interpolation, Resize

Weights: TypeAlias = Mapping[str, Floats]
"""float32 arrays, named and shaped as in `Graph.weight_shapes`."""

BATCH_NORM_EPSILON = 1e-5


@dataclass(frozen=True)
class Preprocessing:
    """How the model's home tool fits an image to its input."""

    size: Size
    resize: Resize = "stretch"
    fill: int = GREY
    interpolation: Interpolation = "linear"


class Step(NamedTuple):
    """How a value is held in a byte: real = (byte - zero_point) * scale."""

    scale: float
    zero_point: int


@dataclass(frozen=True)
class Int8Plan:
    """The cfg layers that compute in 8 bits, and the steps of the graph's values that they read."""

    layers: tuple[int, ...]
    steps: Mapping[int, Step]


@dataclass(frozen=True, eq=False)
class DarknetOrigin:
    """What it takes to give back, byte for byte, the Darknet files that a model was read from."""

    weights: Weights  # a model that has any others has been trained since
    cfg: bytes
    names: bytes


@dataclass(frozen=True, eq=False)
class Model:
    """Everything that defines a detector's results."""

    cfg: str = field(repr=False)  # the Darknet text that `graph` was translated from
    graph: Graph = field(repr=False)
    weights: Weights = field(repr=False)  # empty for a bare cfg
    names: tuple[str, ...]
    preprocessing: Preprocessing
    darknet_header: bytes = field(default=b"", repr=False)  # of the .weights file, if any
    origin: DarknetOrigin | None = field(default=None, repr=False)
    int8: Int8Plan | None = field(default=None, repr=False)

    @property
    def size(self) -> Size:
        return self.preprocessing.size

    @property
    def intact_origin(self) -> DarknetOrigin | None:
        """The model's Darknet files, if its weights are still the ones in them."""
        return self.origin if self.origin and self.origin.weights is self.weights else None


def folded(weights: Weights, layer: int) -> tuple[Floats, Floats]:
    """A convolution's kernel and bias, with its batch norm folded in."""
    kernel, bias = weights[f"{layer}.kernel"], weights[f"{layer}.bias"]
    if f"{layer}.gamma" in weights:
        with np.errstate(all="ignore"):
            deviation = np.sqrt(weights[f"{layer}.variance"] + BATCH_NORM_EPSILON)
            gain = weights[f"{layer}.gamma"] / deviation
            kernel = kernel * gain[:, None, None, None]
            bias = bias - weights[f"{layer}.mean"] * gain
    if not (np.isfinite(bias).all() and np.isfinite(kernel).all()):
        raise YolokitError(
            f"the weights of layer {layer} are not finite numbers",
            "Their training diverged, or they belong to another cfg: use an earlier or other file",
        )
    return kernel, bias

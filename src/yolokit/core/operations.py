"""The few operations that every supported network is made of.

They act on [batch, channels, rows, columns] and leave nothing for an emitter to decide.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from yolokit.core.boxes import Size

Function: TypeAlias = Literal["relu", "relu6", "leaky", "logistic", "swish", "mish"]


@dataclass(frozen=True)
class Conv:
    """A zero-padded convolution, then batch norm or a bias."""

    in_channels: int
    filters: int
    size: int
    stride_yx: tuple[int, int]
    padding: int
    dilation: int
    groups: int
    batch_norm: bool
    stored_transposed: bool = False  # Darknet's `flipped`, which concerns only .weights files

    @property
    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """In the order of a .weights file."""
        vectors = ("bias", "gamma", "mean", "variance") if self.batch_norm else ("bias",)
        kernel = (self.filters, self.in_channels // self.groups, self.size, self.size)
        return {**dict.fromkeys(vectors, (self.filters,)), "kernel": kernel}


@dataclass(frozen=True)
class Activation:
    function: Function
    slope: float = 0.0  # of `leaky`, below zero


@dataclass(frozen=True)
class MaxPool:
    """Padded cells never win."""

    size: int
    stride_yx: tuple[int, int]
    pad_before: int
    pad_after: int


@dataclass(frozen=True)
class ZeroPad:
    """Rows and columns of zeros."""

    before: int
    after: int


@dataclass(frozen=True)
class GlobalAverage:
    """The mean of each channel, as a 1x1 map."""


@dataclass(frozen=True)
class Upsample:
    """Repeat each cell `stride` times along both axes."""

    stride: int


@dataclass(frozen=True)
class Spread:
    """Like `Upsample`, with zeros in place of the repeats."""

    stride: int


@dataclass(frozen=True)
class Reorg:
    """YOLOv2's shuffle: space-to-depth on the buffer read as [C / s^2, H * s, W * s]."""

    stride: int


@dataclass(frozen=True)
class Slice:
    """A range of channels."""

    start: int
    stop: int


@dataclass(frozen=True)
class Concat:
    """Join the inputs along channels."""


@dataclass(frozen=True)
class Add:
    """The sum of two inputs of one shape."""


@dataclass(frozen=True)
class Multiply:
    """The first input times the second, which may have one channel or one cell."""


@dataclass(frozen=True)
class Scale:
    factor: float


Operation: TypeAlias = (
    Conv
    | Activation
    | MaxPool
    | ZeroPad
    | GlobalAverage
    | Upsample
    | Spread
    | Reorg
    | Slice
    | Concat
    | Add
    | Multiply
    | Scale
)


def output_channels(operation: Operation, inputs: Sequence[int]) -> int:
    """The channels that an operation makes from its inputs' channels."""
    match operation:
        case Conv(filters=filters):
            return filters
        case Reorg(stride):
            return inputs[0] * stride**2
        case Slice(start, stop):
            return stop - start
        case Concat():
            return sum(inputs)
    return inputs[0]


def output_size(operation: Operation, inputs: Sequence[Size]) -> Size | None:
    """The size that an operation makes from its inputs' sizes, or None if they do not fit it."""
    width, height = first = inputs[0]
    match operation:
        case Conv(size=size, stride_yx=stride_yx, padding=padding, dilation=dilation):
            return _slide(first, 2 * padding - dilation * (size - 1), stride_yx)
        case MaxPool(size, stride_yx, before, after):
            return _slide(first, before + after - (size - 1), stride_yx)
        case ZeroPad(before, after):
            return _slide(first, before + after, (1, 1))
        case GlobalAverage():
            return Size(1, 1)
        case Upsample(stride) | Spread(stride):
            return Size(width * stride, height * stride)
        case Reorg(stride):
            divides = width % stride == height % stride == 0
            return Size(width // stride, height // stride) if divides else None
        case Multiply() if inputs[1] == (1, 1):
            return first
    return first if all(size == first for size in inputs) else None


def _slide(size: Size, growth: int, stride_yx: tuple[int, int]) -> Size | None:
    """The positions of a window, whose padding less its reach is `growth`."""
    width = (size.width + growth - 1) // stride_yx[1] + 1
    height = (size.height + growth - 1) // stride_yx[0] + 1
    return Size(width, height) if min(width, height) > 0 else None

"""A network as a list of resolved operations, valid at any input size that fits it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.core.assigners import Slots
from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError
from yolokit.core.heads import Head, Priors
from yolokit.core.operations import Conv, Operation, output_size

MAX_SIDE = 8192
MAX_MAP_VALUES = 2**30
MAX_CANDIDATES = 20_000_000  # a head of stride 4 at the largest size has 12.6 million


@dataclass(frozen=True)
class Node:
    """One step. Value 0 is the image, and node i makes value i + 1."""

    operation: Operation
    inputs: tuple[int, ...]
    channels: int
    layer: int  # the cfg layer that it is part of, which also names its weights


@dataclass(frozen=True)
class Graph:
    """A network from an image (RGB or grey, 0 to 1) to its heads' raw logits."""

    channels: int
    nodes: tuple[Node, ...]
    heads: tuple[Head, ...]
    outputs: tuple[int, ...]  # the value that each head reads
    nms_beta: float | None  # see `nms`

    @property
    def classes(self) -> int:
        return self.heads[0].classes

    def convolutions(self) -> Iterator[tuple[int, Conv]]:
        """Each convolution with its layer number, in the order of a .weights file."""
        for node in self.nodes:
            if isinstance(node.operation, Conv):
                yield node.layer, node.operation

    def weight_shapes(self) -> dict[str, tuple[int, ...]]:
        """Every weight's name, such as `12.kernel`, and shape, in the order of a .weights file."""
        return {
            f"{layer}.{name}": shape
            for layer, conv in self.convolutions()
            for name, shape in conv.weight_shapes.items()
        }

    def stored_values(self) -> int:
        """The floats in a .weights file: the parameters and batch norm's statistics."""
        return sum(map(math.prod, self.weight_shapes().values()))

    def sizes(self, input_size: Size) -> list[Size]:
        """The size of every value. Raises if the network cannot take this input."""
        if not 0 < min(input_size) <= max(input_size) <= MAX_SIDE:
            raise YolokitError(f"size {input_size} is outside 1 to {MAX_SIDE}", "Choose another")
        sizes = [input_size]
        for node in self.nodes:
            size = output_size(node.operation, [sizes[value] for value in node.inputs])
            if size is None:
                cause = f"size {input_size} does not fit this network at layer {node.layer}"
                raise YolokitError(cause, "Use sides that are multiples of 32, such as 416")
            if node.channels * size.width * size.height > MAX_MAP_VALUES:
                cause = f"at size {input_size}, layer {node.layer} has over 2^30 outputs"
                raise YolokitError(cause, "Use a smaller size")
            sizes.append(size)
        heads = zip(self.heads, self.outputs, strict=True)
        if sum(len(head.mask) * math.prod(sizes[value]) for head, value in heads) > MAX_CANDIDATES:
            cause = f"at size {input_size}, the heads have over {MAX_CANDIDATES:,} candidate boxes"
            raise YolokitError(cause, "Use a smaller size")
        return sizes

    def grids(self, input_size: Size) -> list[Size]:
        """Each head's columns and rows."""
        sizes = self.sizes(input_size)
        return [sizes[value] for value in self.outputs]

    def priors(self, input_size: Size) -> Priors:
        """The cell and anchor of every candidate."""
        return Priors.lay_out(self.heads, self.grids(input_size), input_size)

    def slots(self, input_size: Size) -> Slots:
        """Each head's anchors, as the assigners take them."""
        return Slots.lay_out(self.heads, self.grids(input_size), input_size)

    def head_starts(self, input_size: Size) -> Integers:
        """[heads + 1] the number of each head's first candidate, and then the total."""
        heads = zip(self.heads, self.grids(input_size), strict=True)
        return np.cumsum([0, *(len(head.mask) * math.prod(grid) for head, grid in heads)])

    def ignore_ious(self, input_size: Size) -> Floats:
        """[candidates] the `ignore_iou` of each one's head."""
        by_head = np.array([head.ignore_iou for head in self.heads], np.float32)
        return by_head.repeat(np.diff(self.head_starts(input_size)))

    def coarsest_stride(self, input_size: Size) -> int:
        """The step by which the input's sides can change."""
        return max(1, round(float(self.slots(input_size).stride_xy.max())))

    def flops(self, input_size: Size) -> list[int]:
        """Each node's multiplications and additions, counted for convolutions as Darknet does."""
        return [
            2 * math.prod(node.operation.weight_shapes["kernel"]) * math.prod(size)
            if isinstance(node.operation, Conv)
            else 0
            for node, size in zip(self.nodes, self.sizes(input_size)[1:], strict=True)
        ]

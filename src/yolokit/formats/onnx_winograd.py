"""3x3 convolutions by Winograd's F(4x4, 3x3), which takes a quarter of the multiplications.

Each 4x4 *tile* of the output comes from a 6x6 patch of the input. Transformed, a patch meets
the kernel point by point, so the convolution is 36 matrix products over the channels. The
transforms magnify rounding errors: this is for float32 only.
"""

import math

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.core.boxes import Size
from yolokit.core.operations import Conv
from yolokit.formats.onnx_builder import OnnxBuilder

_TILE, _PATCH = 4, 6
_POINTS = _PATCH**2
# Lavin and Gray's B^T, G and A^T, along one axis.
_INPUT = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]

_MIN_CHANNELS = 128  # with fewer, the transforms cost what the products save
_MIN_TILES = 16  # with fewer, so does reading a kernel that is four times as large
_MAX_CHANNEL_PAIRS = 256 * 512  # such a kernel grows to 19 MB


def winograd_pays(conv: Conv, size: Size) -> bool:
    """Whether it fits a convolution whose output has `size`, and is faster."""
    form = conv.size, conv.stride_yx, conv.padding, conv.dilation, conv.groups
    return (
        form == (3, (1, 1), 1, 1, 1)
        and min(conv.filters, conv.in_channels) >= _MIN_CHANNELS
        and conv.filters * conv.in_channels <= _MAX_CHANNEL_PAIRS
        and math.prod(_tile_grid(size)) >= _MIN_TILES
    )


def emit_winograd(
    builder: OnnxBuilder, x: str, layer: int, kernel: Floats, bias: Floats, size: Size
) -> str:
    """Add the convolution of one [1, channels, rows, columns] image of `size`."""
    add, integers = builder.add, builder.integers
    (filters, channels), grid = kernel.shape[:2], _tile_grid(size)

    def transform(matrix: list[list[int]], value: str) -> str:
        both_axes = builder.constant(np.kron(matrix, matrix))
        return add("MatMul", both_axes, add("Reshape", value, integers(_POINTS, -1)))

    def pick(value: str, cells: Integers, depth: int) -> str:
        table = add("Reshape", value, integers(-1, depth))
        return add("Gather", table, builder.constant(cells.ravel(), np.int32))

    right, below = (_TILE * tiles + 1 - side for tiles, side in zip(grid, size, strict=True))
    x = add("Transpose", x, perm=[0, 2, 3, 1])
    x = add("Pad", x, integers(0, 1, 1, 0, 0, below, right, 0))
    x = transform(_INPUT, pick(x, _patch_cells(grid), channels))
    x = add("Reshape", x, integers(_POINTS, -1, channels))
    x = add("MatMul", x, builder.constant(_transformed(kernel), name=f"{layer}.kernel"))
    x = pick(transform(_OUTPUT, x), _output_cells(size, grid), filters)
    x = add("Reshape", x, integers(1, size.height, size.width, filters))
    x = add("Transpose", x, perm=[0, 3, 1, 2])
    return add("Add", x, builder.constant(bias[None, :, None, None]))


def _tile_grid(size: Size) -> Size:
    return Size(*(math.ceil(side / _TILE) for side in size))


def _transformed(kernel: Floats) -> Floats:
    """[filters, channels, 3, 3] to [36, channels, filters]."""
    taps = kernel.transpose(2, 3, 1, 0)
    both_axes = np.kron(_KERNEL, _KERNEL).astype(np.float32)
    return (both_axes @ taps.reshape(9, -1)).reshape(_POINTS, *taps.shape[2:])


def _patch_cells(grid: Size) -> Integers:
    """[6, 6, tile rows, tile columns]: the cell of the padded input that each point reads."""
    y, x, row, column = np.ogrid[:_PATCH, :_PATCH, : grid.height, : grid.width]
    return (_TILE * row + y) * (_TILE * grid.width + 2) + _TILE * column + x


def _output_cells(size: Size, grid: Size) -> Integers:
    """[rows, columns]: where each output lies among [4, 4, tile rows, tile columns]."""
    (row, y), (column, x) = (divmod(axis, _TILE) for axis in np.ogrid[: size.height, : size.width])
    return ((y * _TILE + x) * grid.height + row) * grid.width + column

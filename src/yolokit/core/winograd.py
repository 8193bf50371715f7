"""3x3 convolutions by Winograd's method, which takes a half or a quarter of the multiplications.

Each m x m *tile* of the output comes from a *patch* of the input that is two cells wider.
Transformed, a patch meets the kernel point by point, so the convolution is one matrix product
over the channels for each point. The transforms magnify rounding errors: this is for float32 only.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.core.boxes import Size
from yolokit.core.operations import Conv

_MIN_CHANNELS = 128  # with fewer, the transforms cost what the products save
_MIN_TILES = 16  # with fewer, so does reading the larger kernel
# For each side of a tile, the most channels times filters. Tiles of 4 make a kernel four times
# as large, here 19 MB, and tiles of 2 make it 1.8 times as large.
_MAX_PAIRS = {4: 256 * 512, 2: math.inf}
_POINTS = (0, 1, -1, 2, -2)  # where Toom and Cook's polynomials are evaluated, besides infinity


class Winograd(NamedTuple):
    """The constants of one convolution, on a *table* of [cells, channels] and a row of zeros."""

    patch_cells: Integers  # [points * tiles] the table's row that each point of each patch reads
    of_patches: Floats  # [points, points]
    of_kernels: Floats  # [points, 9]
    of_products: Floats  # [cells in a tile, points]
    output_cells: Integers  # [cells] where each output lies among [cells in a tile, tiles]


@lru_cache(maxsize=256)
def plan_winograd(conv: Conv, size: Size) -> Winograd | None:
    """For a convolution whose output has `size`; None where the plain way is the faster."""
    if (tile := _best_tile(conv, size)) is None:
        return None
    patch = tile + 2
    return Winograd(
        _patch_cells(size, tile).ravel(),
        _on_both_axes(np.linalg.inv(_evaluation(patch, patch)).T),
        _on_both_axes(_evaluation(patch, 3)),
        _on_both_axes(_evaluation(patch, tile).T),
        _output_cells(size, tile).ravel(),
    )


def _best_tile(conv: Conv, size: Size) -> int | None:
    form = conv.size, conv.stride_yx, conv.padding, conv.dilation, conv.groups
    if form != (3, (1, 1), 1, 1, 1) or min(conv.filters, conv.in_channels) < _MIN_CHANNELS:
        return None
    for tile, max_pairs in _MAX_PAIRS.items():
        has_enough = math.prod(_tile_grid(size, tile)) >= _MIN_TILES
        if has_enough and conv.filters * conv.in_channels <= max_pairs:
            return tile
    return None


def _evaluation(points: int, terms: int) -> Floats:
    """[points, terms]: from a polynomial's coefficients to its values. Infinity takes the last."""
    finite = np.vander(_POINTS[: points - 1], terms, increasing=True)
    return np.vstack([finite, np.eye(terms)[-1]])


def _on_both_axes(matrix: Floats) -> Floats:
    return np.ascontiguousarray(np.kron(matrix, matrix), np.float32)


def _tile_grid(size: Size, tile: int) -> Size:
    return Size(*(math.ceil(side / tile) for side in size))


def _patch_cells(size: Size, tile: int) -> Integers:
    """[patch, patch, tile rows, tile columns]: the cell that each point reads.

    Outside the image, that is the row of zeros after the last cell.
    """
    grid, outside = _tile_grid(size, tile), math.prod(size)
    cells = np.arange(outside).reshape(size.height, size.width)
    y, x, row, column = np.ogrid[: tile + 2, : tile + 2, : grid.height, : grid.width]
    return np.pad(cells, (1, tile), constant_values=outside)[tile * row + y, tile * column + x]


def _output_cells(size: Size, tile: int) -> Integers:
    """[rows, columns]: where each output lies among [tile, tile, tile rows, tile columns]."""
    grid = _tile_grid(size, tile)
    (row, y), (column, x) = (divmod(axis, tile) for axis in np.ogrid[: size.height, : size.width])
    return ((y * tile + x) * grid.height + row) * grid.width + column

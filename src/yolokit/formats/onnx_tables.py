"""Feature maps of one image as *tables*, [cells, channels], which Winograd's convolutions need.

The layers between those stay on tables too. With four axes, OpenVINO would reorder the memory
around each convolution.
"""

import math

from yolokit.core.arrays import Floats
from yolokit.core.boxes import Size
from yolokit.core.operations import Conv
from yolokit.formats.onnx_builder import OnnxBuilder
from yolokit.formats.onnx_winograd import emit_winograd, winograd_tile


class Tables:
    """Knows the table behind each [1, channels, rows, columns] map that was made from one.

    Maps that nothing reads cost nothing, since the engine drops them.
    """

    def __init__(self, builder: OnnxBuilder) -> None:
        self._builder = builder
        self._behind: dict[str, str] = {}

    def __contains__(self, feature_map: str) -> bool:
        return feature_map in self._behind

    def table(self, feature_map: str, size: Size) -> str:
        if feature_map in self:
            return self._behind[feature_map]
        cells_first = self._builder.add("Transpose", feature_map, perm=[0, 2, 3, 1])
        return self._reshape(cells_first, math.prod(size), -1)

    def feature_map(self, table: str, size: Size) -> str:
        cells_first = self._reshape(table, 1, size.height, size.width, -1)
        feature_map = self._builder.add("Transpose", cells_first, perm=[0, 3, 1, 2])
        self._behind[feature_map] = table
        return feature_map

    def suits(self, conv: Conv, feature_map: str, size: Size) -> bool:
        """Whether a convolution whose output has `size` is faster on tables."""
        is_product = (conv.size, conv.stride_yx, conv.padding, conv.groups) == (1, (1, 1), 0, 1)
        return feature_map in self if is_product else winograd_tile(conv, size) is not None

    def convolve(
        self, conv: Conv, layer: int, feature_map: str, kernel: Floats, bias: Floats, size: Size
    ) -> str:
        """Add a convolution that it `suits`, and return its feature map."""
        builder, table, name = self._builder, self.table(feature_map, size), f"{layer}.kernel"
        if tile := winograd_tile(conv, size):
            table = emit_winograd(builder, table, name, kernel, size, tile)
        else:
            table = builder.add("MatMul", table, builder.constant(kernel[:, :, 0, 0].T, name=name))
        return self.feature_map(builder.add("Add", table, builder.constant(bias)), size)

    def _reshape(self, value: str, *shape: int) -> str:
        return self._builder.add("Reshape", value, self._builder.integers(*shape))

"""Feature maps of one image as *tables*, [cells, channels], which Winograd's convolutions need.

The layers between those stay on tables too. With four axes, OpenVINO would reorder the memory
around each convolution.
"""

import math

import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.boxes import Size
from yolokit.core.operations import Conv
from yolokit.core.winograd import Winograd, plan_winograd
from yolokit.formats.onnx_builder import OnnxBuilder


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
        return feature_map in self if is_product else plan_winograd(conv, size) is not None

    def convolve(
        self, conv: Conv, layer: int, feature_map: str, kernel: Floats, bias: Floats, size: Size
    ) -> str:
        """Add a convolution that it `suits`, and return its feature map."""
        builder, table, name = self._builder, self.table(feature_map, size), f"{layer}.kernel"
        if plan := plan_winograd(conv, size):
            table = self._winograd(plan, table, name, kernel)
        else:
            table = builder.add("MatMul", table, builder.constant(kernel[:, :, 0, 0].T, name=name))
        return self.feature_map(builder.add("Add", table, builder.constant(bias)), size)

    def _winograd(self, plan: Winograd, table: str, name: str, kernel: Floats) -> str:
        add, constant = self._builder.add, self._builder.constant
        points, (filters, channels) = len(plan.of_patches), kernel.shape[:2]
        kernels = plan.of_kernels @ kernel.transpose(2, 3, 1, 0).reshape(9, -1)
        by_point = constant(kernels.reshape(points, channels, filters), name=name)
        x = add("Pad", table, self._builder.integers(0, 0, 1, 0))
        x = add("Gather", x, constant(plan.patch_cells, np.int32))
        x = add("MatMul", constant(plan.of_patches), self._reshape(x, points, -1))
        x = add("MatMul", self._reshape(x, points, -1, channels), by_point)
        x = add("MatMul", constant(plan.of_products), self._reshape(x, points, -1))
        return add("Gather", self._reshape(x, -1, filters), constant(plan.output_cells, np.int32))

    def _reshape(self, value: str, *shape: int) -> str:
        return self._builder.add("Reshape", value, self._builder.integers(*shape))

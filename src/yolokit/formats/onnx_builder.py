"""Building an ONNX graph node by node."""

from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

OPSET = 17
_IR_VERSION = 8  # the one that came with this opset, so that older runtimes open the file


class OnnxBuilder:
    """Collects nodes and constants under generated names."""

    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        self._model = helper.make_model(
            helper.make_graph([], "yolokit", [], []),
            producer_name="yolokit",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
        )
        self._graph = self._model.graph
        self._numbers = numbers or count()
        self.any_size = False  # the input's width and height are not known until it runs
        self.float_type: DTypeLike = np.float32  # of constants that name no type

    def subgraph(self) -> "OnnxBuilder":
        """A builder for a loop's body, which may read this one's values."""
        return OnnxBuilder(self._numbers)

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> str:
        name = name or f"constant_{next(self._numbers)}"
        array = np.asarray(value, dtype or self.float_type)
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def add(self, kind: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{kind.lower()}_{next(self._numbers)}"
        self._graph.node.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def add_pair(self, kind: str, *inputs: str, **attributes: Any) -> list[str]:
        """Add a node that has two outputs."""
        names = [f"{kind.lower()}_{next(self._numbers)}" for _ in range(2)]
        self._graph.node.append(helper.make_node(kind, inputs, names, names[0], **attributes))
        return names

    def slice(self, value: str, start: int, stop: int, axis: int) -> str:
        return self.add("Slice", value, *map(self.integers, (start, stop, axis)))

    def finish(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        self._graph.input.extend(inputs)
        self._graph.output.extend(outputs)
        return self._model

"""The graph as ONNX: each operation becomes the library's own."""

from collections.abc import Sequence
from typing import Any, assert_never

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, helper, numpy_helper

from yolokit.core import operations as op
from yolokit.core.graph import Node
from yolokit.core.heads import FIRST_CLASS
from yolokit.core.model import Model, folded

OPSET = 17
_IR_VERSION = 8  # the one that came with this opset, so that older runtimes open the file


class OnnxBuilder:
    """Collects nodes and constants under generated names."""

    def __init__(self) -> None:
        self._model = helper.make_model(
            helper.make_graph([], "yolokit", [], []),
            producer_name="yolokit",
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid("", OPSET)],
        )
        self._graph = self._model.graph

    def constant(self, value: ArrayLike, dtype: DTypeLike = np.float32) -> str:
        name = f"constant_{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(value, dtype), name))
        return name

    def integers(self, *values: int) -> str:
        return self.constant(values, np.int64)

    def add(self, kind: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"{kind.lower()}_{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(kind, inputs, [name], name, **attributes))
        return name

    def finish(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        self._graph.input.extend(inputs)
        self._graph.output.extend(outputs)
        return self._model


def engine_onnx(model: Model) -> onnx.ModelProto:
    """What the engines run: uint8 [1, height, width, channels] to [1, candidates, 5 + classes]."""
    builder, graph = OnnxBuilder(), model.graph
    image = builder.add("Cast", "pixels", to=TensorProto.FLOAT)
    image = builder.add("Transpose", image, perm=[0, 3, 1, 2])
    heads = emit_network(builder, model, image, image_scale=1 / 255)
    emit_candidates(builder, heads, graph.classes, name="logits")
    pixels_shape = [1, model.size.height, model.size.width, graph.channels]
    logits_shape = [1, len(graph.priors(model.size)), FIRST_CLASS + graph.classes]
    return builder.finish(
        [helper.make_tensor_value_info("pixels", TensorProto.UINT8, pixels_shape)],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, logits_shape)],
    )


def emit_network(
    builder: OnnxBuilder, model: Model, image: str, image_scale: float = 1.0
) -> list[str]:
    """Add the network, fed with `image * image_scale`. Returns the heads' raw outputs."""
    values = [image]
    for node in model.graph.nodes:
        inputs = [values[value] for value in node.inputs]
        if isinstance(node.operation, op.Conv):
            kernel, bias = folded(model.weights, node.layer)
            # Scaling the kernel spares a pass over the image, and 0 to 255 is exact in bfloat16.
            kernel = kernel * image_scale if node.inputs == (0,) else kernel
            inputs += [builder.constant(kernel), builder.constant(bias)]
        elif image in inputs:
            scaled = builder.add("Mul", image, builder.constant(image_scale))
            inputs = [scaled if name == image else name for name in inputs]
        values.append(_emit(builder, node, inputs))
    return [values[value] for value in model.graph.outputs]


def emit_candidates(builder: OnnxBuilder, heads: Sequence[str], classes: int, name: str) -> str:
    """Add `flatten_heads`."""
    shape = builder.integers(0, -1, FIRST_CLASS + classes)
    cells_first = [builder.add("Transpose", head, perm=[0, 2, 3, 1]) for head in heads]
    rows = [builder.add("Reshape", head, shape) for head in cells_first]
    return builder.add("Concat", *rows, axis=1, name=name)


def _emit(builder: OnnxBuilder, node: Node, inputs: list[str]) -> str:  # noqa: C901
    add, x = builder.add, inputs[0]
    match operation := node.operation:
        case op.Conv():
            return add(
                "Conv",
                *inputs,
                name=f"layer_{node.layer}",
                kernel_shape=[operation.size] * 2,
                strides=operation.stride_yx,
                pads=[operation.padding] * 4,
                dilations=[operation.dilation] * 2,
                group=operation.groups,
            )
        case op.Activation():
            return _activate(builder, operation, x)
        case op.MaxPool(size, stride_yx, before, after):
            pads = [before, before, after, after]
            return add("MaxPool", x, kernel_shape=[size, size], strides=stride_yx, pads=pads)
        case op.ZeroPad(before, after):
            return add("Pad", x, builder.integers(0, 0, before, before, 0, 0, after, after))
        case op.GlobalAverage():
            return add("GlobalAveragePool", x)
        case op.Upsample(stride):
            scales = builder.constant([1, 1, stride, stride])
            modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return add("Resize", x, "", scales, name="", mode="nearest", **modes)
        case op.Spread(stride):
            kernel = np.zeros((node.channels, 1, stride, stride))
            kernel[..., 0, 0] = 1
            window = {"kernel_shape": [stride] * 2, "strides": [stride] * 2}
            ones = builder.constant(kernel)
            return add("ConvTranspose", x, ones, name="", group=node.channels, **window)
        case op.Reorg(stride):
            return _reorg(builder, x, stride)
        case op.Slice(start, stop):
            return add("Slice", x, *map(builder.integers, (start, stop, 1)))
        case op.Concat():
            return add("Concat", *inputs, axis=1)
        case op.Add():
            return add("Add", *inputs)
        case op.Multiply():
            return add("Mul", *inputs)
        case op.Scale(factor):
            return add("Mul", x, builder.constant(factor))
        case _:
            assert_never(operation)


def _activate(builder: OnnxBuilder, activation: op.Activation, x: str) -> str:
    add = builder.add
    match activation.function:
        case "relu":
            return add("Relu", x)
        case "relu6":
            return add("Clip", x, builder.constant(0), builder.constant(6))
        case "leaky":
            return add("LeakyRelu", x, alpha=activation.slope)
        case "logistic":
            return add("Sigmoid", x)
        case "swish":
            return add("Mul", x, add("Sigmoid", x))
        case "mish":
            return add("Mul", x, add("Tanh", add("Softplus", x)))


def _reorg(builder: OnnxBuilder, x: str, stride: int) -> str:
    add, shape = builder.add, builder.add("Shape", x)
    depth, space = builder.integers(1, stride**2, 1, 1), builder.integers(1, 1, stride, stride)
    wide = add("Reshape", x, add("Div", add("Mul", shape, space), depth))
    shuffled = add("SpaceToDepth", wide, blocksize=stride)
    return add("Reshape", shuffled, add("Div", add("Mul", shape, depth), space))

"""The graph as ONNX: each operation becomes the library's own."""

from collections.abc import Sequence
from functools import cache
from typing import assert_never

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import TensorProto, helper

from yolokit.core import operations as op
from yolokit.core.arrays import Floats
from yolokit.core.boxes import Size
from yolokit.core.graph import Node
from yolokit.core.heads import FIRST_CLASS
from yolokit.core.model import Int8Plan, Model, Step, folded
from yolokit.formats.onnx_builder import OnnxBuilder
from yolokit.formats.onnx_int8 import emit_int8_weights, emit_rounding
from yolokit.formats.onnx_tables import Tables

# These work on each cell alone and have the channels as axis 1, so they also fit tables.
_CELL_BY_CELL = op.Activation | op.Add | op.Concat | op.Slice


class KernelsApart(OnnxBuilder):
    """Makes the float kernels further inputs, and keeps their values in `kernels`.

    On their way through protobuf they would be copied five times.
    """

    def __init__(self) -> None:
        super().__init__()
        self.kernels: dict[str, Floats] = {}

    def constant(self, value: ArrayLike, dtype: DTypeLike | None = None, name: str = "") -> str:
        if dtype is not None or not name.endswith(".kernel"):
            return super().constant(value, dtype, name)
        self.kernels[name] = np.ascontiguousarray(value, np.float32)
        return name

    def finish(
        self, inputs: Sequence[onnx.ValueInfoProto], outputs: Sequence[onnx.ValueInfoProto]
    ) -> onnx.ModelProto:
        kernels = [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, kernel.shape)
            for name, kernel in self.kernels.items()
        ]
        return super().finish([*inputs, *kernels], outputs)


def engine_onnx(
    model: Model, builder: OnnxBuilder | None = None, *, winograd: bool = False
) -> onnx.ModelProto:
    """What the engines run: uint8 [1, height, width, channels] to [1, candidates, 5 + classes]."""
    builder, graph = builder or OnnxBuilder(), model.graph
    image = builder.add("Cast", "pixels", to=TensorProto.FLOAT)
    # An exact scaling. With it in between, OpenVINO leaves the pixels channels last, where it
    # would otherwise transpose them and back again.
    image = builder.add("Mul", image, builder.constant(1 / 256))
    image = builder.add("Transpose", image, perm=[0, 3, 1, 2])
    values = emit_values(builder, model, image, image_scale=256 / 255, winograd=winograd)
    heads = [values[value] for value in graph.outputs]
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
    values = emit_values(builder, model, image, image_scale)
    return [values[value] for value in model.graph.outputs]


def emit_values(
    builder: OnnxBuilder,
    model: Model,
    image: str,
    image_scale: float = 1.0,
    *,
    winograd: bool = False,
) -> list[str]:
    """Like `emit_network`, but returns every value. `winograd` needs one image of fixed size."""
    values, tables, plan = [image], Tables(builder), model.int8 or Int8Plan((), {})
    steps = {**plan.steps, 0: Step(1 / 255 / image_scale, 0)}  # the image is whole bytes already
    rounded = cache(lambda value: emit_rounding(builder, values[value], steps[value]))
    for node, size in zip(model.graph.nodes, model.graph.sizes(model.size)[1:], strict=True):
        in_bytes = node.layer in plan.layers and all(value in steps for value in node.inputs)
        inputs = [rounded(value) if in_bytes else values[value] for value in node.inputs]
        if isinstance(conv := node.operation, op.Conv):
            kernel, bias = folded(model.weights, node.layer)
            # Scaling the kernel keeps the pixels exact in bfloat16.
            kernel = kernel * image_scale if node.inputs == (0,) else kernel
            if winograd and tables.suits(conv, inputs[0], size):
                values.append(tables.convolve(conv, node.layer, inputs[0], kernel, bias, size))
                continue
            step = steps[node.inputs[0]] if in_bytes else None
            inputs += _emit_weights(builder, node.layer, kernel, bias, step)
        else:
            for place in (place for place, value in enumerate(node.inputs) if value == 0):
                inputs[place] = builder.add("Mul", inputs[place], builder.constant(image_scale))
        if isinstance(node.operation, _CELL_BY_CELL) and any(x in tables for x in inputs):
            table = _emit(builder, node, [tables.table(x, size) for x in inputs], size)
            values.append(tables.feature_map(table, size))
        else:
            values.append(_emit(builder, node, inputs, size))
    return values


def _emit_weights(
    builder: OnnxBuilder, layer: int, kernel: Floats, bias: Floats, input_step: Step | None
) -> list[str]:
    """The constants are named as the weights are, which is how they are read back."""
    if input_step is not None:
        return emit_int8_weights(builder, layer, kernel, bias, input_step.scale)
    named = {f"{layer}.kernel": kernel, f"{layer}.bias": bias}
    return [builder.constant(values, name=name) for name, values in named.items()]


def emit_candidates(builder: OnnxBuilder, heads: Sequence[str], classes: int, name: str) -> str:
    """Add `flatten_heads`."""
    shape = builder.integers(0, -1, FIRST_CLASS + classes)
    cells_first = [builder.add("Transpose", head, perm=[0, 2, 3, 1]) for head in heads]
    rows = [builder.add("Reshape", head, shape) for head in cells_first]
    return builder.add("Concat", *rows, axis=1, name=name)


def _emit(builder: OnnxBuilder, node: Node, inputs: list[str], output_size: Size) -> str:  # noqa: C901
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
            scales = builder.constant([1, 1, stride, stride], np.float32)
            modes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
            return add("Resize", x, "", scales, name="", mode="nearest", **modes)
        case op.Spread(stride):
            kernel = np.zeros((node.channels, 1, stride, stride))
            kernel[..., 0, 0] = 1
            window = {"kernel_shape": [stride] * 2, "strides": [stride] * 2}
            ones = builder.constant(kernel)
            return add("ConvTranspose", x, ones, name="", group=node.channels, **window)
        case op.Reorg(stride):
            return _reorg(builder, x, stride, output_size)
        case op.Slice(start, stop):
            return builder.slice(x, start, stop, axis=1)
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


def _reorg(builder: OnnxBuilder, x: str, stride: int, output_size: Size) -> str:
    add, integers = builder.add, builder.integers
    if builder.any_size:
        shape = add("Shape", x)
        depth, space = integers(1, stride**2, 1, 1), integers(1, 1, stride, stride)
        wide = add("Div", add("Mul", shape, space), depth)
        deep = add("Div", add("Mul", shape, depth), space)
    else:  # OpenCV 4 cannot follow shapes that are computed
        width, height = output_size
        wide = integers(0, -1, height * stride**2, width * stride**2)
        deep = integers(0, -1, height, width)
    return add("Reshape", add("SpaceToDepth", add("Reshape", x, wide), blocksize=stride), deep)

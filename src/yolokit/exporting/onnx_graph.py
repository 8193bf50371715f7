"""The whole of an exported graph: the network, and the decoding that follows it."""

from collections.abc import Sequence

import numpy as np
import onnx
from onnx import TensorProto, helper

from yolokit.core.heads import FIRST_CLASS, MAX_SIZE_LOGIT, OBJECTNESS, Head
from yolokit.core.model import Model
from yolokit.exporting.onnx_nms import emit_nms
from yolokit.exporting.settings import GraphForm
from yolokit.formats.metadata import describe
from yolokit.formats.onnx_builder import OnnxBuilder
from yolokit.formats.onnx_emitter import emit_candidates, emit_network


def build_onnx(model: Model, form: GraphForm, *, half: bool = False) -> onnx.ModelProto:
    """The graph from float32 `images` to the form's outputs. `half` is for the network alone."""
    builder = OnnxBuilder()
    builder.any_size = form.dynamic_size
    heads = _emit_half(builder, model) if half else emit_network(builder, model, "images")
    if form.outputs == "raw":
        for number, head in enumerate(heads):
            builder.add("Identity", head, name=f"head_{number}")
    else:
        logits = emit_candidates(builder, heads, model.graph.classes, name="logits")
        priors = _emit_priors(builder, model, heads if form.dynamic_size else None)
        _emit_boxes(builder, logits, priors, model.graph.heads[0])
        _emit_scores(builder, logits, model.graph.heads[0])
    if form.outputs == "nms":
        emit_nms(builder, form, model.graph.nms_beta)
    image, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in _shapes(model, form).items()
    )
    proto = builder.finish([image], outputs)
    helper.set_model_props(proto, {**describe(model), "outputs": form.outputs})
    return proto


def _shapes(model: Model, form: GraphForm) -> dict[str, list[int | str]]:
    """Of the input, then of each output."""
    graph, batch = model.graph, "batch" if form.dynamic_batch else form.batch

    def side(name: str, fixed: int) -> int | str:
        return name if form.dynamic_size else fixed

    height, width = side("height", model.size.height), side("width", model.size.width)
    shapes: dict[str, list[int | str]] = {"images": [batch, graph.channels, height, width]}
    if form.outputs == "nms":
        return {**shapes, "detections": ["found", 7]}
    if form.outputs == "decoded":
        count = side("candidates", len(graph.priors(model.size)))
        return {**shapes, "boxes": [batch, count, 4], "scores": [batch, count, graph.classes]}
    for n, (head, grid) in enumerate(zip(graph.heads, graph.grids(model.size), strict=True)):
        cells = side(f"rows_{n}", grid.height), side(f"columns_{n}", grid.width)
        shapes[f"head_{n}"] = [batch, head.channels, *cells]
    return shapes


def _emit_half(builder: OnnxBuilder, model: Model) -> list[str]:
    """Decoding stays in float32: float16 cannot place a box to a pixel, and its exp overflows."""
    builder.float_type = np.float16
    with np.errstate(over="ignore"):  # a weight that does not fit fails the verification
        heads = emit_network(builder, model, builder.add("Cast", "images", to=TensorProto.FLOAT16))
    builder.float_type = np.float32
    return [builder.add("Cast", head, to=TensorProto.FLOAT) for head in heads]


def _emit_priors(builder: OnnxBuilder, model: Model, heads: Sequence[str] | None) -> list[str]:
    """The columns of `Priors`, each [1, candidates, 2]. Given `heads`, they follow their sizes."""
    if heads is None:
        priors = model.graph.priors(model.size)
        columns = priors.cell_xy, priors.stride_xy, priors.anchor_wh, priors.scale_xy.repeat(2, 1)
        return [builder.constant(column[None]) for column in columns]
    parts = [_head_priors(builder, *pair) for pair in zip(model.graph.heads, heads, strict=True)]
    return [builder.add("Concat", *column, axis=1) for column in zip(*parts, strict=True)]


def _head_priors(builder: OnnxBuilder, head: Head, output: str) -> list[str]:
    add, constant, integers = builder.add, builder.constant, builder.integers
    input_wh, grid_wh = (
        add("Cast", add("Gather", add("Shape", maps), integers(3, 2)), to=TensorProto.FLOAT)
        for maps in ("images", output)
    )

    def counting(axis: int, *shape: int) -> str:
        cells = add("Gather", grid_wh, builder.constant(axis, np.int64))
        line = add("Reshape", add("Range", constant(0), cells, constant(1)), integers(*shape))
        return add("Mul", line, constant(np.eye(2)[axis]))

    cell_xy = add("Add", counting(0, 1, -1, 1, 1), counting(1, -1, 1, 1, 1))
    stride_xy = add("Div", input_wh, grid_wh)
    anchor_wh = constant(np.asarray(head.anchors)[list(head.mask)])
    anchor_wh = add("Mul", anchor_wh, stride_xy) if head.kind == "region" else anchor_wh
    rows_and_columns = builder.slice(add("Shape", output), 2, 4, axis=0)
    shape = add("Concat", rows_and_columns, integers(len(head.mask), 2), axis=0)
    return [
        add("Reshape", add("Expand", column, shape), integers(1, -1, 2))
        for column in (cell_xy, stride_xy, anchor_wh, constant(head.scale_xy))
    ]


def _emit_boxes(builder: OnnxBuilder, logits: str, priors: Sequence[str], head: Head) -> None:
    """Add `decode_boxes`, as corners."""
    add, constant = builder.add, builder.constant
    cell_xy, stride_xy, anchor_wh, scale_xy = priors
    from_middle = add("Sub", add("Sigmoid", builder.slice(logits, 0, 2, axis=2)), constant(0.5))
    offset_xy = add("Add", add("Mul", from_middle, scale_xy), constant(0.5))
    centre_xy = add("Mul", add("Add", offset_xy, cell_xy), stride_xy)
    size_logits = builder.slice(logits, 2, 4, axis=2)
    if head.new_coords:
        root = add("Mul", add("Sigmoid", size_logits), constant(2))
        growth_wh = add("Mul", root, root)
    else:
        growth_wh = add("Exp", add("Clip", size_logits, constant(-80), constant(MAX_SIZE_LOGIT)))
    half_wh = add("Mul", add("Mul", growth_wh, anchor_wh), constant(0.5))
    corners = add("Sub", centre_xy, half_wh), add("Add", centre_xy, half_wh)
    add("Concat", *corners, axis=2, name="boxes")


def _emit_scores(builder: OnnxBuilder, logits: str, head: Head) -> None:
    """Add objectness times class probability."""
    objectness = builder.add("Sigmoid", builder.slice(logits, OBJECTNESS, FIRST_CLASS, axis=2))
    classes = builder.slice(logits, FIRST_CLASS, FIRST_CLASS + head.classes, axis=2)
    if head.softmax:
        probabilities = builder.add("Softmax", classes, axis=2)
    else:
        probabilities = builder.add("Sigmoid", classes)
    builder.add("Mul", probabilities, objectness, name="scores")

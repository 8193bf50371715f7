"""NMS inside an exported graph, from its `boxes` and `scores` to `detections`.

ONNX's NonMaxSuppression knows only plain IoU. Darknet's `greedynms` and `diounms` keep more
boxes, so for them a loop does the suppression, and the operator only lists what passes `conf`.
"""

import numpy as np
from onnx import TensorProto, helper

from yolokit.core.scoring import MAX_PROPOSALS
from yolokit.exporting.settings import GraphForm
from yolokit.formats.onnx_builder import OnnxBuilder

_COLUMNS = 7  # image, x1, y1, x2, y2, score, class
_TINY = 1e-12


def emit_nms(builder: OnnxBuilder, form: GraphForm, beta: float | None) -> None:
    """Add [found, 7] `detections`, best score first."""
    add = builder.add
    rows = _select(builder, form, form.iou if beta is None else 1.0)
    # A last row without score spares the runtimes a sort and a loop over nothing.
    rows = add("Concat", rows, builder.constant(np.zeros((1, _COLUMNS))), axis=0)
    scores = add("Gather", rows, builder.constant(5, np.int64), axis=1)
    scores, order = builder.add_pair("TopK", scores, add("Shape", scores))
    rows = add("Gather", rows, order)
    if beta is not None:
        scores = _suppress(builder, rows, scores, form.iou, beta)
    kept = add("NonZero", add("Greater", scores, builder.constant(0)))
    add("Gather", rows, add("Squeeze", kept, builder.integers(0)), name="detections")


def _select(builder: OnnxBuilder, form: GraphForm, iou: float) -> str:
    """[n, 7] rows of what NonMaxSuppression keeps."""
    add, integers, scores = builder.add, builder.integers, "scores"
    if not form.multi_label:
        classes = add("Gather", add("Shape", scores), builder.constant(2, np.int64))
        numbers = add(
            "Range", builder.constant(0, np.int64), classes, builder.constant(1, np.int64)
        )
        is_best = add("Equal", add("ArgMax", scores, axis=2), numbers)
        scores = add("Where", is_best, scores, builder.constant(0))
    by_class = add("Transpose", scores, perm=[0, 2, 1])
    limits = integers(MAX_PROPOSALS), builder.constant([iou]), builder.constant([form.conf])
    chosen = add("NonMaxSuppression", "boxes", by_class, *limits)  # image, class, candidate
    image, class_id = (
        add("Cast", builder.slice(chosen, column, column + 1, axis=1), to=TensorProto.FLOAT)
        for column in (0, 1)
    )
    boxes = add("GatherND", "boxes", add("Gather", chosen, integers(0, 2), axis=1))
    score = add("Unsqueeze", add("GatherND", by_class, chosen), integers(1))
    return add("Concat", image, boxes, score, class_id, axis=1)


def _suppress(builder: OnnxBuilder, rows: str, scores: str, iou: float, beta: float) -> str:
    """The scores, with 0 for suppressed rows. Each turn keeps the best row that still waits."""
    add, body = builder.add, builder.subgraph()
    input_size = add("Gather", add("Shape", "images"), builder.integers(3, 2, 3, 2))
    input_size = add("Cast", input_size, to=TensorProto.FLOAT)
    fractions = add("Div", builder.slice(rows, 1, 5, axis=1), input_size)  # as Darknet measures
    groups = add("Gather", rows, builder.integers(0, 6), axis=1)
    zero, best = body.constant(0), body.add("ArgMax", "waiting", axis=0)
    apart = body.add("Abs", body.add("Sub", groups, body.add("Gather", groups, best)))
    is_rival = body.add("Equal", body.add("ReduceMax", apart, axes=[1], keepdims=0), zero)
    measure = _overlap(body, body.add("Gather", fractions, best), fractions, beta)
    clashes = body.add("And", is_rival, body.add("Greater", measure, body.constant(iou)))
    left = body.add("Where", clashes, zero, "waiting")
    left = body.add("ScatterElements", left, best, body.constant([0]))
    kept = body.add("ScatterElements", "kept", best, body.add("Gather", "waiting", best))
    more = body.add("Greater", body.add("ReduceMax", left, keepdims=0), zero)
    value = helper.make_tensor_value_info
    inputs = [value("turn", TensorProto.INT64, []), value("go", TensorProto.BOOL, [])]
    inputs += [value(name, TensorProto.FLOAT, [None]) for name in ("waiting", "kept")]
    outputs = [value(more, TensorProto.BOOL, [])]
    outputs += [value(name, TensorProto.FLOAT, [None]) for name in (left, kept)]
    start = builder.constant(True, bool), scores, add("Mul", scores, builder.constant(0))
    return builder.add_pair("Loop", "", *start, body=body.finish(inputs, outputs).graph)[1]


def _overlap(builder: OnnxBuilder, a_xyxy: str, b_xyxy: str, beta: float) -> str:
    """Add `overlap` of [1, 4] and [n, 4] corners."""
    add, tiny = builder.add, builder.constant(_TINY)
    a1, a2, b1, b2 = (
        builder.slice(box, start, start + 2, axis=1) for box in (a_xyxy, b_xyxy) for start in (0, 2)
    )

    def area(low: str, high: str) -> str:
        return add("ReduceProd", add("Relu", add("Sub", high, low)), axes=[1], keepdims=0)

    def squared_distance(start: str, end: str) -> str:
        return add("ReduceSumSquare", add("Sub", end, start), axes=[1], keepdims=0)

    shared = area(add("Max", a1, b1), add("Min", a2, b2))
    union = add("Sub", add("Add", area(a1, a2), area(b1, b2)), shared)
    centres = squared_distance(add("Add", a1, a2), add("Add", b1, b2))  # of twice the centres
    diagonal = add("Add", squared_distance(add("Min", a1, b1), add("Max", a2, b2)), tiny)
    ratio = add("Div", centres, add("Mul", diagonal, builder.constant(4)))
    penalty = add("Pow", ratio, builder.constant(beta))
    return add("Sub", add("Div", shared, add("Add", union, tiny)), penalty)

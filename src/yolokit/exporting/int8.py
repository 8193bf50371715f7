"""Choosing what a calibrated model computes in 8 bits, and in which steps."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from yolokit.core import operations as op
from yolokit.core.arrays import Pixels
from yolokit.core.errors import YolokitError
from yolokit.core.graph import Graph
from yolokit.core.model import Int8Plan, Model, Step
from yolokit.core.progress import progress_bar
from yolokit.exporting.calibration import Calibrated, Statistics, per_input
from yolokit.exporting.verification import compare, run_model
from yolokit.formats.onnx_int8 import quantise_kernel

_COVERED = 0.9  # the share of images whose extremes a value's range holds
_HAS_BYTE_KERNELS = op.Conv | op.Add | op.MaxPool | op.Upsample | op.Concat


def quantised(calibrated: Calibrated, convs: Collection[int], *, unfused: bool) -> Model:
    """The model with the convolutions of layers `convs` in 8 bits, and all that lies between them.

    `unfused` also rounds what goes into an activation. ONNX Runtime needs that to use integers
    at all, where OpenVINO applies the activation to the convolution's exact sums.
    """
    model, statistics = calibrated
    layers = _layers_between(model.graph, convs)
    steps = _steps(calibrated, layers, unfused=unfused)
    weights = dict(model.weights)
    for node in model.graph.nodes:
        if node.layer in convs and isinstance(node.operation, op.Conv):
            kernel, bias = weights[f"{node.layer}.kernel"], weights[f"{node.layer}.bias"]
            whole, scales = quantise_kernel(kernel, bias, steps[node.inputs[0]].scale)
            rounded = weights[f"{node.layer}.kernel"] = whole * scales[:, None, None, None]
            # The bias takes back what rounding the kernel adds to an average input.
            mean = per_input(statistics[node.inputs[0]].mean.mean(axis=0), node.operation)
            weights[f"{node.layer}.bias"] = bias - ((rounded - kernel) * mean).sum(axis=(1, 2, 3))
    return replace(model, weights=weights, int8=Int8Plan(tuple(sorted(layers)), steps))


def _layers_between(graph: Graph, convs: Collection[int]) -> set[int]:
    order = [layer for layer, _ in graph.convolutions()]
    pairs = pairwise(order)
    return {*convs, *(n for a, b in pairs if a in convs and b in convs for n in range(a, b))}


def _steps(calibrated: Calibrated, layers: Collection[int], *, unfused: bool) -> dict[int, Step]:
    """The step of each value that `layers` read as bytes."""
    graph, statistics, steps = calibrated.model.graph, calibrated.statistics, {0: Step(1 / 255, 0)}
    for output, node in enumerate(graph.nodes, 1):
        if node.layer not in layers:
            continue
        if isinstance(node.operation, _HAS_BYTE_KERNELS):
            steps |= {v: _step(statistics[_source(graph, v)]) for v in node.inputs if v}
        elif unfused and isinstance(node.operation, op.Activation):
            # No step is spent on what a ReLU is about to cut off.
            cuts = node.operation.function in ("relu", "relu6")
            steps[node.inputs[0]] = _step(statistics[output if cuts else node.inputs[0]])
    return steps


def _source(graph: Graph, value: int) -> int:
    """The value whose bytes this one only picks from or repeats, so that they share a step."""
    while value and isinstance(graph.nodes[value - 1].operation, op.MaxPool | op.Upsample):
        value = graph.nodes[value - 1].inputs[0]
    return value


def _step(value: Statistics) -> Step:
    low = min(0.0, float(np.quantile(value.low.min(axis=1), 1 - _COVERED)))
    high = max(0.0, float(np.quantile(value.high.max(axis=1), _COVERED)))
    scale = max(high - low, 1e-6) / 255
    return Step(float(np.float32(scale)), round(-low / scale))


def quantise_within(
    calibrated: Calibrated,
    is_close: Callable[[Model], bool],
    probes: Sequence[Pixels],
    threads: int,
    *,
    unfused: bool,
) -> Model:
    """As much of the model in 8 bits as `is_close` accepts: the most sensitive layers go last."""
    convs = [layer for layer, _ in calibrated.model.graph.convolutions()]
    if is_close(model := quantised(calibrated, convs, unfused=unfused)):
        return model
    reference, harm = run_model(calibrated.model, probes, threads), {}
    with progress_bar("Finding the sensitive layers", len(convs)) as advance:
        for layer in convs:
            alone = quantised(calibrated, [layer], unfused=unfused)
            harm[layer] = compare(reference, run_model(alone, probes, threads)).typical
            advance(1)
    convs.sort(key=lambda layer: -harm[layer])
    in_float = 1
    while in_float < len(convs):
        if is_close(model := quantised(calibrated, convs[in_float:], unfused=unfused)):
            return model
        in_float += max(1, min(in_float // 2, (len(convs) - in_float) // 2))
    cause = "this model loses too much accuracy with even one layer in INT8"
    raise YolokitError(cause, "Export it without --int8")

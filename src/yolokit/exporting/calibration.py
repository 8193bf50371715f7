"""The ranges of a network's values on real images, and rescaling that suits them to 8 bits."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from onnx import TensorProto, ValueInfoProto, helper

from yolokit.core import operations as op
from yolokit.core.arrays import Floats, Pixels
from yolokit.core.graph import Graph
from yolokit.core.model import Model, folded
from yolokit.exporting.graph_files import onnx_runner
from yolokit.exporting.verification import as_batch
from yolokit.formats.exported import without_batch_norm
from yolokit.formats.onnx_builder import OnnxBuilder
from yolokit.formats.onnx_emitter import emit_values

_REDUCTIONS = ("ReduceMin", "ReduceMax", "ReduceMean")
_WIDEST_RESCALING = 100  # a channel that calibration hardly woke must keep room to wake


class Statistics(NamedTuple):
    """Of one value, each [images, channels]."""

    low: Floats
    high: Floats
    mean: Floats


class Calibrated(NamedTuple):
    """A float model without batch norm, and the statistics of each of its values."""

    model: Model
    statistics: list[Statistics]


def calibrate(model: Model, images: Iterable[Pixels], threads: int) -> Calibrated:
    """Measure a model on [height, width, channels] inputs, and even out its channels."""
    weights: dict[str, Floats] = {}
    for layer, _ in model.graph.convolutions():
        weights[f"{layer}.kernel"], weights[f"{layer}.bias"] = folded(model.weights, layer)
    model = replace(without_batch_norm(model), weights=weights)
    statistics = _measure(model, images, threads)
    for maker, values, readers in _rescalable(model.graph):
        gains = _gains(statistics[values[-1]], [(weights[f"{n}.kernel"], c) for n, c in readers])
        weights[f"{maker}.kernel"] = weights[f"{maker}.kernel"] * gains[:, None, None, None]
        weights[f"{maker}.bias"] = weights[f"{maker}.bias"] * gains
        for layer, conv in readers:
            weights[f"{layer}.kernel"] = weights[f"{layer}.kernel"] / per_input(gains, conv)
        for value in values:
            statistics[value] = Statistics(*(column * gains for column in statistics[value]))
    return Calibrated(model, statistics)


def per_input(channels: Floats, conv: op.Conv) -> Floats:
    """A figure for each input channel, laid out to broadcast against the kernel."""
    by_group = channels.reshape(conv.groups, -1)
    return by_group.repeat(conv.filters // conv.groups, axis=0)[:, :, None, None]


def _measure(model: Model, images: Iterable[Pixels], threads: int) -> list[Statistics]:
    builder = OnnxBuilder()
    names = [
        [builder.add(kind, value, axes=[2, 3], keepdims=0) for kind in _REDUCTIONS]
        for value in emit_values(builder, model, "images")
    ]
    shape = [1, model.graph.channels, *model.size[::-1]]
    proto = builder.finish(
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, shape)],
        [ValueInfoProto(name=name) for row in names for name in row],
    )
    run = onnx_runner(proto.SerializeToString(), threads)
    runs = [run(as_batch([image])) for image in images]
    return [Statistics(*(np.concatenate([r[name] for r in runs]) for name in row)) for row in names]


def _rescalable(graph: Graph) -> Iterable[tuple[int, list[int], list[tuple[int, op.Conv]]]]:
    """Each convolution whose channels reach only convolutions, by steps that commute with scaling.

    Yields its layer, the values on the way, and the convolutions that read the last of them.
    """
    readers = defaultdict(list)
    for value, node in enumerate(graph.nodes, 1):
        for source in node.inputs:
            readers[source].append(value)
    for value, node in enumerate(graph.nodes, 1):
        values = [value]
        while len(next_ := readers[values[-1]]) == 1 and _commutes(
            graph.nodes[next_[0] - 1].operation
        ):
            values += next_
        last = [graph.nodes[reader - 1] for reader in readers[values[-1]]]
        convs = [(n.layer, n.operation) for n in last if isinstance(n.operation, op.Conv)]
        is_inner = last and len(convs) == len(last) and not {*values} & {*graph.outputs}
        if isinstance(node.operation, op.Conv) and is_inner:
            yield node.layer, values, convs


def _commutes(operation: op.Operation) -> bool:
    if isinstance(operation, op.Activation):
        return operation.function in ("leaky", "relu")
    return isinstance(operation, op.MaxPool | op.ZeroPad | op.Upsample)


def _gains(value: Statistics, readers: list[tuple[Floats, op.Conv]]) -> Floats:
    """[channels] factors that bring a value's channels towards one range, as they share a step.

    A depthwise kernel absorbs any factor, having a scale for each channel. A dense one shares
    its scale among its inputs, so there the unevenness is split between value and kernel.
    """
    reach = np.maximum(value.high, -value.low).max(axis=0)
    dense = [np.abs(k).max(axis=(0, 2, 3)) for k, conv in readers if conv.groups == 1]
    if any(kernel.shape[1] > 1 and conv.groups > 1 for kernel, conv in readers):
        return np.ones_like(reach)
    unevenness = np.sqrt(reach / np.max(dense, axis=0).clip(min=1e-12)) if dense else reach
    middle = max(float(np.median(unevenness)), 1e-12)
    return middle / unevenness.clip(middle / _WIDEST_RESCALING, middle * _WIDEST_RESCALING)

"""The graph as a torch module: each operation becomes the library's own."""

import math
from typing import assert_never

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from yolokit.core import operations as op
from yolokit.core.boxes import Size
from yolokit.core.heads import flatten_heads
from yolokit.core.model import BATCH_NORM_EPSILON, Model, Weights, folded
from yolokit.core.winograd import plan_winograd
from yolokit.nn import winograd


class Convolution(nn.Module):
    """A convolution whose tensors are named as in `Conv.weight_shapes`.

    A frozen one has its batch norm folded in, and no parameters.
    """

    kernel: Tensor
    bias: Tensor
    gamma: Tensor
    mean: Tensor
    variance: Tensor

    def __init__(self, conv: op.Conv, weights: Weights, layer: int, *, frozen: bool) -> None:
        super().__init__()
        self.conv = conv
        self.normalises = conv.batch_norm and not frozen
        self.momentum = 0.03
        if frozen:
            arrays = dict(zip(("kernel", "bias"), folded(weights, layer), strict=True))
        else:
            arrays = {name: weights[f"{layer}.{name}"] for name in conv.weight_shapes}
        for name, array in arrays.items():
            if frozen or name in ("mean", "variance"):
                self.register_buffer(name, torch.tensor(array), persistent=not frozen)
            else:
                self.register_parameter(name, nn.Parameter(torch.tensor(array)))

    def forward(self, x: Tensor) -> Tensor:
        if not self.normalises:
            return self._convolve(x, self.kernel, self.bias)
        if not self.training:
            # With fixed statistics, scaling the kernel spares every pass over the feature map.
            gain = self.gamma * (self.variance + BATCH_NORM_EPSILON).rsqrt()
            kernel = self.kernel * gain[:, None, None, None]
            return self._convolve(x, kernel, self.bias - self.mean * gain)
        tensors = self.mean, self.variance, self.gamma, self.bias
        x = self._convolve(x, self.kernel, None)
        return F.batch_norm(x, *tensors, True, self.momentum, BATCH_NORM_EPSILON)

    def _convolve(self, x: Tensor, kernel: Tensor, bias: Tensor | None) -> Tensor:
        conv = self.conv
        # GPUs have their own Winograd, and a fixed kernel is not worth transforming at each call.
        may_transform = kernel.requires_grad and x.is_cpu and not torch.is_autocast_enabled("cpu")
        if may_transform and (plan := plan_winograd(conv, Size(x.shape[3], x.shape[2]))):
            return winograd.convolve(plan, x, kernel, bias)
        return F.conv2d(x, kernel, bias, conv.stride_yx, conv.padding, conv.dilation, conv.groups)


class Network(nn.Module):
    """[batch, channels, height, width] from 0 to 1, to [batch, candidates, 5 + classes] logits.

    Layers below `frozen_layers` are fixed; by default that is all of them, for inference.
    """

    def __init__(self, model: Model, frozen_layers: float = math.inf) -> None:
        super().__init__()
        self.graph = graph = model.graph
        self.layers = nn.ModuleDict(
            {
                str(layer): Convolution(conv, model.weights, layer, frozen=layer < frozen_layers)
                for layer, conv in graph.convolutions()
            }
        )
        last_reader = {value: n for n, node in enumerate(graph.nodes) for value in node.inputs}
        self._last_reader = last_reader | dict.fromkeys(graph.outputs, len(graph.nodes))
        # Nothing else needs the output of a convolution that only the next node reads.
        self._in_place = {
            n
            for n, node in enumerate(graph.nodes, 1)
            if isinstance(node.operation, op.Conv) and self._last_reader.get(n) == n
        }

    def forward(self, images: Tensor) -> Tensor:
        return flatten_heads(self.heads(images), self.graph.classes)

    def heads(self, images: Tensor) -> list[Tensor]:
        """Each head's raw output, [batch, channels, rows, columns]."""
        values = {0: images}
        for n, node in enumerate(self.graph.nodes):
            inputs = [values[value] for value in node.inputs]
            if isinstance(node.operation, op.Conv):
                values[n + 1] = self.layers[str(node.layer)](*inputs)
            elif isinstance(node.operation, op.Activation):
                values[n + 1] = _activate(node.operation, inputs[0], n in self._in_place)
            else:
                values[n + 1] = _apply(node.operation, inputs)
            for value in node.inputs:
                if self._last_reader[value] == n:
                    values.pop(value, None)
        return [values[value] for value in self.graph.outputs]


def _apply(operation: op.Operation, inputs: list[Tensor]) -> Tensor:  # noqa: C901
    assert not isinstance(operation, op.Conv | op.Activation)
    x = inputs[0]
    match operation:
        case op.MaxPool(size, stride_yx, before, after) if before == after <= size // 2:
            return F.max_pool2d(x, size, stride_yx, before)
        case op.MaxPool(2, (2, 2), 0, 1):  # the usual one, which needs no padded copy
            return F.max_pool2d(x, 2, ceil_mode=True)
        case op.MaxPool(size, stride_yx, before, after):
            padded = F.pad(x, [before, after, before, after], value=-math.inf)
            return F.max_pool2d(padded, size, stride_yx)
        case op.ZeroPad(before, after):
            return F.pad(x, [before, after, before, after])
        case op.GlobalAverage():
            return x.mean((2, 3), keepdim=True)
        case op.Upsample(stride):
            return F.interpolate(x, scale_factor=stride, mode="nearest")
        case op.Spread(stride):
            spread = x.new_zeros(*x.shape[:2], x.shape[2] * stride, x.shape[3] * stride)
            spread[..., ::stride, ::stride] = x
            return spread
        case op.Reorg(s):
            batch, channels, rows, columns = x.shape
            blocks = x.reshape(batch, channels // s**2, rows, s, columns, s)
            return blocks.permute(0, 3, 5, 1, 2, 4).reshape(batch, -1, rows // s, columns // s)
        case op.Slice(start, stop):
            return x[:, start:stop]
        case op.Concat():
            return torch.cat(inputs, dim=1)
        case op.Add():
            return x + inputs[1]
        case op.Multiply():
            return x * inputs[1]
        case op.Scale(factor):
            return x * factor
        case _:
            assert_never(operation)


def _activate(activation: op.Activation, x: Tensor, in_place: bool) -> Tensor:
    match activation.function:
        case "relu":
            return F.relu(x, in_place)
        case "relu6":
            return F.relu6(x)
        case "leaky":
            return F.leaky_relu(x, activation.slope, in_place)
        case "logistic":
            return x.sigmoid()
        case "swish":
            return F.silu(x)
        case "mish":
            return F.mish(x)

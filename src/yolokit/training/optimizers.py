"""The optimisers."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer

from yolokit.nn.network import Network
from yolokit.training.settings import TrainSettings
from yolokit.training.start import head_nodes

_MOMENTUM = 0.9
_MUON_GAIN = 0.4  # at 0.2, Muon's steps have the size of AdamW's; it learns more with longer ones
_MUON_MAX_COST = 2**25  # multiplications in one product; for larger kernels a step gets slow
_LARGE_KERNEL_RATE = 0.15  # of the rate: AdamW's steps add up over a wide kernel's inputs
_HEAD_RATE, _NARROW_HEAD = 5.0, 128  # times the rate, and less for heads of more inputs than this
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # Keller Jordan's coefficients
_NEWTON_SCHULZ_STEPS = 5


def build_optimizers(
    network: Network, settings: TrainSettings, dtype: torch.dtype
) -> list[Optimizer]:
    """Optimisers that between them hold every parameter. `dtype` is the device's fastest."""
    with_muon = settings.optimizer == "muon"
    # The heads have the most to learn, and Muon would hold all their rows to one pace.
    heads = [str(node.layer) for node in head_nodes(network.graph) if with_muon]
    by_role: dict[str, list[Tensor]] = defaultdict(list)
    head_groups = []
    for name, layer in network.layers.items():
        for parameter in layer.parameters():
            if name in heads:
                head_groups.append(_head_group(parameter))
            else:
                by_role[_role(parameter, with_muon=with_muon)].append(parameter)
    groups: list[dict[str, Any]] = [
        {"params": by_role["kernel"]},
        {"params": by_role["vector"], "weight_decay": 0.0},
        {"params": by_role["large kernel"], "rate_share": _LARGE_KERNEL_RATE},
        *head_groups,
    ]
    shared: dict[str, Any] = {"lr": settings.rate, "weight_decay": settings.weight_decay}
    if settings.optimizer == "sgd":
        return [SGD(groups, momentum=_MOMENTUM, fused=True, **shared)]
    adam, small_kernels = AdamW(groups, fused=True, **shared), by_role["small kernel"]
    return [adam, Muon(small_kernels, dtype=dtype, **shared)] if small_kernels else [adam]


def set_rate(optimizer: Optimizer, lr: float) -> None:
    """Set the learning rate of the next step."""
    for group in optimizer.param_groups:
        group["lr"] = lr * group.get("rate_share", 1)


def _head_group(parameter: Tensor) -> dict[str, Any]:
    share = _HEAD_RATE * min(1, _NARROW_HEAD / parameter[0].numel())
    return {"params": [parameter], "rate_share": share, "weight_decay": 0.0}


def _role(parameter: Tensor, *, with_muon: bool) -> str:
    if parameter.ndim == 1:
        return "vector"
    if not with_muon or parameter.shape[1] == 1:  # a depthwise kernel is no matrix
        return "kernel"
    cost = min(len(parameter), parameter[0].numel()) * parameter.numel()
    return "small kernel" if cost <= _MUON_MAX_COST else "large kernel"


class Muon(Optimizer):
    """Nesterov momentum, orthogonalised, so that a step moves a kernel in all directions alike.

    torch's own takes only matrices, one at a time, and needs version 2.9.
    """

    def __init__(
        self, kernels: list[Tensor], lr: float, weight_decay: float, dtype: torch.dtype
    ) -> None:
        by_shape = defaultdict(list)  # kernels of one shape are orthogonalised together
        for kernel in kernels:
            by_shape[kernel.shape].append(kernel)
        groups = [{"params": same} for same in by_shape.values()]
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})
        self._dtype = dtype

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kernels = [kernel for kernel in group["params"] if kernel.grad is not None]
            if not kernels:
                continue
            gradients, momenta = (
                [kernel.grad for kernel in kernels],
                list(map(self._momentum, kernels)),
            )
            torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
            directions = torch.stack(torch._foreach_lerp(gradients, momenta, _MOMENTUM))
            matrices = _orthogonalise(directions.flatten(2), self._dtype)
            rate = group["lr"] * _MUON_GAIN * math.sqrt(max(matrices.shape[1:]))
            torch._foreach_mul_(kernels, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(kernels, matrices.reshape(directions.shape).unbind(), alpha=-rate)

    def _momentum(self, kernel: Tensor) -> Tensor:
        if not self.state[kernel]:
            self.state[kernel]["momentum"] = torch.zeros_like(kernel)
        return self.state[kernel]["momentum"]


def _orthogonalise(matrices: Tensor, dtype: torch.dtype) -> Tensor:
    """[n, rows, columns] with every singular value brought near 1."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(dtype)
    a, b, c = _NEWTON_SCHULZ
    for _ in range(_NEWTON_SCHULZ_STEPS):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return (x.mT if tall else x).float()

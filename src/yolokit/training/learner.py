"""The network being trained, with its optimisers and its weight average: one step at a time."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from yolokit.core.model import Model
from yolokit.nn.network import Network
from yolokit.training.batches import Batch
from yolokit.training.hardware import Hardware
from yolokit.training.losses import LOSSES, Figures, Layout
from yolokit.training.optimizers import build_optimizers, set_rate
from yolokit.training.settings import TrainSettings

_AVERAGED_SHARE = 0.05  # the average reaches back over about this share of the steps so far


class _MixedPrecision(nn.Module):
    """uint8 [batch, height, width, channels] to the heads' outputs, computed in `dtype`."""

    def __init__(self, network: Network, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self.dtype = network, dtype

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        mixed = self.dtype != torch.float32
        with torch.autocast(pixels.device.type, self.dtype, mixed, cache_enabled=False):
            return tuple(self.network.heads(pixels.permute(0, 3, 1, 2).to(self.dtype).div_(255)))


class Learner:
    """Trains the layers of `model` from `frozen_layers` on."""

    def __init__(
        self, model: Model, frozen_layers: int, settings: TrainSettings, hardware: Hardware
    ) -> None:
        self.model, self.frozen_layers = model, frozen_layers
        self._settings, self._hardware = settings, hardware
        network = Network(model, frozen_layers)
        self._network = network.to(hardware.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._forward: Any = _MixedPrecision(network, hardware.dtype).train(
            not settings.freeze_statistics
        )
        if hardware.world > 1:
            self._forward = DistributedDataParallel(self._forward, broadcast_buffers=False)
        # A recorded graph is for one input shape, overwrites its gradients at each replay,
        # and leaves no room for DDP's hooks.
        is_plain = hardware.world == settings.accumulate == 1 and not settings.multi_scale
        self._wants_graph = hardware.device.type == "cuda" and is_plain
        self._layout = Layout(model.graph, hardware.device)
        self._optimizers = build_optimizers(network, settings, hardware.dtype)
        self._scaler = torch.GradScaler(
            hardware.device.type, enabled=hardware.dtype == torch.float16
        )
        self._weights: dict[str, Tensor] = network.layers.state_dict()  # shares their memory
        self._average = {
            name: tensor.clone() for name, tensor in self._weights.items() if settings.average
        }

    def step(self, batches: Sequence[Batch], lr: float, number: int) -> Figures:
        """Take step `number` on the batches' mean gradient. Returns the last one's figures."""
        for count, batch in enumerate(batches, 1):
            waits = self._hardware.world > 1 and count < len(batches)
            with self._forward.no_sync() if waits else nullcontext():
                figures = LOSSES[self._settings.recipe](self._outputs(batch), batch, self._layout)
                self._scaler.scale(figures["loss"] / len(batches)).backward()
        for optimizer in self._optimizers:
            set_rate(optimizer, lr)
            self._scaler.step(optimizer)
            optimizer.zero_grad()
        self._scaler.update()
        if self._average:
            share = 1 / (1 + _AVERAGED_SHARE * number)
            torch._foreach_lerp_(list(self._average.values()), list(self._weights.values()), share)
        return {name: value.detach() for name, value in figures.items()}

    def _outputs(self, batch: Batch) -> list[Tensor]:
        pixels = self._layout.send(batch.images)
        if self._wants_graph:
            self._wants_graph = False
            statistics = [buffer.clone() for buffer in self._network.buffers()]
            self._forward = torch.cuda.make_graphed_callables(
                self._forward, (pixels.clone(),), allow_unused_input=True
            )
            for buffer, before in zip(self._network.buffers(), statistics, strict=True):
                buffer.copy_(before)  # recording ran the network
        return list(self._forward(pixels))

    def result(self) -> Model:
        """The model as it stands: averaged, if that is on."""
        learnt = _as_arrays(self._average or self._weights)
        return replace(self.model, weights={**self.model.weights, **learnt})

    def unfrozen(self) -> "Learner":
        """A learner that carries on with every layer."""
        learner = Learner(self.model, 0, self._settings, self._hardware)
        learner.restore(self.state())
        return learner

    def state(self) -> dict[str, np.ndarray]:
        """All that changes as it learns, for `restore`."""
        tensors = {f"weights/{name}": tensor for name, tensor in self._weights.items()}
        tensors |= {f"average/{name}": tensor for name, tensor in self._average.items()}
        for name, parameter in self._network.layers.named_parameters():
            for optimizer in self._optimizers:
                kept = optimizer.state.get(parameter, {})
                tensors |= {f"optimizer/{name}/{key}": value for key, value in kept.items()}
        scaling = self._scaler.state_dict()
        return _as_arrays(tensors) | {
            f"scaler/{key}": np.array([value]) for key, value in scaling.items()
        }

    def restore(self, state: Mapping[str, np.ndarray]) -> None:
        """Continue from a `state`, which may lack the layers that were frozen then."""
        parameters, scaling = dict(self._network.layers.named_parameters()), {}
        holder = {
            p: o for o in self._optimizers for group in o.param_groups for p in group["params"]
        }
        for path, array in state.items():
            match path.split("/"):
                case ["weights", name]:
                    self._weights[name].copy_(torch.tensor(array))
                case ["average", name]:
                    self._average[name].copy_(torch.tensor(array))
                case ["optimizer", name, key]:
                    parameter = parameters[name]
                    # Fused optimisers need their state laid out in memory as the parameter is.
                    value = torch.empty_like(parameter) if array.ndim else parameter.new_empty(())
                    holder[parameter].state[parameter][key] = value.copy_(torch.tensor(array))
                case ["scaler", key]:
                    scaling[key] = array.item()
        if scaling:
            self._scaler.load_state_dict(scaling)


def _as_arrays(tensors: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: np.array(tensor.cpu().numpy(), order="C") for name, tensor in tensors.items()}

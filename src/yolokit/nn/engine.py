"""The engine for GPUs, and for CPUs where only torch is installed."""

from collections.abc import Callable
from threading import Lock

import torch
from torch import Tensor

from yolokit.core.arrays import Pixels
from yolokit.core.model import Model
from yolokit.core.scoring import Survivors, select_survivors
from yolokit.infer.engines.base import Engine, EngineOptions
from yolokit.nn.devices import choose_device, choose_dtype
from yolokit.nn.network import Network

_WARM_UP_RUNS = 3


class TorchEngine(Engine):
    """Runs channels last. On CUDA, one recorded graph replaces the launch of every kernel."""

    def __init__(self, model: Model, options: EngineOptions) -> None:
        super().__init__(model, options)
        device = choose_device(options.device)
        self._dtype = choose_dtype(options.precision, device)
        self.description = f"torch, {device}, {str(self._dtype).removeprefix('torch.')}"
        if options.threads:
            torch.set_num_threads(options.threads)
        self._network = Network(model).to(device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        shape = (model.size.height, model.size.width, model.graph.channels)
        self._staged = torch.zeros(shape, dtype=torch.uint8, pin_memory=device.type == "cuda")
        self._pixels = self._staged.to(device)
        self._run = self._recorded() if device.type == "cuda" else self._compute
        self._buffers_in_use = Lock()

    @torch.no_grad()
    def __call__(self, pixels: Pixels, floor: float) -> Survivors:
        with self._buffers_in_use:
            self._staged.numpy()[:] = pixels
            self._pixels.copy_(self._staged, non_blocking=True)
            # Thresholding on the device sends back a few rows, not megabytes.
            candidates, logits = select_survivors(self._run(), floor)
            return Survivors(candidates.cpu().numpy(), logits.cpu().float().numpy())

    def _compute(self) -> Tensor:
        image = self._pixels[None].permute(0, 3, 1, 2).to(self._dtype) / 255
        return self._network(image)[0]

    @torch.no_grad()
    def _recorded(self) -> Callable[[], Tensor]:
        """Record `_compute` as a CUDA graph, and return what replays it."""
        graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream(self._pixels.device)
        stream.wait_stream(torch.cuda.current_stream(self._pixels.device))
        # Without TF32, float32 means float32. cuDNN picks its kernels during the warm-up.
        with torch.cuda.stream(stream), torch.backends.cudnn.flags(True, True, allow_tf32=False):
            for _ in range(_WARM_UP_RUNS):
                self._compute()
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                logits = self._compute()

        def replay() -> Tensor:
            graph.replay()
            return logits

        return replay

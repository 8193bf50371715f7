"""Which torch device to use, and in which precision."""

import torch

from yolokit.core.errors import UsageError, YolokitError


def choose_device(asked: str) -> torch.device:
    """The named device, if it works here. `auto` is CUDA, then MPS, then the CPU."""
    usable = {
        "cuda": torch.cuda.device_count(),
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    if asked == "auto":
        asked = next(kind for kind, count in usable.items() if count)
    kind, _, index = asked.partition(":")
    if kind not in usable or not (index or "0").isdecimal():
        raise UsageError(f"{asked!r} is not a device", "Use auto, cpu, cuda, cuda:N or mps")
    if int(index or 0) >= usable[kind]:
        raise YolokitError(f"torch {torch.__version__} finds no {asked} here", "Use --device cpu")
    return torch.device(kind, int(index or 0)) if kind == "cuda" else torch.device(kind)


def choose_dtype(asked: str, device: torch.device) -> torch.dtype:
    """The named precision. `auto` is the fastest one that the device computes natively."""
    if asked != "auto":
        return getattr(torch, asked)
    if device.type == "cuda":
        return torch.float16
    # torch has no public test for native bfloat16; its other test also admits slow emulation.
    has_bfloat16 = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)
    native = device.type == "cpu" and has_bfloat16()
    allowed = native and torch.ops.mkldnn._is_mkldnn_bf16_supported()  # by ONEDNN_MAX_CPU_ISA
    return torch.bfloat16 if allowed else torch.float32

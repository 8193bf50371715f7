"""The device, and the other processes that torchrun may have started."""

import ctypes
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import distributed

from yolokit.core.parallel import available_cores
from yolokit.infer.engines.base import EngineOptions
from yolokit.nn.devices import choose_device, choose_dtype

_LONGEST_VALIDATION = timedelta(hours=6)  # the other processes wait while rank 0 validates
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # from glibc's malloc.h
_GLIBC_DEFAULTS = {_M_TRIM_THRESHOLD: 2**17, _M_MMAP_MAX: 2**16}


@dataclass(frozen=True)
class Hardware:
    """Where this process trains. It is `rank` among `world` processes, and rank 0 writes."""

    device: torch.device
    dtype: torch.dtype
    cores: int
    rank: int = 0
    world: int = 1
    messages: Any = None  # a CPU process group, so that agreeing never waits for a GPU

    @property
    def is_writer(self) -> bool:
        return self.rank == 0

    def writers_number(self, number: float) -> float:
        """The number that rank 0 passes. Every process must call this at the same point."""
        if self.world == 1:
            return number
        shared = torch.tensor(number, dtype=torch.float64)
        distributed.broadcast(shared, 0, self.messages)
        return shared.item()

    def writers_bytes(self, data: bytes) -> bytes:
        """Likewise for bytes. Nothing is pickled."""
        size = int(self.writers_number(len(data)))
        if not size:
            return b""
        shared = bytearray(data if self.is_writer else size)
        distributed.broadcast(torch.frombuffer(shared, dtype=torch.uint8), 0, self.messages)
        return bytes(shared)


@contextmanager
def open_hardware(options: EngineOptions) -> Iterator[Hardware]:
    """Choose the device and precision, and join torchrun's other processes if there are any."""
    world, device = int(os.environ.get("WORLD_SIZE", 1)), choose_device(options.device)
    if device.type == "cuda" and world > 1 and ":" not in options.device:
        device = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
    dtype = choose_dtype(options.precision, device)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
        if options.precision == "auto" and torch.cuda.is_bf16_supported(including_emulation=False):
            dtype = torch.bfloat16  # it has float32's range, so the loss needs no scaling
    cores = options.threads or max(
        1, available_cores() // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    )
    if options.threads or world > 1:  # torchrun would leave each process a single thread
        torch.set_num_threads(cores)
    with _keeping_freed_memory():
        if world == 1:
            yield Hardware(device, dtype, cores)
            return
        distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        try:
            messages = distributed.new_group(backend="gloo", timeout=_LONGEST_VALIDATION)
            yield Hardware(device, dtype, cores, distributed.get_rank(), world, messages)
        finally:
            distributed.destroy_process_group()


@contextmanager
def _keeping_freed_memory() -> Iterator[None]:
    """glibc returns large blocks to the system at once, and every step would fault them back in."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)
    try:
        yield
    finally:
        for option, value in _GLIBC_DEFAULTS.items():
            libc.mallopt(option, value)
        libc.malloc_trim(0)

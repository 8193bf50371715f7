"""Compiled models kept between runs. The cache only ever saves time: its faults are misses."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

import numpy as np
import xxhash

from yolokit.core.cache import cache_folder
from yolokit.core.errors import YolokitError
from yolokit.core.files import atomic_path
from yolokit.core.model import Model
from yolokit.formats.weights import StoredWeights

MAX_CACHE_BYTES = 2 * 2**30
_CHECKSUM_BYTES = 8  # at the end of an entry
# A change in these changes the result.
_SOURCES = (
    "formats/onnx_builder.py",
    "formats/onnx_emitter.py",
    "formats/onnx_int8.py",
    "formats/onnx_tables.py",
    "core/model.py",
    "core/winograd.py",
    "infer/engines/openvino.py",
)
_in_use = ContextVar("compile_cache_in_use", default=True)


@contextlib.contextmanager
def without_cache() -> Iterator[None]:
    """Engines that this thread makes in the block neither read the cache nor add to it."""
    token = _in_use.set(False)
    try:
        yield
    finally:
        _in_use.reset(token)


def model_digest(model: Model) -> str:
    """A hash of the network, its weights and its size: by content, so never out of date."""
    digest = xxhash.xxh3_128(repr((model.graph, model.size, model.int8)).encode())
    if isinstance(model.weights, StoredWeights):
        digest.update(model.weights.digest.encode())
    else:
        for name in sorted(model.weights):
            digest.update(np.ascontiguousarray(model.weights[name]).data)
    return digest.hexdigest()


def cache_key(model: Model, *compiler_settings: object) -> str | None:
    """The name under which a model, compiled in this way, is kept; None under `without_cache`."""
    if not _in_use.get():
        return None
    digest = xxhash.xxh3_128(repr((model_digest(model), compiler_settings)).encode())
    for source in _SOURCES:
        digest.update((Path(__file__).parents[2] / source).read_bytes())
    return digest.hexdigest()


def read_cached(key: str) -> np.ndarray | None:
    """The bytes stored under `key`, if they are still exactly as they were stored."""
    path = cache_folder("compiled") / key
    with contextlib.suppress(OSError, ValueError):  # an empty file cannot be mapped
        # Mapped, not copied: entries are only ever replaced whole.
        content, checksum = np.split(np.memmap(path, np.uint8, "c"), [-_CHECKSUM_BYTES])
        if checksum.tobytes() == xxhash.xxh3_64_digest(content.data):
            with contextlib.suppress(OSError):
                os.utime(path)  # the least recently used go first
            return content
    return None


def write_cached(key: str, write: Callable[[BinaryIO], object]) -> None:
    """Store what `write` puts in a file, and drop the oldest entries past the cache's limit."""
    folder = cache_folder("compiled")
    with contextlib.suppress(OSError, YolokitError):
        with atomic_path(folder / key) as path:
            with path.open("wb") as file:
                write(file)
            with path.open("rb+") as file:
                file.write(hashlib.file_digest(file, xxhash.xxh3_64).digest())
        entries = [(path.stat(), path) for path in folder.iterdir()]
        total = 0
        for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
            total += status.st_size
            if total > MAX_CACHE_BYTES:
                path.unlink()

"""Darknet's .weights files: a short header, then bare float32 values in cfg order."""

import hashlib
import math
import struct
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from io import BufferedReader
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from yolokit.core.arrays import Floats
from yolokit.core.errors import YolokitError
from yolokit.core.files import atomic_path, reading
from yolokit.core.graph import Graph
from yolokit.core.model import Model, Weights
from yolokit.core.operations import Conv

_VERSION = struct.Struct("<3i")
_NEW_HEADER = struct.pack("<3iQ", 0, 2, 5, 0)
_READ_LATER_ABOVE = 64 * 2**20  # bytes; smaller files are read in no time
_FLOAT = np.dtype("<f4")
_IMPOSTORS = {b"<": "a web page", b"version https://git-lfs": "a Git LFS pointer"}


def read_weights(path: Path, graph: Graph, *, partial: bool = False) -> tuple[Weights, bytes]:
    """Return the weights and the file's header. Its length must fit the graph exactly.

    With `partial`, the file may stop after any convolution, as `.conv.N` files do.
    """
    ends = list(accumulate(_stored_bytes(conv) for _, conv in graph.convolutions())) or [0]
    with reading(path), path.open("rb") as file:
        size, start = path.stat().st_size, file.read(64)
        headers = _header_lengths(start)
        fitting = [length for length in headers if size - length in ends[0 if partial else -1 :]]
        if not fitting:
            raise _wrong_size(path, size, start, graph)
    layers = ends.index(size - fitting[0]) + 1
    weights = StoredWeights(path, fitting[0], list(graph.convolutions())[:layers])
    return weights if size > _READ_LATER_ABOVE else dict(weights), start[: fitting[0]]


class StoredWeights(Mapping[str, Floats]):
    """A file's weights, held in memory only once one is asked for.

    A start from the compile cache needs only their `digest`.
    """

    def __init__(self, path: Path, header_length: int, convs: list[tuple[int, Conv]]) -> None:
        self._path, self._header_length, self._convs = path.absolute(), header_length, convs
        self._names = dict.fromkeys(
            f"{layer}.{name}" for layer, conv in convs for name in conv.weight_shapes
        )
        with self._open() as file:
            self.digest = hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()

    def __getitem__(self, name: str) -> Floats:
        return self._arrays[name]

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._arrays,)  # the machine that unpickles may not have the file

    @contextmanager
    def _open(self) -> Iterator[BufferedReader]:
        with reading(self._path), self._path.open("rb") as file:
            file.seek(self._header_length)
            yield file

    @cached_property
    def _arrays(self) -> dict[str, Floats]:
        with self._open() as file:
            values = np.fromfile(file, _FLOAT)
        if xxhash.xxh3_128_hexdigest(values.data) != self.digest:
            raise YolokitError("has changed since it was opened", "Load it again", file=self._path)
        arrays, offset = {}, 0
        for layer, conv in self._convs:
            for name, shape in conv.weight_shapes.items():
                flat = values[offset : offset + math.prod(shape)]
                if name == "kernel" and conv.stored_transposed:
                    flat = np.ascontiguousarray(flat.reshape(-1, conv.filters).T)
                arrays[f"{layer}.{name}"] = flat.reshape(shape)
                offset += flat.size
        return arrays


def write_weights(path: Path, model: Model) -> None:
    """Write the file that `read_weights` reads, with the header that the model came with."""
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.write(model.darknet_header or _NEW_HEADER)
        for layer, conv in model.graph.convolutions():
            for name in conv.weight_shapes:
                values = model.weights[f"{layer}.{name}"]
                if name == "kernel" and conv.stored_transposed:
                    values = values.reshape(conv.filters, -1).T
                file.write(np.ascontiguousarray(values, _FLOAT).data)


def _stored_bytes(conv: Conv) -> int:
    return _FLOAT.itemsize * sum(map(math.prod, conv.weight_shapes.values()))


def _header_lengths(start: bytes) -> tuple[int, ...]:
    """The lengths that a header with this start can have, likeliest first."""
    major, minor, revision = _VERSION.unpack_from(start.ljust(_VERSION.size, b"\xff"))
    if major == minor == revision == 0:
        return 16, 20  # PyTorch-YOLOv3 writes version 0.0.0 with a 64-bit image count
    return (16,) if 0 <= major * 10 + minor < 2 else (20,)


def _wrong_size(path: Path, size: int, start: bytes, graph: Graph) -> YolokitError:
    expected = _header_lengths(start)[0] + _FLOAT.itemsize * graph.stored_values()
    cause = f"has {size:,} bytes where the cfg needs {expected:,}"
    for prefix, impostor in _IMPOSTORS.items():
        if start.lstrip().startswith(prefix):
            return YolokitError(f"{cause}: it is {impostor}", "Download the real file", file=path)
    for length in _header_lengths(start):
        if classes := _classes_that_fit(size - length, graph):
            cause += f"; it would fit {classes} classes, and the cfg has {graph.classes}"
            remedy = "Use the cfg that it was trained with, or correct classes and filters"
            return YolokitError(cause, remedy, file=path)
    remedy = "Use the cfg that it was trained with, or download the file again"
    return YolokitError(cause, remedy, file=path)


def _classes_that_fit(stored_bytes: int, graph: Graph) -> int | None:
    """Only the convolutions that feed the heads grow with the class count, and linearly."""
    bytes_a_class = 0
    for head, value in zip(graph.heads, graph.outputs, strict=True):
        if value and isinstance(conv := graph.nodes[value - 1].operation, Conv):
            bytes_a_class += len(head.mask) * _stored_bytes(conv) // conv.filters
    if not bytes_a_class:
        return None
    more, rest = divmod(stored_bytes - _FLOAT.itemsize * graph.stored_values(), bytes_a_class)
    return graph.classes + more if not rest and graph.classes + more > 0 else None

"""Array types, and the switch that lets one function body serve numpy and torch."""

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Pixels: TypeAlias = NDArray[np.uint8]
Array: TypeAlias = Any
"""A numpy array or a torch tensor. Results are of the same library as the arguments."""


def namespace(array: Array) -> Any:
    """Return the module, numpy or torch, that `array` belongs to."""
    return np if isinstance(array, np.ndarray | np.generic) else sys.modules["torch"]


def sigmoid(logits: Array) -> Array:
    """The logistic function, without overflow."""
    if namespace(logits) is np:
        return 1 / (1 + np.exp(np.minimum(-logits, 80)))
    return logits.sigmoid()


def expand_ranges(starts: Integers, ends: Integers) -> tuple[Integers, Integers]:
    """All pairs (i, j) with starts[i] <= j < ends[i]."""
    counts = np.maximum(ends - starts, 0)
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (starts + counts - counts.cumsum())[owners]

"""Class names: a text file with one name a line."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from yolokit.core.errors import YolokitError
from yolokit.core.model import Model
from yolokit.core.text import read_text

MAX_NAMES_BYTES = 8 * 2**20


def read_names(path: Path) -> tuple[str, ...]:
    """The names in a file, less blank lines and the spaces around each."""
    lines = (line.strip() for line in read_text(path, MAX_NAMES_BYTES).splitlines())
    return tuple(line for line in lines if line)


def with_names(model: Model, names: Path | Sequence[str]) -> Model:
    """The model with the names in a file or a list, which must be one a class."""
    file = names if isinstance(names, Path) else None
    labels = read_names(names) if isinstance(names, Path) else tuple(names)
    if len(labels) != model.graph.classes:
        cause = f"{len(labels)} names are given for a model of {model.graph.classes} classes"
        raise YolokitError(cause, "Pass --names with one name a line for each class", file=file)
    return replace(model, names=labels)

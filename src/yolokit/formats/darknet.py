"""A Darknet model on disk: a .weights file, with its .cfg and .names beside it."""

import re
from dataclasses import replace
from pathlib import Path

from yolokit.core.errors import YolokitError
from yolokit.core.model import Model
from yolokit.formats.cfg import read_cfg
from yolokit.formats.translate import translate_cfg
from yolokit.formats.weights import read_weights

_PARTIAL = re.compile(r"\.conv\.\d+$")
_BACKUP_SUFFIX = re.compile(r"_(best|last|final|\d+)$")  # added by Darknet as it trains


def is_partial(path: Path) -> bool:
    """Whether a file is named as holding a network's first layers only."""
    return bool(_PARTIAL.search(path.name))


def find_companion(path: Path, suffix: str) -> Path | None:
    """The file with `suffix` that has the same name, or else is the folder's only such file."""
    stem = _PARTIAL.sub("", path.name) if is_partial(path) else path.stem
    beside = [file for file in path.parent.iterdir() if file.suffix.lower() == suffix]
    beside = [file for file in beside if not file.name.startswith(".")]
    for name in (stem, _BACKUP_SUFFIX.sub("", stem)):
        for file in beside:
            if file.stem == name:
                return file
    return beside[0] if len(beside) == 1 else None


def read_bare_cfg(path: Path) -> Model:
    """The model that a cfg file describes, without weights."""
    return translate_cfg(read_cfg(path), path)


def read_darknet(weights: Path, cfg: Path | None = None) -> Model:
    """A .weights file with its cfg. A `.conv.N` file gives the first layers' weights only."""
    cfg = cfg or find_companion(weights, ".cfg")
    if cfg is None:
        cause = f"has no {weights.stem}.cfg beside it, nor a single other cfg"
        raise YolokitError(cause, "Name its cfg with --cfg", file=weights)
    return with_weights(read_bare_cfg(cfg), weights)


def with_weights(model: Model, path: Path) -> Model:
    """The model with the weights in a .weights or `.conv.N` file."""
    weights, header = read_weights(path, model.graph, partial=is_partial(path))
    return replace(model, weights=weights, darknet_header=header)

"""yolokit's own model file: safetensors, with the cfg, names and preprocessing inside."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from yolokit.core.errors import YolokitError
from yolokit.core.files import atomic_path, reading
from yolokit.core.model import DarknetOrigin, Model
from yolokit.formats.metadata import describe, restore

_ORIGIN_KEYS = ("darknet_cfg", "darknet_names")
_LENGTH_BYTES = 8  # a safetensors file starts with the length of its JSON header


def write_checkpoint(path: Path, model: Model) -> None:
    """Write the whole file, safe on disk, or leave the old one. Equal models give equal bytes."""
    arrays = {
        name: np.ascontiguousarray(array, np.float32) for name, array in model.weights.items()
    }
    metadata = describe(model)
    if origin := model.intact_origin:
        # Latin-1 holds any bytes as text, whatever encoding the files were saved in.
        texts = origin.cfg.decode("latin-1"), origin.names.decode("latin-1")
        metadata.update(zip(_ORIGIN_KEYS, texts, strict=True))
    content = memoryview(save(arrays, metadata))
    end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    # The library lists metadata in an order that changes from run to run.
    header = json.dumps(json.loads(bytes(content[_LENGTH_BYTES:end])), sort_keys=True).encode()
    header += b" " * (-len(header) % _LENGTH_BYTES)
    with atomic_path(path, durable=True) as temporary, temporary.open("wb") as file:
        file.writelines([len(header).to_bytes(_LENGTH_BYTES, "little"), header, content[end:]])


def read_checkpoint(path: Path) -> Model:
    """The model in a checkpoint. It may lack some layers' weights, as a backbone does."""
    try:
        with reading(path), safe_open(path, "numpy") as file:
            model = restore(metadata := file.metadata() or {}, path)
            stored = {name: file.get_slice(name) for name in file.keys()}  # noqa: SIM118
            shapes = model.graph.weight_shapes()
            for name, view in stored.items():
                if (view.get_dtype(), tuple(view.get_shape())) != ("F32", shapes.get(name)):
                    cause = f"has a tensor {name[:40]!r} that does not fit the cfg inside it"
                    raise YolokitError(cause, "Export or copy it again", file=path)
            weights = {name: file.get_tensor(name) for name in shapes if name in stored}
    except SafetensorError as error:
        cause = f"is cut short, or is not a safetensors file ({error})"
        raise YolokitError(cause, "Download or copy it again", file=path) from error
    texts = [metadata.get(key, "").encode("latin-1", "replace") for key in _ORIGIN_KEYS]
    origin = DarknetOrigin(weights, *texts) if _ORIGIN_KEYS[0] in metadata else None
    return replace(model, weights=weights, origin=origin)

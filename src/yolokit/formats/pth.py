"""A .pth checkpoint of either source project, with the anchors and names that lie near it.

Each becomes a cfg that computes what its home tool computes, so nothing later knows of either.
"""

import logging
from contextlib import suppress
from pathlib import Path

from yolokit.core.errors import YolokitError
from yolokit.core.model import Model
from yolokit.core.text import read_text
from yolokit.formats.anchors import with_anchors
from yolokit.formats.names import MAX_NAMES_BYTES, read_names, with_names
from yolokit.formats.pth_bubbliiiing import from_bubbliiiing
from yolokit.formats.pth_pytorchyolo import from_pytorchyolo
from yolokit.formats.state_dict import read_state_dict

log = logging.getLogger(__name__)


def read_pth(path: Path, cfg: Path | None, names: Path | None, *, find_anchors: bool) -> Model:
    """The model in a checkpoint of either project. A backbone leaves the later weights missing."""
    state = read_state_dict(path)
    if any(key.startswith("module_list.") for key in state):
        model = from_pytorchyolo(state, path, cfg)
    elif {"conv1.weight", "backbone.conv1.weight"} & state.keys():
        model = from_bubbliiiing(state, path, cfg)
        model = _with_nearby_anchors(model, path) if find_anchors else model
    else:
        cause = "is a checkpoint of neither bubbliiiing/yolo3-pytorch nor PyTorch-YOLOv3"
        raise YolokitError(cause, "Convert it to Darknet's .weights with its own tool", file=path)
    names = names or _nearby_names(path, model.graph.classes)
    return model if names is None else _with_class_file(model, names)


def _nearby(path: Path, pattern: str) -> list[Path]:
    """Files beside a checkpoint or, from bubbliiiing's `logs`, in its `model_data`."""
    folder = path.absolute().parent
    found = sorted(folder.glob(pattern)) or sorted(folder.parent.glob(f"model_data/{pattern}"))
    return [file for file in found if not file.name.startswith(".")]


def _with_nearby_anchors(model: Model, path: Path) -> Model:
    for file in _nearby(path, "yolo_anchors.txt"):
        log.info("Using the anchors in %s.", file)
        return with_anchors(model, file)
    log.info("%s holds no anchors. If it was trained with its own, give --anchor-file.", path.name)
    return model


def _nearby_names(path: Path, classes: int) -> Path | None:
    """The checkpoint's own .names file, or the only class list nearby that has the right length."""
    if (own := path.with_suffix(".names")).is_file():
        return own
    fitting = []
    for file in [*_nearby(path, "*.names"), *_nearby(path, "*classes*.txt")]:
        with suppress(YolokitError):
            fitting += [file] if len(read_names(file)) == classes else []
    if len(fitting) != 1:
        return None
    log.info("Using the class names in %s.", fitting[0])
    return fitting[0]


def _with_class_file(model: Model, path: Path) -> Model:
    """bubbliiiing counts a blank line as a class, so a model may have been trained with one."""
    lines = [line.strip() for line in read_text(path, MAX_NAMES_BYTES).splitlines()]
    if len(lines) != model.graph.classes:
        return with_names(model, path)
    return with_names(model, [line or str(number) for number, line in enumerate(lines)])

"""All of a model but its weights, as the text pairs that safetensors, ONNX and OpenVINO carry."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import msgspec

from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError
from yolokit.core.graph import MAX_SIDE
from yolokit.core.letterbox import Interpolation, Resize
from yolokit.core.model import Int8Plan, Model, Preprocessing, Step
from yolokit.formats.translate import translate_cfg

FORMAT_VERSION = 1

_Byte = Annotated[int, msgspec.Meta(ge=0, le=255)]
_Side = Annotated[int, msgspec.Meta(ge=1, le=MAX_SIDE)]
_Scale = Annotated[float, msgspec.Meta(ge=1e-30, le=1e30)]  # well inside float32


class _StoredPreprocessing(msgspec.Struct):
    width: _Side
    height: _Side
    resize: Resize
    fill: _Byte
    interpolation: Interpolation


class _StoredPlan(msgspec.Struct):
    layers: tuple[int, ...]
    steps: dict[int, tuple[_Scale, _Byte]]


def describe(model: Model) -> dict[str, str]:
    """The metadata from which `restore` builds the same model, less its weights."""
    preprocessing = model.preprocessing
    steps = {
        **preprocessing.size._asdict(),
        "resize": preprocessing.resize,
        "fill": preprocessing.fill,
        "interpolation": preprocessing.interpolation,
        "colour": "grey" if model.graph.channels == 1 else "rgb",
        "divide_by": 255,
    }
    metadata = {
        "producer": "yolokit",
        "format_version": str(FORMAT_VERSION),
        "cfg": model.cfg,
        "names": json.dumps(model.names),
        "preprocessing": json.dumps(steps),
        "darknet_header": model.darknet_header.hex(),
    }
    if plan := model.int8:
        metadata["int8"] = json.dumps({"layers": plan.layers, "steps": dict(plan.steps)})
    return metadata


def restore(metadata: Mapping[str, str], path: Path) -> Model:
    """The model, without weights, that the metadata of the file at `path` describes."""
    if metadata.get("producer") != "yolokit":
        remedy = "Give the model's .weights or .pth file, or a file from `yolokit export`"
        raise YolokitError("was not written by yolokit, so it has no cfg inside", remedy, file=path)
    try:
        if (version := int(metadata["format_version"])) > FORMAT_VERSION:
            cause = f"has format version {version}, and this yolokit reads up to {FORMAT_VERSION}"
            raise YolokitError(cause, "Install a newer yolokit", file=path)
        return _restore(metadata, path)
    except (KeyError, TypeError, ValueError, RecursionError, msgspec.ValidationError) as error:
        cause = f"has damaged metadata ({type(error).__name__}: {str(error)[:80]})"
        raise YolokitError(cause, "Export or copy it again", file=path) from error


def _restore(metadata: Mapping[str, str], path: Path) -> Model:
    model = translate_cfg(metadata["cfg"], path)
    names = _parse(metadata["names"], tuple[str, ...])
    if len(names) != model.graph.classes:
        raise ValueError(f"{len(names)} names for {model.graph.classes} classes")
    header = bytes.fromhex(metadata["darknet_header"])
    if len(header) not in (0, 16, 20):
        raise ValueError(f"a Darknet header of {len(header)} bytes")
    steps = _parse(metadata["preprocessing"], _StoredPreprocessing)
    size = Size(steps.width, steps.height)
    return replace(
        model,
        names=names,
        preprocessing=Preprocessing(size, steps.resize, steps.fill, steps.interpolation),
        darknet_header=header,
        int8=_int8_plan(_parse(metadata["int8"], _StoredPlan)) if "int8" in metadata else None,
    )


def _parse(text: str, schema: Any) -> Any:
    # json's reader, since msgspec's refuses the lone surrogates that json's writer allows.
    return msgspec.convert(json.loads(text), schema, str_keys=True)


def _int8_plan(plan: _StoredPlan) -> Int8Plan:
    return Int8Plan(plan.layers, {value: Step(*step) for value, step in plan.steps.items()})

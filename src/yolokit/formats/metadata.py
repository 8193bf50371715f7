"""All of a model but its weights, as the text pairs that safetensors, ONNX and OpenVINO carry."""

import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError
from yolokit.core.letterbox import Interpolation, Resize
from yolokit.core.model import Int8Plan, Model, Preprocessing, Step
from yolokit.formats.translate import translate_cfg

FORMAT_VERSION = 1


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
            raise YolokitError(cause, "Run: pip install --upgrade yolokit", file=path)
        return _restore(metadata, path)
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        cause = f"has damaged metadata ({type(error).__name__}: {str(error)[:80]})"
        raise YolokitError(cause, "Export or copy it again", file=path) from error


def _restore(metadata: Mapping[str, str], path: Path) -> Model:
    model = translate_cfg(metadata["cfg"], path)
    names = tuple(map(str, json.loads(metadata["names"])))
    if len(names) != model.graph.classes:
        raise ValueError(f"{len(names)} names for {model.graph.classes} classes")
    return replace(
        model,
        names=names,
        preprocessing=_preprocessing(json.loads(metadata["preprocessing"])),
        darknet_header=bytes.fromhex(metadata["darknet_header"]),
        int8=_int8_plan(json.loads(metadata["int8"])) if "int8" in metadata else None,
    )


def _int8_plan(plan: Mapping[str, Any]) -> Int8Plan:
    steps = {int(value): Step(float(a), int(b)) for value, (a, b) in dict(plan["steps"]).items()}
    if not all(step.scale > 0 and 0 <= step.zero_point <= 255 for step in steps.values()):
        raise ValueError("an INT8 step is out of range")
    return Int8Plan(tuple(map(int, plan["layers"])), steps)


def _preprocessing(steps: Mapping[str, Any]) -> Preprocessing:
    allowed = {
        "resize": get_args(Resize),
        "fill": range(256),
        "interpolation": get_args(Interpolation),
    }
    for key, values in allowed.items():
        if steps[key] not in values:
            raise ValueError(f"{key} is {steps[key]!r}")
    size = Size(int(steps["width"]), int(steps["height"]))
    return Preprocessing(size, **{key: steps[key] for key in allowed})

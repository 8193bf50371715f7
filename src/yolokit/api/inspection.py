"""`yolokit.info` and `yolokit.bench`: what a model is made of, and where its time goes."""

import math
import time
from typing import Any

import numpy as np

from yolokit.api.loading import as_detector
from yolokit.api.models import open_model
from yolokit.api.options import LoadOptions
from yolokit.core.errors import require
from yolokit.core.files import Place
from yolokit.core.model import Model
from yolokit.core.scoring import objectness_floor
from yolokit.formats.cfg import parse_cfg
from yolokit.infer.detector import Detector
from yolokit.infer.preparation import fit_to_input, open_picture
from yolokit.media.images import ImageLike, encode_image

_STAGES = ("read", "resize", "network", "decode", "nms")
_WARM_UP_RUNS = 2


def info(model: Place, **options: Any) -> dict[str, Any]:
    """A model's layers, parameters, FLOPs and heads. A cfg alone will do; options as for `load`."""
    opened = open_model(model, LoadOptions(**options), values=False)
    layers, heads = _layers(opened), _heads(opened)
    return {
        "width": opened.size.width,
        "height": opened.size.height,
        "channels": opened.graph.channels,
        "resize": opened.preprocessing.resize,
        "classes": opened.graph.classes,
        "names": list(opened.names),
        "parameters": sum(layer["parameters"] for layer in layers),
        "flops": sum(layer["flops"] for layer in layers),
        "candidates": sum(head["candidates"] for head in heads),
        "nms_beta": opened.graph.nms_beta,
        "heads": heads,
        "layers": layers,
    }


def _layers(model: Model) -> list[dict[str, Any]]:
    """A row for each cfg layer. One that only passes a value on has no `output`."""
    graph = model.graph
    rows: list[dict[str, Any]] = [
        {"layer": number, "kind": section.kind, "output": None, "parameters": 0, "flops": 0}
        for number, section in enumerate(parse_cfg(model.cfg)[1:])
    ]
    sizes, flops = graph.sizes(model.size)[1:], graph.flops(model.size)
    for node, size, work in zip(graph.nodes, sizes, flops, strict=True):
        rows[node.layer]["output"] = [node.channels, size.height, size.width]
        rows[node.layer]["flops"] += work
    for layer, conv in graph.convolutions():
        shapes = conv.weight_shapes
        learnt = shapes.keys() - {"mean", "variance"}
        rows[layer]["parameters"] = sum(math.prod(shapes[name]) for name in learnt)
    return rows


def _heads(model: Model) -> list[dict[str, Any]]:
    graph, slots = model.graph, model.graph.slots(model.size)
    return [
        {
            "kind": head.kind,
            "grid": list(grid),
            "stride": round(model.size.width / grid.width, 2),
            "anchors": slots.anchor_wh[slots.head == number].astype(float).round(2).tolist(),
            "candidates": math.prod(grid) * len(head.mask),
        }
        for number, (head, grid) in enumerate(
            zip(graph.heads, graph.grids(model.size), strict=True)
        )
    ]


def bench(
    model: Place | Detector,
    image: ImageLike | None = None,
    seconds: float = 3.0,
    **options: Any,
) -> dict[str, Any]:
    """Median milliseconds in each stage of one image's detection, run for about `seconds`.

    The default image is a generated 640x480 JPEG. Options are as for `load`.
    """
    require(0 <= seconds <= 3600, f"seconds is {seconds}", "Give 0 to 3600")
    detector = as_detector(model, options)
    if image is None:
        noise = np.random.default_rng(0).integers(0, 256, (60, 80, 3), np.uint8)
        image = encode_image(noise.repeat(8, axis=0).repeat(8, axis=1))
    for _ in range(_WARM_UP_RUNS):
        _stage_seconds(detector, image)
    runs: list[list[float]] = []
    deadline = time.perf_counter() + seconds
    while len(runs) < 3 or time.perf_counter() < deadline:
        runs.append(_stage_seconds(detector, image))
    medians = dict(zip(_STAGES, (1000 * np.median(runs, axis=0)).tolist(), strict=True))
    return {
        "engine": detector.engine.description,
        "size": str(detector.model.size),
        "runs": len(runs),
        "milliseconds": {**medians, "total": sum(medians.values())},
    }


def _stage_seconds(detector: Detector, image: ImageLike) -> list[float]:
    marks = [time.perf_counter()]

    def marked(result: Any) -> Any:
        marks.append(time.perf_counter())
        return result

    picture = marked(open_picture(image, detector.model.preprocessing))
    pixels, placement = marked(fit_to_input(picture.pixels, detector.model))
    survivors = marked(detector.engine(pixels, objectness_floor(detector.settings.conf)))
    proposals = marked(detector.propose(survivors))
    marked(detector.select(proposals, placement, picture))
    return np.diff(marks).tolist()

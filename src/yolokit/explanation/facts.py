"""The numbers that the page's script shows, as JSON values."""

from typing import Any

import numpy as np

from yolokit.core.arrays import Floats, sigmoid
from yolokit.core.heads import FIRST_CLASS
from yolokit.explanation.funnel import Funnel
from yolokit.explanation.trace import Trace
from yolokit.media.drawing import color_of

_IOU_STEPS = 20


def page_facts(funnel: Funnel) -> dict[str, Any]:
    """All but the labelled objects."""
    trace = funnel.trace
    detector, settings = trace.detector, trace.detector.settings
    steps = sorted({settings.iou, *(step / _IOU_STEPS for step in range(_IOU_STEPS + 1))})
    fates = [funnel.fates(iou) for iou in steps]
    return {
        "names": detector.names,
        "colors": [color_of(class_id) for class_id in range(len(detector.names))],
        "inputSize": detector.model.size,
        "imageSize": trace.picture.size,
        "imageInInput": rounded(trace.to_input(np.array([0, 0, *trace.picture.size]))),
        "heads": [_head(trace, number) for number in range(len(trace.grids))],
        "objectness": rounded(trace.objectness, 3),
        "candidates": trace.input_cxcywh.round().astype(int).ravel().tolist(),
        "boxes": _boxes(funnel),
        "conf": settings.conf,
        "lowestConf": funnel.lowest_conf,
        "iou": settings.iou,
        "nmsBeta": detector.model.graph.nms_beta,
        "iouSteps": steps,
        "fates": [fate.tolist() for fate, _ in fates],
        "overlaps": [rounded(overlaps, 3) for _, overlaps in fates],
    }


def rounded(values: Floats, decimals: int = 4) -> Any:
    """Nested lists of numbers that are short in JSON."""
    return values.astype(float).round(decimals).tolist()


def _head(trace: Trace, number: int) -> dict[str, Any]:
    head, first = trace.detector.model.graph.heads[number], int(trace.head_starts[number])
    first_cell = trace.detector.priors[np.arange(first, first + len(head.mask))]
    return {
        "first": first,
        "grid": trace.grids[number],
        "stride": rounded(first_cell.stride_xy[0]),
        "mask": list(head.mask),
        "anchors": rounded(first_cell.anchor_wh, 2),
        "scaleXY": head.scale_xy,
        "newCoords": head.new_coords,
        "softmax": head.softmax,
    }


def _boxes(funnel: Funnel) -> list[dict[str, Any]]:
    trace = funnel.trace
    input_xyxy, scores, class_ids, candidates = funnel.proposals
    logits = trace.logits[candidates, :FIRST_CLASS]
    columns = {
        "candidate": candidates.tolist(),
        "classId": class_ids.tolist(),
        "score": scores.tolist(),  # unrounded, since the script holds it against the threshold
        "logits": rounded(logits),
        "sigmoids": rounded(sigmoid(logits)),
        "classLogit": rounded(trace.logits[candidates, FIRST_CLASS + class_ids]),
        "classProbability": rounded(trace.class_probabilities[candidates, class_ids]),
        "centred": rounded(trace.input_cxcywh[candidates], 2),
        "inInput": rounded(input_xyxy, 2),
        "unclipped": rounded(trace.image_xyxy[candidates], 2),
        "inImage": rounded(trace.boxes[candidates], 2),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

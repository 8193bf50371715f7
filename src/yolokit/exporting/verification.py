"""Running a written file against its source, candidate by candidate."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from yolokit.core.arrays import Floats, Pixels, sigmoid
from yolokit.core.boxes import cxcywh_to_xyxy, sides
from yolokit.core.errors import YolokitError
from yolokit.core.heads import OBJECTNESS, class_probabilities, decode_boxes, flatten_heads
from yolokit.core.model import Model
from yolokit.core.nms import nms
from yolokit.exporting.graph_files import file_runner, onnx_runner
from yolokit.exporting.onnx_graph import build_onnx
from yolokit.exporting.settings import GraphForm

_COMPARED = 50  # candidates an image, best first: the boxes of the rest are never seen
_SMALL_BOX = 16  # pixels; a box's error is measured against its side plus this


class Candidates(NamedTuple):
    """Everything that a model makes of some images, before any threshold."""

    input_xyxy: Floats  # [images, candidates, 4]
    scores: Floats  # [images, candidates, classes]


class Difference(NamedTuple):
    """How far two models' candidates lie apart."""

    score: float  # the largest
    pixels: float  # the largest, of a likely candidate's corner, in the network's input
    worst: float  # the largest error of a score or a box, relative to its size
    typical: float  # the mean of those errors over the likely candidates


def probe_images(model: Model, count: int = 2) -> list[Pixels]:
    """Generated inputs with detail at every scale."""
    rng, shape = np.random.default_rng(0), (*model.size[::-1], model.graph.channels)

    def noise(side: int) -> Floats:
        return np.reshape(cv2.resize(rng.random((side, side, shape[2])), model.size), shape)

    layers = (noise(4) + noise(16) + noise(64) / 2 for _ in range(count))
    return [np.asarray((mix * 180 - 97).clip(0, 255), np.uint8) for mix in layers]


def as_batch(images: Sequence[Pixels]) -> Floats:
    """[height, width, channels] inputs as [images, channels, height, width], 0 to 1."""
    return np.ascontiguousarray(np.stack(images).transpose(0, 3, 1, 2)) / np.float32(255)


def run_model(model: Model, images: Sequence[Pixels], threads: int) -> Candidates:
    """A model's candidates, with the decoding that `yolokit detect` uses."""
    run = onnx_runner(build_onnx(model, GraphForm(outputs="raw")).SerializeToString(), threads)
    return _joined([_decoded(model, run(as_batch([image]))) for image in images])


def run_file(
    path: Path, model: Model, form: GraphForm, images: Sequence[Pixels], threads: int
) -> Candidates:
    """The candidates of an ONNX or OpenVINO file. NMS inside it is checked on the way."""
    run = file_runner(path, threads, ("boxes", "scores") if form.outputs == "nms" else ())
    batch, parts = len(images) if form.dynamic_batch else form.batch, []
    for start in range(0, len(images), batch):
        outputs = run(as_batch([images[(start + n) % len(images)] for n in range(batch)]))
        raw = form.outputs == "raw"
        parts.append(
            _decoded(model, outputs) if raw else Candidates(outputs["boxes"], outputs["scores"])
        )
        if form.outputs == "nms":
            _check_nms(outputs["detections"], parts[-1], model, form)
    return Candidates(*(column[: len(images)] for column in _joined(parts)))


def at_other_size(model: Model) -> Model:
    """The model at a wider input that it can take, or else as it is."""
    for more in (32, 64, 128):
        size = model.size._replace(width=model.size.width + more)
        try:
            model.graph.sizes(size)
        except YolokitError:
            continue
        return replace(model, preprocessing=replace(model.preprocessing, size=size))
    return model


def compare(source: Candidates, other: Candidates) -> Difference:
    """Errors are relative, so that they show even where an image has no object. NaN carries."""
    best, score_gaps = source.scores.max(axis=2), np.abs(source.scores - other.scores).max(axis=2)
    likely = np.arange(len(best))[:, None], np.argsort(-best, axis=1)[:, :_COMPARED]
    corner_gaps = np.abs(source.input_xyxy - other.input_xyxy)[likely]
    box_errors = corner_gaps / np.tile(sides(source.input_xyxy[likely]) + _SMALL_BOX, 2)
    score_errors = score_gaps / max(best.max(), 1e-3)
    errors = np.maximum(box_errors.max(axis=2), score_errors[likely])
    worst = np.maximum(errors.max(), score_errors.max())
    typical = np.average(errors, weights=best[likely] + 1e-9)
    return Difference(*map(float, (score_gaps.max(), corner_gaps.max(), worst, typical)))


def _decoded(model: Model, heads: dict[str, Floats]) -> Candidates:
    graph = model.graph
    logits = flatten_heads([heads[f"head_{n}"] for n in range(len(graph.heads))], graph.classes)
    objectness = sigmoid(logits[..., OBJECTNESS, None])
    scores = objectness * class_probabilities(logits, graph.heads[0].softmax)
    return Candidates(cxcywh_to_xyxy(decode_boxes(logits, graph.priors(model.size))), scores)


def _joined(parts: Sequence[Candidates]) -> Candidates:
    return Candidates(*map(np.concatenate, zip(*parts, strict=True)))


def _check_nms(detections: Floats, found: Candidates, model: Model, form: GraphForm) -> None:
    for image, (input_xyxy, scores) in enumerate(zip(*found, strict=True)):
        is_best = np.arange(scores.shape[1]) == scores.argmax(axis=1)[:, None]
        rows, class_ids = ((scores > form.conf) & (is_best | form.multi_label)).nonzero()
        fractions, passing = input_xyxy[rows] / np.tile(model.size, 2), scores[rows, class_ids]
        expected = passing[nms(fractions, passing, class_ids, form.iou, beta=model.graph.nms_beta)]
        strays = np.setxor1d(expected, detections[detections[:, 0] == image, 5])
        if (
            len(strays) > len(expected) // 100
        ):  # an overlap right at the threshold may go either way
            cause = f"the NMS inside the export disagrees with yolokit's on {len(strays)} boxes"
            raise YolokitError(cause, "Nothing was written. Use --outputs decoded")

"""A detector whose right answers are known: its "network" finds rectangles of pure colour.

Only the engine is replaced. It answers in real logits, so all that follows is the product's own.
"""

import json
from dataclasses import replace

import cv2
import numpy as np

from tests.support.models import SMALL_CFG
from yolokit.core.boxes import Size
from yolokit.core.heads import FIRST_CLASS, OBJECTNESS, encode_boxes
from yolokit.core.scoring import select_survivors
from yolokit.formats.translate import translate_cfg
from yolokit.infer.detector import Detector
from yolokit.infer.engines.base import Engine, EngineOptions
from yolokit.infer.settings import DetectSettings
from yolokit.media.images import encode_image

NAMES = ("red", "green", "blue")
SIZE = Size(128, 128)
SMALLEST_SIDE = 5  # input pixels; the engine overlooks anything thinner


def logit(probability):
    probability = np.clip(probability, 1e-5, 1 - 1e-5)
    return np.log(probability / (1 - probability))


class ScriptedEngine(Engine):
    """Reports what `see(pixels)` returns: rows of (input xyxy, objectness, class probabilities)."""

    description = "scripted"

    def __init__(self, see):
        model = translate_cfg(SMALL_CFG)
        model = replace(model, names=NAMES, preprocessing=replace(model.preprocessing, size=SIZE))
        super().__init__(model, EngineOptions(threads=2))
        self._priors, self._see = model.graph.priors(SIZE), see

    def __call__(self, pixels, floor):
        priors = self._priors
        logits = np.zeros((len(priors), FIRST_CLASS + len(NAMES)), np.float32)
        logits[:, 2:4], logits[:, OBJECTNESS:] = -4, -12
        for (x1, y1, x2, y2), objectness, classes in self._see(pixels):
            cxcywh = np.array([(x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1])
            in_cell = (cxcywh[:2] // priors.stride_xy == priors.cell_xy).all(axis=1)
            candidate = np.flatnonzero(in_cell & (logits[:, OBJECTNESS] == -12))[0]
            x, y, w, h = encode_boxes(cxcywh, priors[candidate])
            logits[candidate] = [logit(x), logit(y), w, h, logit(objectness), *logit(classes)]
        return select_survivors(logits, floor)


def rectangles(pixels):
    """Each patch of one channel, scored by its brightness."""
    for channel in range(3):
        plane = np.ascontiguousarray(pixels[..., channel])
        stats = cv2.connectedComponentsWithStats((plane > 30).astype(np.uint8))[2]
        for x, y, w, h, _ in stats[1:].tolist():
            if min(w, h) >= SMALLEST_SIDE:
                score = 0.95 * plane[y + h // 2, x + w // 2] / 255
                yield (x, y, x + w, y + h), score, np.eye(3)[channel]


def painted_detector(see=rectangles, **settings):
    return Detector(ScriptedEngine(see), DetectSettings(**settings))


def paint(width, height, objects):
    """A black image with rows of (xyxy, channel) or (xyxy, channel, brightness) on it."""
    image = np.zeros((height, width, 3), np.uint8)
    for (x1, y1, x2, y2), channel, *brightness in objects:
        image[max(y1, 0) : max(y2, 0), max(x1, 0) : max(x2, 0), channel] = (*brightness, 255)[0]
    return image


def labelled(folder, image, objects, names=NAMES):
    """Write a COCO dataset of one image, and return that image's path."""
    (folder / "a.png").write_bytes(encode_image(image, ".png"))
    annotations = [
        {"id": n, "image_id": 1, "category_id": c, "bbox": [x1, y1, x2 - x1, y2 - y1]}
        for n, ((x1, y1, x2, y2), c) in enumerate(objects, 1)
    ]
    document = {
        "images": [{"id": 1, "file_name": "a.png", "width": image.shape[1], "height": len(image)}],
        "categories": [{"id": number, "name": name} for number, name in enumerate(names)],
        "annotations": annotations,
    }
    (folder / "labels.json").write_text(json.dumps(document))
    return folder / "a.png"

"""One pass of the network, with everything that `detect` would throw away."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from yolokit.core.arrays import Floats, Integers, Pixels, sigmoid
from yolokit.core.boxes import Size, clip_boxes, cxcywh_to_xyxy
from yolokit.core.errors import YolokitError
from yolokit.core.heads import OBJECTNESS, class_probabilities, decode_boxes
from yolokit.core.letterbox import Placement
from yolokit.core.scoring import Survivors, objectness_floor, select_survivors
from yolokit.infer.detections import Detections
from yolokit.infer.detector import Detector
from yolokit.infer.preparation import Picture, fit_to_input, open_picture
from yolokit.media.frames import Frame

MAX_CANDIDATES = 300_000  # YOLOv3 at 2208; the page holds every one


class Address(NamedTuple):
    """Where a candidate is."""

    head: int
    column: int
    row: int
    anchor: int  # its number in the cfg's list


@dataclass(frozen=True, eq=False)
class Trace:
    """An image, the network's input, and every candidate's logits."""

    detector: Detector
    frame: Frame
    picture: Picture
    input_pixels: Pixels
    placement: Placement
    logits: Floats  # [candidates, 5 + classes]

    @classmethod
    def record(cls, detector: Detector, frame: Frame) -> Self:
        """Run the whole image once, whether or not the detector also uses tiles."""
        if len(detector.priors) > MAX_CANDIDATES:
            cause = f"at size {detector.model.size} there are over {MAX_CANDIDATES:,} candidates"
            raise YolokitError(f"{cause}, too many for a page", "Use a smaller --size")
        picture = open_picture(frame.image, detector.model.preprocessing)
        pixels, placement = fit_to_input(picture.pixels, detector.model)
        logits = detector.engine(pixels, -math.inf).logits
        if len(logits) < len(detector.priors) or not np.isfinite(logits).all():
            raise YolokitError("the network's outputs are not finite", "Try --precision float32")
        return cls(detector.with_settings(tile=None), frame, picture, pixels, placement, logits)

    @cached_property
    def objectness(self) -> Floats:
        """[candidates]."""
        return sigmoid(self.logits[:, OBJECTNESS])

    @cached_property
    def class_probabilities(self) -> Floats:
        """[candidates, classes]."""
        return class_probabilities(self.logits, self.detector.model.graph.heads[0].softmax)

    @cached_property
    def input_cxcywh(self) -> Floats:
        """[candidates, 4]."""
        return decode_boxes(self.logits, self.detector.priors)

    @cached_property
    def image_xyxy(self) -> Floats:
        """[candidates, 4], unclipped."""
        return self.to_image(cxcywh_to_xyxy(self.input_cxcywh))

    @cached_property
    def boxes(self) -> Floats:
        """[candidates, 4] as they would be reported."""
        return clip_boxes(self.image_xyxy, self.picture.size)

    @cached_property
    def head_starts(self) -> Integers:
        """[heads + 1] the number of each head's first candidate."""
        return self.detector.model.graph.head_starts(self.detector.model.size)

    @cached_property
    def grids(self) -> list[Size]:
        """Each head's columns and rows."""
        return self.detector.model.graph.grids(self.detector.model.size)

    def to_image(self, input_xyxy: Floats) -> Floats:
        return self.placement.to_image(input_xyxy) * self.picture.reduction

    def to_input(self, image_xyxy: Floats) -> Floats:
        return self.placement.to_input(image_xyxy / self.picture.reduction)

    def address(self, candidate: int) -> Address:
        head = int(self.head_starts.searchsorted(candidate, side="right")) - 1
        mask = self.detector.model.graph.heads[head].mask
        column, row = map(int, self.detector.priors.cell_xy[candidate])
        return Address(head, column, row, mask[(candidate - self.head_starts[head]) % len(mask)])

    def survivors(self, conf: float) -> Survivors:
        """What the engine returns at this threshold."""
        return select_survivors(self.logits, objectness_floor(conf))

    def detect(self, **settings: Any) -> Detections:
        """What `detect` gives with these settings changed. Only tiles run the network again."""
        detector = self.detector.with_settings(**settings)
        if detector.settings.tile is not None:
            return detector.detect(self.frame)
        proposals = detector.propose(self.survivors(detector.settings.conf))
        found = detector.select(proposals, self.placement, self.picture)
        return Detections(*found, detector.names, self.picture.size, self.frame.source)

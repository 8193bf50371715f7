"""The same number for the same object, frame after frame."""

from dataclasses import replace

import numpy as np
from trackforge import BYTETRACK

from yolokit.core.arrays import Floats
from yolokit.core.boxes import iou, sides
from yolokit.core.nms import nms
from yolokit.infer.detections import Detections

WEAK_CONF = 0.1  # a box this faint starts no track, but may carry one through a bad moment
MEMORY_FRAMES = 50  # an object that is hidden for longer comes back with a new number
_TWINS_IOU = 0.7
_NEAR_IOU = 0.3


class Tracker:
    """ByteTrack over one sequence. It goes by motion alone, since labels flicker."""

    def __init__(self, conf: float) -> None:
        self._conf = conf
        self._stacked: Floats | None = None  # the last frame's boxes that lay on better ones
        self._tracks = BYTETRACK(track_thresh=conf, det_thresh=conf, track_buffer=MEMORY_FRAMES)

    def update(self, found: Detections) -> Detections:
        """From the next frame's boxes down to `WEAK_CONF`, those above `conf` with their ids."""
        # One object seen as both a car and a truck would otherwise be followed twice.
        found = found[nms(found.boxes, found.scores, iou=_TWINS_IOU)]
        xywh = np.hstack([found.boxes[:, :2], sides(found.boxes)]).tolist()
        scores = self._trusted_scores(found).tolist()
        boxes = [(box, score, 0) for box, score in zip(xywh, scores, strict=True)]
        track_ids = np.zeros(len(found), np.intp)
        for track_id, *_, row in self._tracks.update(boxes):
            if row is not None:
                track_ids[row] = track_id
        return replace(found, track_ids=track_ids)[(track_ids > 0) & (found.scores > self._conf)]

    def _trusted_scores(self, found: Detections) -> Floats:
        """A box that pops up on top of a better one starts no track until it is seen again.

        ByteTrack would remember a stray one for long, and later hand it the real object.
        """
        is_stacked = np.tril(iou(found.boxes[:, None], found.boxes) > _NEAR_IOU, -1).any(axis=1)
        before, self._stacked = self._stacked, found.boxes[is_stacked]
        if before is None:
            return found.scores
        is_stray = is_stacked & ~(iou(found.boxes[:, None], before) > _NEAR_IOU).any(axis=1)
        return np.where(is_stray, found.scores.clip(max=0.99 * self._conf), found.scores)

"""The same number for the same object, frame after frame."""

from dataclasses import replace

import numpy as np
from trackforge import BYTETRACK

from yolokit.core.boxes import sides
from yolokit.core.nms import nms
from yolokit.infer.detections import Detections

WEAK_CONF = 0.1  # a box this faint starts no track, but may carry one through a bad moment
MEMORY_FRAMES = 50  # an object that is hidden for longer comes back with a new number
_TWINS_IOU = 0.7


class Tracker:
    """ByteTrack over one sequence. It goes by motion alone, since labels flicker."""

    def __init__(self, conf: float) -> None:
        self._conf = conf
        self._tracks = BYTETRACK(track_thresh=conf, det_thresh=conf, track_buffer=MEMORY_FRAMES)

    def update(self, found: Detections) -> Detections:
        """From the next frame's boxes down to `WEAK_CONF`, those above `conf` with their ids."""
        # One object seen as both a car and a truck would otherwise be followed twice.
        found = found[nms(found.boxes, found.scores, iou=_TWINS_IOU)]
        xywh = np.hstack([found.boxes[:, :2], sides(found.boxes)]).tolist()
        boxes = [(box, score, 0) for box, score in zip(xywh, found.scores.tolist(), strict=True)]
        track_ids = np.zeros(len(found), np.intp)
        for track_id, *_, row in self._tracks.update(boxes):
            if row is not None:
                track_ids[row] = track_id
        return replace(found, track_ids=track_ids)[(track_ids > 0) & (found.scores > self._conf)]

"""What becomes of each likely box, at every position of the page's two sliders.

NMS goes from the best score down, so raising the score threshold only cuts the list short.
One run for each overlap threshold, at a low score threshold, therefore answers for all pairs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.core.nms import overlap
from yolokit.core.scoring import Proposals
from yolokit.explanation.trace import Trace
from yolokit.infer.detector import in_fractions

KEPT, UNWANTED, PAST_LIMIT = -1, -2, -3
"""Fates. Any other is the row of the box that suppressed this one."""

LOWEST_CONF = 0.01
MAX_BOXES = 2000


@dataclass(frozen=True, eq=False)
class Funnel:
    """The proposals above `lowest_conf`, best first."""

    trace: Trace
    proposals: Proposals
    lowest_conf: float

    @classmethod
    def of(cls, trace: Trace) -> "Funnel":
        conf = min(trace.detector.settings.conf, LOWEST_CONF)
        proposals = trace.detector.with_settings(conf=conf).propose(trace.survivors(conf))
        order = np.argsort(-proposals.scores, kind="stable")
        if len(order) > MAX_BOXES:
            conf = float(proposals.scores[order[MAX_BOXES]])
            order = order[proposals.scores[order] > conf]
        return cls(trace, Proposals._make(column[order] for column in proposals), conf)

    def fates(self, iou: float) -> tuple[Integers, Floats]:
        """[proposals] each one's fate, and its overlap with the box that suppressed it."""
        _, scores, class_ids, candidates = self.proposals
        trace, detector = self.trace, self.trace.detector.with_settings(iou=iou)
        rows = detector.reportable(trace.boxes[candidates], class_ids)
        boxes = trace.image_xyxy[candidates[rows]]
        kept = rows[detector.suppress(boxes, scores[rows], class_ids[rows], trace.picture.size)]
        fates, overlaps = np.full(len(scores), UNWANTED), np.zeros(len(scores))
        fates[rows], fates[kept] = PAST_LIMIT, KEPT
        better, worse, measures = self._rivals
        is_open = (fates[better] == KEPT) & (fates[worse] == PAST_LIMIT)
        clashes = np.flatnonzero(is_open & (measures > iou))
        suppressed, first = np.unique(worse[clashes], return_index=True)
        fates[suppressed], overlaps[suppressed] = better[clashes[first]], measures[clashes[first]]
        return fates, overlaps

    @cached_property
    def _rivals(self) -> tuple[Integers, Integers, Floats]:
        """Pairs (better, worse) of one class that overlap, in order of the better, and how much."""
        _, _, class_ids, candidates = self.proposals
        better, worse = np.triu(class_ids[:, None] == class_ids, 1).nonzero()
        fractions = in_fractions(self.trace.image_xyxy[candidates], self.trace.picture.size)
        beta = self.trace.detector.model.graph.nms_beta
        measures = overlap(fractions.take(better, axis=0), fractions.take(worse, axis=0), beta)
        return better[measures > 0], worse[measures > 0], measures[measures > 0]

"""Pascal VOC's average precision, as its development kit computes it."""

from dataclasses import dataclass, replace

import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.boxes import area
from yolokit.data.dataset import Samples
from yolokit.evaluation.curves import envelopes, known_mean, precision_at
from yolokit.evaluation.matching import class_ranking, overlaps
from yolokit.evaluation.predictions import Predictions

_ELEVEN_RECALLS = np.arange(11) / 10
_LAST_PIXEL = np.array([0, 0, 1, 1])  # VOC's corners name pixels, and both belong to the box


@dataclass(frozen=True, eq=False)
class VocScores:
    """[classes] AP by the rule since 2010 and by that of 2007; NaN where there is no object."""

    iou: float
    all_points: Floats
    eleven_points: Floats

    @property
    def ap(self) -> float:
        """The mean over classes, from all points of the curve."""
        return known_mean(self.all_points)

    @property
    def ap11(self) -> float:
        """The mean over classes, from eleven points."""
        return known_mean(self.eleven_points)


def voc_scores(samples: Samples, predictions: Predictions, iou: float = 0.5) -> VocScores:
    """Difficult objects and crowds need not be found, and finding them is no mistake."""
    truth, classes = samples.objects, len(samples.names)
    optional = truth.difficult | truth.crowd
    ranked = predictions[class_ranking(predictions.class_ids, predictions.scores)]
    whole_pixels = ranked.boxes + _LAST_PIXEL
    # Unlike in COCO, a detection claims the object it overlaps most, even if that is taken.
    claims = overlaps(
        replace(ranked, boxes=whole_pixels, areas=area(whole_pixels)),
        replace(truth, boxes=truth.boxes + _LAST_PIXEL, crowd=np.zeros_like(optional)),
        iou,
        same_class=True,
    ).best()
    hit, counted = np.zeros(len(ranked), bool), np.ones(len(ranked), bool)
    counted[claims.predicted] = ~optional[claims.truth]
    hit[claims.predicted[np.unique(claims.truth, return_index=True)[1]]] = True
    totals = np.bincount(truth.class_ids[~optional], minlength=classes)
    all_points, eleven_points = np.full((2, classes), np.nan)
    for class_id, envelope in envelopes(ranked.class_ids, hit & counted, counted, totals):
        all_points[class_id] = envelope.sum() / totals[class_id]
        eleven_points[class_id] = precision_at(_ELEVEN_RECALLS, envelope, totals[class_id]).mean()
    return VocScores(iou, all_points, eleven_points)

"""All that is known of detections on a split. Each part is computed when first asked for."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.errors import require
from yolokit.data.dataset import Samples
from yolokit.evaluation.causes import Loss, losses_by_cause, near_objects
from yolokit.evaluation.coco import CocoScores, coco_scores
from yolokit.evaluation.matching import Pairs
from yolokit.evaluation.predictions import Found, Predictions
from yolokit.evaluation.settings import EVAL_DETECTIONS
from yolokit.evaluation.threshold import OperatingPoint, Sweep, confusions, sweep_thresholds
from yolokit.evaluation.voc import VocScores, voc_scores


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """Detections scored against labels. `evaluation["AP50"]` gives any key of `to_json`."""

    samples: Samples
    predictions: Predictions
    voc_iou: float = 0.5
    split: str | None = None

    @cached_property
    def coco(self) -> CocoScores:
        """The curves behind `metrics`."""
        return coco_scores(self.samples, self.predictions)

    @cached_property
    def metrics(self) -> dict[str, float]:
        """COCO's twelve figures, as fractions; -1 for a size of which there is no object."""
        return self.coco.summary()

    @property
    def per_class(self) -> dict[str, float]:
        """The AP of each class that has objects."""
        return self._by_name(self.coco.precision[0].mean(axis=(0, 2)))

    @cached_property
    def voc(self) -> VocScores:
        """Pascal VOC's AP at `voc_iou`."""
        return voc_scores(self.samples, self.predictions, self.voc_iou)

    @cached_property
    def sweep(self) -> Sweep:
        """Precision, recall and F1 at every threshold."""
        return sweep_thresholds(self.coco.outcome)

    @property
    def best_f1(self) -> OperatingPoint:
        """The confidence threshold that gives the best F1."""
        return self.sweep.best()

    @cached_property
    def losses(self) -> dict[str, Loss]:
        """The AP50 that is lost to each cause."""
        return losses_by_cause(self.coco.outcome, self.samples.objects, self._near)

    @cached_property
    def confusions(self) -> Counter[tuple[int, int]]:
        """The count of each (true class, predicted class) at the best F1; -1 is the background."""
        return confusions(self.coco.outcome, self.samples.objects, self._near, self.best_f1.conf)

    @cached_property
    def _near(self) -> Pairs:
        return near_objects(self.coco.outcome, self.samples.objects)

    def class_table(self) -> list[tuple[str, int, float, float]]:
        """The name, number of objects, AP and AP50 of each class that has objects."""
        totals, ap = self.coco.outcome.totals, self.coco.precision[0].mean(axis=2)
        return [
            (self.samples.names[c], int(totals[c]), float(ap[:, c].mean()), float(ap[0, c]))
            for c in np.flatnonzero(totals)
        ]

    def to_json(self) -> dict[str, Any]:
        """What `yolokit eval --json` prints."""
        voc = self.voc
        return {
            **self.metrics,
            "per_class": self.per_class,
            "per_class_AP50": self._by_name(self.coco.precision[0, 0].mean(axis=1)),
            "voc": {
                "iou": voc.iou,
                "AP": voc.ap,
                "AP11": voc.ap11,
                "per_class": self._by_name(voc.all_points),
            },
            "best_f1": vars(self.best_f1),
            "lost_AP50": {cause: loss.ap50 for cause, loss in self.losses.items()},
            "split": self.split,
            "images": len(self.samples),
        }

    def __getitem__(self, key: str) -> Any:
        return self.metrics[key] if key in self.metrics else self.to_json()[key]

    def __repr__(self) -> str:
        figures = f"AP {self['AP']:.1%}, AP50 {self['AP50']:.1%}"
        return f"<Evaluation of {len(self.samples)} images: {figures}>"

    def _by_name(self, values: Floats) -> dict[str, float]:
        """Classes that share a name, which COCO files allow, are told apart by their id."""
        uses = Counter(self.samples.names)
        rows = zip(self.samples.names, self.samples.category_ids, values.tolist(), strict=True)
        return {n if uses[n] == 1 else f"{n} ({i})": v for n, i, v in rows if not np.isnan(v)}


def score(samples: Samples, detections: Sequence[Found]) -> Evaluation:
    """Score one `Detections` for each sample, from a model that has the samples' classes."""
    require(len(detections) == len(samples), "there must be one result for each sample")
    return Evaluation(samples, Predictions.collect(detections))


def detection_limit(samples: Samples) -> int:
    """COCO's limit, unless an image has so many objects that it would cap recall."""
    most = int(np.diff(samples.starts).max())
    return EVAL_DETECTIONS if most <= EVAL_DETECTIONS else 3 * most


def percent(fraction: float) -> str:
    """A figure in points; a dash for the -1 that stands for no objects."""
    return f"{100 * fraction:.1f}" if fraction >= 0 else "-"

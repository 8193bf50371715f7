"""Scoring a model in training, with the detector that users get."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from yolokit.core.model import Model
from yolokit.data.dataset import Samples
from yolokit.evaluation.scoring import Evaluation, detection_limit, score
from yolokit.evaluation.settings import EVAL_CONF
from yolokit.infer.detector import Detector
from yolokit.infer.engines.base import Engine
from yolokit.infer.engines.compile_cache import without_cache
from yolokit.infer.settings import DetectSettings

log = logging.getLogger(__name__)

FEWEST_IMAGES = 32


@dataclass
class Validator:
    samples: Samples
    open_engine: Callable[[Model], Engine]

    def keep_only(self, count: int) -> None:
        """Validate on a fixed sample of this many images."""
        if count < len(self.samples):
            log.info(
                "To keep to the time, validation uses %d of %d images.", count, len(self.samples)
            )
            order = np.random.default_rng(0).permutation(len(self.samples))
            self.samples = self.samples.select(np.sort(order[:count]))

    def __call__(self, model: Model) -> Evaluation:
        limit = detection_limit(self.samples)
        settings = DetectSettings(conf=EVAL_CONF, multi_label=True, max_detections=limit)
        paths = [record.path for record in self.samples.records]
        with without_cache():  # these models are never run again
            results = Detector(self.open_engine(model), settings).stream(
                paths, on_error=lambda error: log.warning("%s It is left out.", error)
            )
            by_path = {found.source: found for found in results}
        self.samples = self.samples.select([n for n, path in enumerate(paths) if path in by_path])
        return score(self.samples, [by_path[path] for path in paths if path in by_path])

"""How far along a run is, and when it validates: by epochs, or by the clock."""

import math
import time

from yolokit.training.run_folder import Standing
from yolokit.training.settings import TrainSettings

_MOST_VALIDATIONS = 20
_VALIDATING_SHARE = 0.03  # of a time budget, apart from the last validation
_LONGEST_VALIDATION = 0.1  # of a time budget; a split that would take longer is sampled
_CLOSING_SECONDS = 3.0  # to save, write the report and exit
_DECODE_SECONDS = 0.004  # an image, roughly


class Pace:
    """Keeps a `Standing`'s progress and seconds. `started` is this sitting's `time.monotonic`."""

    def __init__(
        self, settings: TrainSettings, batches_an_epoch: int, standing: Standing, started: float
    ) -> None:
        self._settings, self._standing = settings, standing
        self._budget = settings.seconds
        self._origin = started - standing.seconds
        self._advanced_at = time.monotonic()
        self._quickest_step = math.inf
        self.steps_an_epoch = math.ceil(batches_an_epoch / settings.accumulate)
        self._steps = (settings.epochs or 0) * self.steps_an_epoch

    @property
    def ends_epoch(self) -> bool:
        return self._standing.step % self.steps_an_epoch == 0

    def progress_at(self, step: int) -> float:
        """The progress in the middle of a step; by the clock, the present one stands in for it."""
        return (step + 0.5) / self._steps if self._steps else self._standing.progress

    def note_time(self) -> None:
        self._standing.seconds = time.monotonic() - self._origin

    def advance(self) -> None:
        """Count a step."""
        standing, now = self._standing, time.monotonic()
        elapsed, self._advanced_at = now - self._advanced_at, now
        self._quickest_step = min(self._quickest_step, elapsed)
        self.note_time()
        standing.step += 1
        if self._budget is None:
            standing.progress = standing.step / self._steps
            return
        # The rest of the schedule is spread over the time that is really left.
        reserve = _CLOSING_SECONDS + 1.5 * standing.validation_seconds + self._quickest_step
        left = self._budget - reserve - standing.seconds
        standing.progress = 1 - (1 - standing.progress) * max(0, left) / (
            max(0, left) + elapsed + 1e-9
        )

    def validation_due(self) -> bool:
        standing = self._standing
        if self._budget is None:
            every = (
                1
                if self._settings.patience
                else math.ceil((self._settings.epochs or 1) / _MOST_VALIDATIONS)
            )
            return standing.step % (every * self.steps_an_epoch) == 0
        gap = max(
            1 / _MOST_VALIDATIONS, standing.validation_seconds / (_VALIDATING_SHARE * self._budget)
        )
        return standing.validated_at + gap <= standing.progress < 1 - gap / 2

    def affordable_images(self) -> float:
        """How many images one validation has time for."""
        if self._budget is None:
            return math.inf
        images_a_step = (self._settings.batch or 1) * self._settings.accumulate
        an_image = 0.5 * self._quickest_step / images_a_step + _DECODE_SECONDS
        return _LONGEST_VALIDATION * self._budget / an_image

"""The one training loop. Recipes differ only in the loss and the settings that it is given."""

import logging
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from itertools import count

import numpy as np

from yolokit.core.errors import YolokitError
from yolokit.core.interrupts import until_interrupted
from yolokit.core.parallel import map_in_bursts, ordered_map
from yolokit.core.progress import progress_bar
from yolokit.evaluation.scoring import Evaluation
from yolokit.formats.checkpoint import read_checkpoint, write_checkpoint
from yolokit.training.batches import Batch, Batches
from yolokit.training.hardware import Hardware
from yolokit.training.learner import Learner
from yolokit.training.logbook import Logbook
from yolokit.training.pace import Pace
from yolokit.training.run_folder import RunFolder, Standing
from yolokit.training.schedule import learning_rate
from yolokit.training.settings import TrainSettings
from yolokit.training.validation import FEWEST_IMAGES, Validator

log = logging.getLogger(__name__)

_STEPS_A_RECORD = 500  # within a long epoch
_STEPS_A_GPU_CHECK = 50  # reading the loss stalls a GPU
_SAVING_SHARE = 0.05  # of the time, at most
_MOST_GPU_WORKERS = 8


def prefetched(
    make: Callable[[int], list[Batch]],
    steps: Iterable[int],
    hardware: Hardware,
    workers: int | None = None,
) -> Generator[list[Batch], None, None]:
    """Each step's batches, made on threads: while a GPU works, or between a CPU's steps."""
    if hardware.device.type == "cpu":
        return map_in_bursts(make, steps, workers or hardware.cores)
    return ordered_map(make, steps, workers or min(hardware.cores, _MOST_GPU_WORKERS))


@dataclass
class Trainer:
    """Takes a run from its standing to its end. Only the writer validates, logs and saves."""

    settings: TrainSettings
    hardware: Hardware
    folder: RunFolder
    standing: Standing
    pace: Pace
    batches: Batches
    learner: Learner
    validator: Validator
    logbook: Logbook
    _best: Evaluation | None = None
    _next_save: float = 0.0

    def train(self) -> None:
        """Raises `KeyboardInterrupt` after Ctrl-C, once the run is saved."""
        standing = self.standing
        if standing.progress >= 1:
            return
        with progress_bar("Training", 100) as advance, closing(self._upcoming()) as upcoming:
            advance(100 * standing.progress)
            for batches in until_interrupted(upcoming):
                before = standing.progress
                self._step(batches)
                if self.hardware.is_writer:
                    self._after_step()
                standing.progress = self.hardware.writers_number(standing.progress)
                advance(100 * (standing.progress - before))
                if standing.progress >= 1:
                    return
        if self.hardware.is_writer:
            self._save()
            log.info("Saved at step %d. Add --resume to continue.", standing.step)
        raise KeyboardInterrupt

    def best_evaluation(self) -> Evaluation:
        """That of `best.safetensors`, which an earlier sitting may have written."""
        if self._best is None:
            self.validator.keep_only(self.standing.validation_images)
        return self._best or self.validator(read_checkpoint(self.folder.best))

    def _upcoming(self) -> Generator[list[Batch], None, None]:
        def make(step: int) -> list[Batch]:
            return self.batches.for_step(step, self.pace.progress_at(step))

        return prefetched(make, count(self.standing.step), self.hardware, self.settings.workers)

    def _step(self, batches: list[Batch]) -> None:
        standing = self.standing
        if standing.frozen_layers and standing.progress >= self.settings.unfreeze_at:
            self.learner, standing.frozen_layers = self.learner.unfrozen(), 0
        rate = learning_rate(self.settings, self.pace.progress_at(standing.step))
        figures = self.learner.step(batches, rate, standing.step)
        if self.hardware.is_writer:
            self.logbook.add(figures)
        self.pace.advance()

    def _after_step(self) -> None:
        standing = self.standing
        validates = standing.progress >= 1 or self.pace.validation_due()
        records = validates or self.pace.ends_epoch or standing.step % _STEPS_A_RECORD == 0
        on_cpu = self.hardware.device.type == "cpu"
        if records or on_cpu or standing.step % _STEPS_A_GPU_CHECK == 0:
            self._require_finite(self.logbook.is_finite())
        if not records:
            return
        started = time.monotonic()
        scores = self._validate() if validates else {}
        self.pace.note_time()
        self.logbook.write(
            step=standing.step,
            epoch=round(standing.step / self.pace.steps_an_epoch, 2),
            seconds=round(standing.seconds, 1),
            lr=learning_rate(self.settings, self.pace.progress_at(standing.step - 1)),
            **scores,
        )
        if validates or time.monotonic() >= self._next_save:
            self._save()
        if validates:
            standing.validation_seconds = time.monotonic() - started

    def _validate(self) -> dict[str, float]:
        standing, model = self.standing, self.learner.result()
        self._require_finite(all(np.isfinite(array).all() for array in model.weights.values()))
        if not standing.validation_images:
            affordable = max(FEWEST_IMAGES, self.pace.affordable_images())
            standing.validation_images = int(min(len(self.validator.samples), affordable))
        self.validator.keep_only(standing.validation_images)
        evaluation = self.validator(model)
        scores = {name: evaluation.metrics[name] for name in ("AP", "AP50")}
        standing.validations_since_best += 1
        if scores["AP"] >= standing.best_ap:
            write_checkpoint(self.folder.best, model)
            if scores["AP"] > standing.best_ap:
                standing.validations_since_best = 0
            self._best, standing.best_ap, standing.best_step = (
                evaluation,
                scores["AP"],
                standing.step,
            )
        standing.validated_at = standing.progress
        if standing.validations_since_best == self.settings.patience and standing.progress < 1:
            log.info("Stopping early: no better AP in %d validations.", self.settings.patience)
            standing.progress = 1
        return scores

    def _save(self) -> None:
        started, state = time.monotonic(), self.learner.state()
        self._require_finite(all(np.isfinite(array).all() for array in state.values()))
        write_checkpoint(self.folder.last, self.learner.result())
        self.pace.note_time()
        self.folder.write_state(self.standing, state)
        self._next_save = started + (time.monotonic() - started) / _SAVING_SHARE

    def _require_finite(self, is_finite: bool) -> None:
        if not is_finite:
            raise YolokitError(
                f"training diverged by step {self.standing.step}: the loss is not finite",
                "The checkpoints from before that are whole. Train again with a lower --lr",
                file=self.folder.root,
            )

"""A run from end to end: begin or reopen its folder, train, and report."""

import json
import logging
import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from yolokit.core.errors import UsageError, YolokitError, require
from yolokit.core.files import write_atomically
from yolokit.core.model import Model
from yolokit.data.splits import TrainingSplit
from yolokit.evaluation.scoring import Evaluation
from yolokit.formats.checkpoint import read_checkpoint, write_checkpoint
from yolokit.infer.engines.base import Engine
from yolokit.media.images import encode_image
from yolokit.training import start
from yolokit.training.batches import Batches
from yolokit.training.hardware import Hardware
from yolokit.training.image_cache import ImageCache
from yolokit.training.learner import Learner
from yolokit.training.logbook import Logbook
from yolokit.training.loop import Trainer
from yolokit.training.pace import Pace
from yolokit.training.report import batch_picture, training_page
from yolokit.training.run_folder import RunFolder, Standing
from yolokit.training.settings import (
    FROM_SCRATCH_RATE,
    TrainSettings,
    read_config,
    resolve_settings,
)
from yolokit.training.validation import Validator

log = logging.getLogger(__name__)

_MAY_CHANGE_ON_RESUME = {"cache_gb", "workers", "tensorboard"}


@dataclass(frozen=True)
class TrainResult:
    """A finished run. `evaluation` is that of `best` on the validation images."""

    best: Path
    report: Path
    evaluation: Evaluation
    next_command: str


def begin(
    folder: RunFolder,
    model: Model,
    split: TrainingSplit,
    settings: TrainSettings,
    hardware: Hardware,
) -> None:
    """Decide what the settings leave open, and write all that the run starts from."""
    if split.train.objects.crowd.all():
        raise YolokitError("the training images have no labelled object", "Run `yolokit check`")
    settings = _decided(settings, model, split.train.names, hardware)
    write_checkpoint(folder.start, start.adapt(model, split.train, settings))
    if split.seed is not None:
        log.info("There is no validation split, so %d images are held out.", len(split.val))
        held_out = [record.path for record in split.val.records]
        write_atomically(folder.split, json.dumps({"seed": split.seed, "val": held_out}, indent=1))
    folder.write_settings(settings)


def _decided(
    settings: TrainSettings, model: Model, names: Sequence[str], hardware: Hardware
) -> TrainSettings:
    trained = start.trained_layers(model)
    freeze = start.default_freeze(model) if settings.freeze is None else settings.freeze
    require(
        freeze <= trained, f"freeze is {freeze}", f"Give 0 to {trained}: later layers must learn"
    )
    fixed = settings.freeze_statistics
    fixed = start.keeps_statistics(model) if fixed is None else fixed
    batch = settings.batch or hardware.world * _batch_a_process(settings, hardware, fixed)
    _require_even_shares(batch, hardware)
    flip = start.default_flip(names) if settings.flip is None else settings.flip
    lr = FROM_SCRATCH_RATE if settings.lr is None and not model.weights else settings.rate
    return replace(settings, freeze=freeze, freeze_statistics=fixed, batch=batch, flip=flip, lr=lr)


def stored_settings(folder: RunFolder, *given: Mapping[str, Any]) -> TrainSettings:
    """A begun run's settings. Those `given` must agree, unless they cannot change the result."""
    stored = read_config(folder.settings)
    before, after = resolve_settings(stored), resolve_settings(stored, *given)
    for name, value in vars(before).items():
        if name not in _MAY_CHANGE_ON_RESUME and getattr(after, name) != value:
            cause = f"the run began with {name}={value}, not {getattr(after, name)}"
            raise UsageError(cause, f"To train on, start a new run with --model {folder.last}")
    return after


def carry_out(
    folder: RunFolder,
    split: TrainingSplit,
    settings: TrainSettings,
    hardware: Hardware,
    open_engine: Callable[[Model], Engine],
    started: float,
) -> TrainResult | None:
    """Train from where a begun run stands. Only the writer has a result."""
    model = read_checkpoint(folder.start)
    if model.names != split.train.names:
        raise YolokitError(
            "was begun on other classes", "Resume it on its own dataset", file=folder.root
        )
    _require_even_shares(settings.batch or 0, hardware)
    standing, state = (
        folder.read_state()
        if folder.state.exists()
        else (Standing(frozen_layers=settings.freeze or 0), {})
    )
    learner = Learner(model, standing.frozen_layers, settings, hardware)
    learner.restore(state)
    folder.rewind_log(standing.step)
    with (
        closing(
            ImageCache(split.train, model.preprocessing, settings.cache_gb * 1e9, folder.root)
        ) as images,
        closing(
            Logbook(folder, tensorboard=settings.tensorboard and hardware.is_writer)
        ) as logbook,
    ):
        batches = Batches(split.train, images, model, settings, hardware.rank, hardware.world)
        shown = batch_picture(batches.make(0, 0), model.names)
        write_atomically(folder.batch_picture, encode_image(shown))
        _announce(model, split, standing, hardware)
        pace = Pace(settings, batches.per_epoch, standing, started)
        validator = Validator(split.val, open_engine)
        trainer = Trainer(
            settings, hardware, folder, standing, pace, batches, learner, validator, logbook
        )
        trainer.train()
    if not hardware.is_writer:
        return None
    evaluation = trainer.best_evaluation()
    command = shlex.join(
        ["yolokit", "detect", str(folder.best), split.val.records[0].path, "--out", "out"]
    )
    write_atomically(folder.report, training_page(folder, settings, evaluation, shown, command))
    return TrainResult(folder.best, folder.report, evaluation, command)


def _batch_a_process(settings: TrainSettings, hardware: Hardware, fixed_statistics: bool) -> int:
    """On a CPU small batches cost no more an image, but batch norm needs eight to measure."""
    if hardware.device.type == "cuda" and settings.recipe != "classic":
        return 16
    return 4 if fixed_statistics and hardware.device.type == "cpu" else 8


def _require_even_shares(batch: int, hardware: Hardware) -> None:
    cause = f"{hardware.world} processes cannot share a batch of {batch} evenly"
    require(batch % hardware.world == 0, cause, "Change one of them")


def _announce(model: Model, split: TrainingSplit, standing: Standing, hardware: Hardware) -> None:
    if hardware.is_writer:
        log.info(
            "%s %d classes on %d images at %s, with %d layers frozen (%d x %s, %s).",
            f"Resuming from step {standing.step}:" if standing.step else "Training",
            len(model.names), len(split.train), model.size, standing.frozen_layers,
            hardware.world, hardware.device.type, str(hardware.dtype).removeprefix("torch."),
        )  # fmt: skip

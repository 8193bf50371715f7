"""How to train: the recipe's values, then a TOML file's, then the flags'."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args, get_origin

from yolokit.core.errors import UsageError, YolokitError, require
from yolokit.core.text import read_text

Recipe: TypeAlias = Literal["default", "classic", "darknet"]

DEFAULT_TIME = "5m"
FINE_TUNING_RATE, FROM_SCRATCH_RATE = 0.002, 0.008
_SECONDS = {"h": 3600, "m": 60, "s": 1, "": 1}
_FRACTIONS = ("mosaic", "flip", "zoom", "color", "warm_up", "unfreeze_at", "val_share")
_COUNTS = ("epochs", "batch", "accumulate", "patience", "workers")


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    """The values here are the default recipe's.

    Attributes:
        recipe: default is the most accurate; classic is PyTorch-YOLOv3's of 2019.
        time: The wall-clock budget for the whole run, such as 90s, 5m or 2h. The default is 5m.
        epochs: Passes over the training images, in place of a time.
        batch: Images in a batch, over all processes. The default is 4 or 8 a CPU, or 16 a GPU.
        accumulate: Batches whose gradients are summed into one step.
        optimizer: muon is Muon for small kernels and AdamW for the other weights.
        lr: The highest learning rate. The default is 0.002, or 0.008 from random weights.
        weight_decay: It applies to kernels only, and under muon not to the heads'.
        schedule: How the rate falls: linearly, not at all, or tenfold at 80% and at 90%.
        warm_up: The share of the run in which the rate rises.
        freeze: How many of the first cfg layers stay fixed. The default suits the model.
        unfreeze_at: The share of the run after which the frozen layers learn too.
        freeze_statistics: Keep batch norm's statistics. The default does for small trained models.
        anchors: Keep the model's anchors, fit new ones, or fit them where that helps.
        average: Keep a moving average of the weights as the result.
        mosaic: The share of images that are four in one, until the last part of the run.
        flip: The share of images mirrored: 0.5, or 0 if class names speak of left and right.
        zoom: How far images are scaled and shifted, 0 to 1.
        color: How far hue, saturation and brightness vary, 0 to 1.
        multi_scale: Draw a new input size every ten batches.
        patience: Stop after this many validations without a better AP.
        val_share: The share of images held out where the dataset has no validation split.
        seed: Decides the split, new weights and the augmentation.
        cache_gb: The memory for decoded images.
        workers: Threads that prepare batches. The default suits the device.
        tensorboard: Also log for TensorBoard, which must be installed.
    """

    recipe: Recipe = "default"
    time: str | float | None = None
    epochs: int | None = None
    batch: int | None = None
    accumulate: int = 1
    optimizer: Literal["muon", "adamw", "sgd"] = "muon"
    lr: float | None = None
    weight_decay: float = 0.01
    schedule: Literal["linear", "constant", "steps"] = "linear"
    warm_up: float = 0.05
    freeze: int | None = None
    unfreeze_at: float = 1.0
    freeze_statistics: bool | None = None
    anchors: Literal["auto", "keep", "fit"] = "auto"
    average: bool = True
    mosaic: float = 1.0
    flip: float | None = None
    zoom: float = 0.3
    color: float = 0.2
    multi_scale: bool = False
    patience: int | None = None
    val_share: float = 0.1
    seed: int = 0
    cache_gb: float = 1.5
    workers: int | None = None
    tensorboard: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            _check(field.name, getattr(self, field.name), field.type)
        require(self.time is None or self.epochs is None, "give a time or epochs, not both")
        require(self.seconds is None or self.seconds > 0, "the time must be above zero")

    @property
    def rate(self) -> float:
        """The highest learning rate."""
        return FINE_TUNING_RATE if self.lr is None else self.lr

    @property
    def seconds(self) -> float | None:
        """The time budget; None when the run is counted in epochs."""
        if self.epochs is not None:
            return None
        text = str(DEFAULT_TIME if self.time is None else self.time).lower().replace(" ", "")
        part = r"(\d+(?:\.\d+)?)(h|m|s|$)(?:in|ec)?"
        require(re.fullmatch(f"({part})+", text), f"{text!r} is not a time", "Write 90s, 5m or 2h")
        return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(part, text))


_PLAIN = {
    "freeze": 0,
    "freeze_statistics": False,
    "anchors": "keep",
    "average": False,
    "mosaic": 0.0,
    "flip": 0.5,
}
RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "classic": _PLAIN
    | {"optimizer": "adamw", "lr": 0.001, "weight_decay": 0.0, "schedule": "constant"}
    | {"warm_up": 0.0, "accumulate": 2, "zoom": 0.0, "color": 0.0, "multi_scale": True},
    "darknet": _PLAIN
    | {"optimizer": "sgd", "lr": 0.001, "weight_decay": 0.0005, "schedule": "steps"}
    | {"warm_up": 0.05, "zoom": 0.3, "color": 0.5},
}


def resolve_settings(*layers: Mapping[str, Any]) -> TrainSettings:
    """The chosen recipe's values with each layer laid over them. None leaves a value alone."""
    values: dict[str, Any] = {}
    for layer in layers:
        given = {name: value for name, value in layer.items() if value is not None}
        if given.keys() & {"time", "epochs"}:  # either one replaces the other
            values |= {"time": None, "epochs": None}
        values |= given
    if unknown := values.keys() - {field.name for field in fields(TrainSettings)}:
        raise UsageError(f"there is no setting {min(unknown)!r}", "See `yolokit train --help`")
    return TrainSettings(**RECIPES.get(str(values.get("recipe")), {}) | values)


def read_config(path: Path) -> dict[str, Any]:
    """The options in a TOML file, spelt as flags or as keywords."""
    try:
        table = tomllib.loads("\n".join(read_text(path, 2**20).splitlines()))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        remedy = 'Write a setting a line, as lr = 0.001 or time = "5m"'
        raise YolokitError(f"is not valid TOML ({error})", remedy, file=path) from error
    values = {name.replace("-", "_"): value for name, value in table.items()}
    try:
        resolve_settings(values)
    except UsageError as error:
        raise YolokitError(error.cause, error.remedy, file=path) from error
    return values


def _check(name: str, value: Any, kind: Any) -> None:
    if get_origin(kind) is Literal:
        require(value in get_args(kind), f"{name} is {value!r}, not one of {get_args(kind)}")
        return
    kinds = get_args(kind) or (kind,)
    fits = type(value) in kinds or (float in kinds and isinstance(value, int | float))
    require(fits, f"{name} is {value!r}, not of type {kinds[0].__name__}")
    if isinstance(value, int | float):
        low, high = int(name in _COUNTS), 1 if name in _FRACTIONS else 2**31
        require(low <= value <= high, f"{name} is {value}", f"Give {low} to {high:,}")

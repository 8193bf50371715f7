"""`yolokit.train`."""

import logging
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yolokit.api.datasets import as_dataset
from yolokit.api.loading import open_engine
from yolokit.api.models import open_model
from yolokit.api.options import LoadOptions, parse_size, take_fields
from yolokit.core.errors import YolokitError, require, require_installed
from yolokit.core.files import Place
from yolokit.core.locks import sole_writer
from yolokit.core.model import Model
from yolokit.core.parallel import limit_spinning
from yolokit.data.dataset import Dataset, Samples
from yolokit.data.options import DataOptions
from yolokit.data.splits import training_split
from yolokit.formats import mobilenet
from yolokit.formats.catalog import CATALOG
from yolokit.formats.checkpoint import read_checkpoint
from yolokit.infer.engines.base import EngineOptions
from yolokit.training.settings import TrainSettings, read_config, resolve_settings
from yolokit.training.start import default_size

if TYPE_CHECKING:
    from yolokit.training.hardware import Hardware
    from yolokit.training.run import TrainResult

log = logging.getLogger(__name__)

_STARTING_MODELS = {"cpu": "yolo-fastest-1.1-xl", "mps": "yolov4-tiny", "cuda": "yolov3"}


def train(
    data: Place | Dataset,
    out: Place,
    model: Place | None = None,
    *,
    resume: bool = False,
    config: Place | None = None,
    **options: Any,
) -> "TrainResult | None":
    """Train a detector, and leave it in `out` as `best.safetensors`.

    Args:
        data: a dataset's folder or index file.
        out: the run's folder.
        model: the model, cfg or `.conv.N` file to start from. The default is one trained on COCO.
        resume: continue the run in `out`.
        config: a TOML file of settings, which `options` override.
        options: the fields of `TrainSettings`, and the options of `load` and `open_dataset`.

    Returns:
        The result; under torchrun, None in every process but the first.
    """
    started = time.monotonic()
    given = {name: value for name, value in options.items() if value is not None}
    loading, reading = take_fields(LoadOptions, given), take_fields(DataOptions, given)
    layers = [read_config(Path(config)) if config else {}, given]
    settings = resolve_settings(*layers)
    require_training()
    if settings.tensorboard:
        require_installed("tensorboard", "--tensorboard")
    limit_spinning()
    from yolokit.training import run
    from yolokit.training.hardware import open_hardware
    from yolokit.training.run_folder import RunFolder

    dataset = as_dataset(data, reading)
    dataset.require_usable()
    with open_hardware(loading) as hardware, _own_folder(Path(out), hardware) as root:
        folder = RunFolder(root)
        if (earlier := folder.earlier_files()) and not resume:
            remedy = "Add --resume to continue it, or choose another --out"
            raise YolokitError(f"holds an earlier run ({earlier[0].name})", remedy, file=root)
        if hardware.is_writer and not folder.settings.exists():
            split = training_split(dataset, settings.seed, settings.val_share)
            start = _starting_model(model, loading, settings, split.train, hardware)
            run.begin(folder, start, split, settings, hardware)
        elif hardware.is_writer:
            _require_same_start(model, loading, folder.start)
        folder.copy_from_writer(hardware)
        settings = run.stored_settings(folder, *layers)
        split = training_split(dataset, settings.seed, settings.val_share)
        running = EngineOptions(
            engine=loading.engine, device=str(hardware.device), threads=loading.threads
        )
        return run.carry_out(
            folder, split, settings, hardware, lambda m: open_engine(m, running), started
        )


def require_training() -> None:
    """Raise unless the `train` extra is installed."""
    require_installed("torch", "training", "yolokit[train]")


@contextmanager
def _own_folder(out: Path, hardware: "Hardware") -> Iterator[Path]:
    """The run's folder for the writer, and a scratch one for each other process."""
    if hardware.is_writer:
        with sole_writer(out):
            yield out
    else:
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)


def _require_same_start(name: Place | None, loading: LoadOptions, start: Path) -> None:
    """A run resumes from its own folder, so what the command says of the model must agree."""
    begun = read_checkpoint(start)
    remedy = "Leave it out to resume, or start a new run"
    size, resize = begun.size, begun.preprocessing.resize
    same_size = loading.size is None or parse_size(loading.size) == size
    require(same_size, f"the run began with size {size}, not {loading.size}", remedy)
    require(loading.resize in (None, resize), f"the run began with resize {resize}", remedy)
    if name is not None:
        log.info("The run continues from its own checkpoint, so %s is not read.", name)


def _starting_model(
    name: Place | None,
    loading: LoadOptions,
    settings: TrainSettings,
    train: Samples,
    hardware: "Hardware",
) -> Model:
    name = name or _STARTING_MODELS[hardware.device.type]
    try:
        model = open_model(name, loading)
    except YolokitError as error:
        if name not in (*CATALOG, mobilenet.NAME):
            raise
        choices = (
            f"{', '.join([*CATALOG, mobilenet.NAME])}, a model file, or a cfg for random weights"
        )
        raise YolokitError(str(error).removesuffix("."), f"\n--model takes {choices}") from error
    preprocessing = model.preprocessing
    if settings.recipe == "classic" and loading.resize is None:
        preprocessing = replace(preprocessing, resize="letterbox", fill=0)
    if settings.recipe == "default" and loading.size is None and len(train.objects):
        preprocessing = replace(preprocessing, size=default_size(model, train))
    return replace(model, preprocessing=preprocessing)

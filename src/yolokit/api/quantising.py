"""`export --int8`: calibrate on the user's images, and hold the result to the source's accuracy."""

import logging
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from yolokit.api.evaluation import evaluate
from yolokit.api.loading import open_engine
from yolokit.core.arrays import Pixels
from yolokit.core.errors import YolokitError
from yolokit.core.model import Model
from yolokit.core.progress import progress_bar
from yolokit.data.dataset import Dataset
from yolokit.data.opening import NoLabelsError, read_dataset
from yolokit.data.options import DataOptions
from yolokit.data.splits import scoring_split
from yolokit.data.tree import Tree
from yolokit.evaluation.settings import EVAL_CONF
from yolokit.exporting.calibration import calibrate
from yolokit.exporting.int8 import quantise_within
from yolokit.exporting.verification import compare, run_model
from yolokit.infer.detector import Detector
from yolokit.infer.engines.base import Engine, EngineName, EngineOptions
from yolokit.infer.preparation import fit_to_input, open_picture
from yolokit.infer.settings import DetectSettings

log = logging.getLogger(__name__)

MAX_AP_LOST = 0.005
# The mean error of likely scores and boxes, relative to their size. On COCO models, 4% comes with
# a loss of 0.3 to 0.4 AP. With labels, AP decides, and the limit only catches a broken model.
MAX_ERROR_UNLABELLED, MAX_ERROR_LABELLED = 0.05, 0.2
_CALIBRATION_IMAGES = 128
_PROBES = 8


@dataclass(frozen=True)
class Int8Trial:
    """One runtime's figures, each as (before, after). AP is a fraction, and needs labels."""

    engine: str
    milliseconds: tuple[float, float]
    ap: tuple[float, float] | None

    @property
    def is_faster(self) -> bool:
        return self.milliseconds[1] < 0.95 * self.milliseconds[0]  # less is noise


class _Judge:
    """Measures a source model and its 8-bit versions in one runtime."""

    def __init__(self, source: Model, options: EngineOptions, dataset: Dataset | None) -> None:
        self._options, self._dataset = options, dataset
        self._before = self._after = self._measured(source)

    def accepts(self, model: Model) -> bool:
        self._after = self._measured(model)
        return self._after[1] >= self._before[1] - MAX_AP_LOST

    def trial(self, pixels: Pixels) -> Int8Trial:
        """The figures of the model that was judged last. The two take turns at being timed."""
        (source, before), (model, after) = self._before, self._after
        turns = [(_milliseconds(source, pixels), _milliseconds(model, pixels)) for _ in range(3)]
        slow, fast = map(statistics.median, zip(*turns, strict=True))
        ap = None if self._dataset is None else (before, after)
        return Int8Trial(self._options.engine, (slow, fast), ap)

    def _measured(self, model: Model) -> tuple[Engine, float]:
        engine = open_engine(model, self._options)
        if self._dataset is None:
            return engine, 0.0
        detector = Detector(engine, DetectSettings(conf=EVAL_CONF, multi_label=True))
        return engine, evaluate(detector, self._dataset)["AP"]


def quantise(
    source: Model, data: Path | Dataset, options: DataOptions, threads: int, *, for_onnx: bool
) -> tuple[Model, list[Int8Trial], list[Pixels]]:
    """The 8-bit model, its figures in each runtime that it is for, and some real inputs."""
    paths, dataset = _open(data, options)
    images = list(_inputs(paths, source, data))
    engines: list[EngineName] = ["onnxruntime", "openvino"] if for_onnx else ["openvino"]
    judges = [
        _Judge(source, EngineOptions(engine=name, threads=threads), dataset)
        for name in filter(find_spec, engines)
    ]
    probes = images[:_PROBES]
    limit = MAX_ERROR_UNLABELLED if dataset is None else MAX_ERROR_LABELLED
    reference = run_model(source, probes, threads)

    def is_close(model: Model) -> bool:
        error = compare(reference, run_model(model, probes, threads)).typical
        return error <= limit and all(judge.accepts(model) for judge in judges)

    calibrated = calibrate(source, _with_bar(images), threads)
    model = quantise_within(calibrated, is_close, probes, threads, unfused=for_onnx)
    return model, [judge.trial(probes[0]) for judge in judges], probes


def _open(data: Path | Dataset, options: DataOptions) -> tuple[list[str], Dataset | None]:
    """The images to calibrate on, and the labelled data if there is any."""
    if isinstance(data, Path):
        folder = str(data.absolute())
        try:
            data = read_dataset(data, options, "run")
        except NoLabelsError:
            if not (images := Tree(folder)["image"]):
                raise
            log.info("%s has no labels, so AP is not measured.", data)
            return sorted(images), None
    data.require_usable()
    samples = data.splits.get("train") or data.splits[scoring_split(data)]
    return [record.path for record in samples.records], replace(data, findings=[])


def _inputs(paths: Sequence[str], model: Model, data: Path | Dataset) -> Iterator[Pixels]:
    """A seeded sample of the images, as the network sees them."""
    count = 0
    for index in np.random.default_rng(0).permutation(len(paths))[:_CALIBRATION_IMAGES]:
        try:
            yield fit_to_input(open_picture(paths[index], model.preprocessing).pixels, model)[0]
            count += 1
        except YolokitError as error:
            log.warning("%s", error)
    if not count:
        place = data if isinstance(data, Path) else data.path
        raise YolokitError("has no readable image", "Give a folder of photos", file=place)


def _with_bar(images: Sequence[Pixels]) -> Iterator[Pixels]:
    with progress_bar("Calibrating", len(images)) as advance:
        for image in images:
            yield image
            advance(1)


def _milliseconds(engine: Engine, pixels: Pixels, seconds: float = 0.1) -> float:
    marks = [time.perf_counter()]
    while len(marks) < 3 or marks[-1] - marks[0] < seconds:
        engine(pixels, 0.0)
        marks.append(time.perf_counter())
    return 1000 * float(np.diff(marks).min())

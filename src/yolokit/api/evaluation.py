"""`yolokit.evaluate`."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from yolokit.api.datasets import as_dataset
from yolokit.api.loading import as_detector
from yolokit.api.options import LoadOptions, take_fields
from yolokit.core.errors import YolokitError, require
from yolokit.core.files import Place, write_atomically
from yolokit.core.progress import progress_bar
from yolokit.data.dataset import Dataset, Samples
from yolokit.data.options import DataOptions
from yolokit.data.splits import scoring_split
from yolokit.evaluation.predictions import Predictions, map_classes, mention_unmatched
from yolokit.evaluation.results_file import read_results, write_results
from yolokit.evaluation.scoring import Evaluation, detection_limit
from yolokit.evaluation.settings import EVAL_CONF
from yolokit.infer.detections import Detections
from yolokit.infer.detector import Detector
from yolokit.infer.settings import DetectSettings
from yolokit.reports.evaluation_report import evaluation_page


def evaluate(
    model: Place | Detector,
    data: Place | Dataset,
    split: str | None = None,
    out: Place | None = None,
    *,
    voc_iou: float = 0.5,
    **options: Any,
) -> Evaluation:
    """Score a model, or the detections in a COCO results file, on a dataset.

    Args:
        model: a model's name or file, a `Detector`, or a `.json` file of COCO results.
        data: a folder or its index file.
        split: the default is `val`, else `test`, else all there is.
        out: a folder in which to write `detections.json`, `metrics.json` and `eval.html`.
        voc_iou: the overlap that VOC's AP asks for.
        options: those of `load` and of `open_dataset`. Here `conf` is 0.001 and `multi_label`
            is on, unless they are given.
    """
    require(0 < voc_iou <= 1, f"voc_iou is {voc_iou}", "Give a fraction above 0, up to 1")
    is_file = not isinstance(model, Detector) and Path(model).suffix.lower() == ".json"
    dataset = as_dataset(data, take_fields(DataOptions, options), "score" if is_file else "run")
    dataset.require_usable()
    split = scoring_split(dataset, split)
    samples = dataset.splits[split]
    if is_file:
        _refuse_detector_options(options)
        predictions = read_results(Path(str(model)), samples, own_ids=dataset.format == "coco")
    else:
        defaults = {"conf": EVAL_CONF, "multi_label": True}
        samples, predictions = _run(as_detector(model, defaults | options), samples)
    if samples.objects.crowd.all():
        cause = f"the {split} split has no labelled object to find"
        raise YolokitError(cause, "Choose another with --split", file=dataset.path)
    evaluation = Evaluation(samples, predictions, voc_iou, split)
    if out is not None:
        _write(evaluation, Path(out), model, dataset)
    return evaluation


def _refuse_detector_options(options: dict[str, Any]) -> None:
    unchanged = vars(LoadOptions()) | vars(DetectSettings(conf=EVAL_CONF, multi_label=True))
    given = [name for name, value in options.items() if unchanged.get(name, ...) != value]
    require(not given, f"a results file is scored as it is, so {', '.join(given)} cannot apply")


def _run(detector: Detector, samples: Samples) -> tuple[Samples, Predictions]:
    """Detect the classes that the dataset has, so that no other uses up an image's limit."""
    class_map = map_classes(detector.names, samples.names)
    mention_unmatched(class_map, detector.names, samples)
    wanted = np.flatnonzero(class_map >= 0)
    if (chosen := detector.settings.class_ids(detector.names)) is not None:
        wanted = np.intersect1d(wanted, chosen)
        objects = samples.objects[np.isin(samples.objects.class_ids, class_map[wanted])]
        samples = replace(samples, objects=objects)
    limit = detector.settings.max_detections or detection_limit(samples)
    classes = None if len(wanted) == len(class_map) else wanted.tolist()
    detector = detector.with_settings(classes=classes, max_detections=limit)
    return samples, Predictions.collect(_detect(detector, samples), class_map)


def _detect(detector: Detector, samples: Samples) -> Iterator[Detections]:
    with progress_bar("Detecting", len(samples)) as advance:
        for found in detector.stream([record.path for record in samples.records]):
            advance(1)
            yield found


def _write(evaluation: Evaluation, out: Path, model: Place | Detector, dataset: Dataset) -> None:
    source = None if isinstance(model, Detector) else Path(model).resolve()
    results, metrics = out / "detections.json", out / "metrics.json"
    inputs = {
        source,
        *(Path(r.label_file).resolve() for r in evaluation.samples.records[:1] if r.label_file),
    }
    if metrics.resolve() in inputs or results.resolve() in inputs - {source}:
        raise YolokitError(
            "holds an input that the results would replace", "Choose another --out", file=out
        )
    if results.resolve() != source:
        write_results(results, evaluation.predictions, evaluation.samples)
    write_atomically(metrics, json.dumps(evaluation.to_json(), indent=1) + "\n")
    subtitle = f"{model} on the {evaluation.split} split of {dataset.path}"
    write_atomically(out / "eval.html", evaluation_page(evaluation, subtitle))

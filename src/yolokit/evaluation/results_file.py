"""COCO results files: a JSON list of `image_id`, `category_id`, `bbox` and `score`."""

import logging
from itertools import chain
from pathlib import Path

import msgspec
import numpy as np

from yolokit.core.errors import YolokitError
from yolokit.core.files import write_atomically
from yolokit.data.dataset import Samples
from yolokit.data.documents import read_json
from yolokit.data.formats.coco import Id, look_up, xywh_to_xyxy
from yolokit.data.formats.coco_writer import xyxy_to_xywh
from yolokit.data.tree import name_of, stem_of
from yolokit.evaluation.predictions import Predictions

log = logging.getLogger(__name__)


class _Result(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    score: float


def read_results(path: Path, samples: Samples, *, own_ids: bool) -> Predictions:
    """The detections in a file. An image may also be given by its file name or stem.

    `own_ids` says that the labels came with category ids. Then other categories are passed
    over, as pycocotools does; otherwise they show that the file numbers its classes differently.
    So does a stray category 0, the mark of a model's own class numbers.
    """
    results = read_json(str(path), list[_Result], "a COCO results file")
    images = look_up([result.image_id for result in results], _image_positions(samples))
    if (images < 0).any():
        cause = f"image {results[images.argmin()].image_id!r} is not in this split of the dataset"
        raise YolokitError(
            cause,
            "Choose the right one with --split; `yolokit check` lists unreadable images",
            file=path,
        )
    positions = {category: class_id for class_id, category in enumerate(samples.category_ids)}
    class_ids = look_up([result.category_id for result in results], positions)
    if (class_ids < 0).any():
        cause = f"category {results[class_ids.argmin()].category_id!r} is not in the dataset"
        if not own_ids:
            remedy = "Number the classes from 1, in the dataset's order"
            raise YolokitError(cause, remedy, file=path)
        if any(str(results[row].category_id) == "0" for row in np.flatnonzero(class_ids < 0)):
            cause = "has a category 0 and the dataset has none, so its classes would be mistaken"
            remedy = "Write the dataset's category ids in place of the model's class numbers"
            raise YolokitError(cause, remedy, file=path)
        log.warning("%s: %s. %d such detections are left out.", path, cause, sum(class_ids < 0))
    values = chain.from_iterable(result.bbox for result in results)
    xywh = np.fromiter(values, float, 4 * len(results)).reshape(-1, 4)
    scores = np.array([result.score for result in results], float)
    if not (np.isfinite(xywh).all() and np.isfinite(scores).all()):
        raise YolokitError("holds a box or a score that is not a finite number", file=path)
    found = Predictions(images, xywh_to_xyxy(xywh), scores, class_ids, xywh[:, 2] * xywh[:, 3])
    return found[np.flatnonzero(class_ids >= 0)]


def _image_positions(samples: Samples) -> dict[Id, int]:
    records = list(enumerate(samples.records))
    by_name: dict[Id, int] = {
        name(record.path): index for index, record in records for name in (stem_of, name_of)
    }
    return by_name | {str(record.id): index for index, record in records}


def write_results(path: Path, predictions: Predictions, samples: Samples) -> None:
    """Write detections under the dataset's own image and category ids."""
    image_ids = [index if r.id is None else r.id for index, r in enumerate(samples.records)]
    results = map(
        _Result,
        [image_ids[index] for index in predictions.image_index.tolist()],
        [samples.category_ids[class_id] for class_id in predictions.class_ids.tolist()],
        xyxy_to_xywh(predictions.boxes, 5).tolist(),
        predictions.scores.round(12).tolist(),
    )
    write_atomically(path, msgspec.json.encode(list(results)))

"""VOC's AP, the best threshold, causes and confusions, on cases that can be worked by hand."""

from types import SimpleNamespace

import numpy as np
import pytest

from yolokit.core.boxes import Size
from yolokit.data.dataset import ImageRecord, Objects, Samples
from yolokit.evaluation.predictions import Predictions
from yolokit.evaluation.scoring import score
from yolokit.evaluation.voc import voc_scores

A, B, C, FAR = [0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10], [70, 70, 80, 80]


def samples_of(images, **flags):
    """Each image is a list of (class, box)."""
    rows = [(index, box, c) for index, objects in enumerate(images) for c, box in objects]
    records = [ImageRecord(f"{i}.jpg", size=Size(200, 200), id=i) for i in range(len(images))]
    return Samples(records, Objects.of(*zip(*rows, strict=True), **flags), ("cat", "dog"), (1, 2))


def found(*rows):
    """Each row is (class, score, box)."""
    return SimpleNamespace(
        class_ids=np.array([row[0] for row in rows], int),
        scores=np.array([row[1] for row in rows], float),
        boxes=np.array([row[2] for row in rows], float).reshape(-1, 4),
    )


def test_the_published_voc_example(shared):
    def read(folder):
        for path in sorted((shared / "metrics" / folder).iterdir()):
            rows = [map(float, line.split()[1:]) for line in path.read_text().splitlines()]
            yield [(0, *score, [x, y, x + w, y + h]) for *score, x, y, w, h in rows]

    predictions = Predictions.collect(found(*rows) for rows in read("detections"))
    scores = voc_scores(samples_of(list(read("groundtruths"))), predictions, iou=0.3)
    assert (round(100 * scores.ap, 2), round(100 * scores.ap11, 2)) == (24.57, 26.84)


def test_difficult_objects_neither_count_nor_penalise():
    samples = samples_of([[(0, A), (0, B), (0, C)]], difficult=[False, True, True])
    result = score(samples, [found((0, 0.9, B), (0, 0.8, B), (0, 0.7, FAR), (0, 0.6, A))])
    assert (result.voc.ap, result.voc.ap11) == (0.5, 0.5)


def test_voc_does_not_fall_back_on_a_free_object_as_coco_does():
    result = score(samples_of([[(0, A), (0, [1, 0, 11, 10])]]), [found((0, 0.9, A), (0, 0.8, A))])
    assert (result.voc.ap, result["AP50"]) == (0.5, 1.0)


@pytest.mark.parametrize(
    ("cause", "rows", "lost"),
    [
        ("missed", [(0, 0.9, A)], 50 / 101),
        ("background", [(0, 0.9, FAR), (0, 0.8, A), (0, 0.7, B)], 1 / 3),
        ("wrong_class", [(0, 0.9, A), (1, 0.8, B)], 50 / 101),
        ("poor_box", [(0, 0.9, A), (0, 0.8, [20, 0, 23, 10])], 50 / 101),
        ("duplicate", [(0, 0.9, A), (0, 0.8, A), (0, 0.7, B)], 50 / 101 / 3),
    ],
)
def test_one_mistake_is_laid_to_its_cause_alone(cause, rows, lost):
    result = score(samples_of([[(0, A), (0, B)]]), [found(*rows)])
    assert {c: loss.count for c, loss in result.losses.items() if loss.count} == {cause: 1}
    assert result.losses[cause].ap50 == pytest.approx(lost) == 1 - result["AP50"]
    assert sum(loss.ap50 for loss in result.losses.values()) == pytest.approx(lost)


def test_best_threshold_and_confusions():
    rows = (0, 0.9, A), (0, 0.8, C), (1, 0.7, FAR), (0, 0.6, B), *[(0, 0.2, FAR)] * 3
    result = score(samples_of([[(0, A), (0, B), (1, C)], [(1, A)]]), [found(*rows), found()])
    assert vars(result.best_f1) == {"conf": 0.4, "f1": 0.5, "precision": 0.5, "recall": 0.5}
    assert result.confusions == {(0, 0): 2, (1, 0): 1, (1, -1): 1, (-1, 1): 1}


def test_no_detections():
    result = score(samples_of([[(0, A)]]), [found()]).to_json()
    assert (result["AP"], result["APl"], result["voc"]["AP"]) == (0, -1, 0)
    assert (result["best_f1"]["f1"], result["lost_AP50"]["missed"]) == (0, 1)

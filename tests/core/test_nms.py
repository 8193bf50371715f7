import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from yolokit import nms
from yolokit.core.nms import overlap


def crowd(seed, count, classes):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(-50, 200, (count, 2))
    boxes = np.hstack([corner, corner + rng.uniform(1, 90, (count, 2))]).astype(np.float32)
    return boxes, rng.random(count, np.float32), rng.integers(0, classes, count)


def one_at_a_time(boxes, scores, class_ids, threshold, beta):
    kept = []
    for index in np.argsort(-scores, kind="stable"):
        rivals = [other for other in kept if class_ids[other] == class_ids[index]]
        if not (overlap(boxes[rivals], boxes[index], beta) > threshold).any():
            kept.append(index)
    return kept


@pytest.mark.parametrize(("count", "classes"), [(50, 1), (4000, 1), (4000, 30)])
def test_matches_opencv(count, classes):
    boxes, scores, class_ids = crowd(1, count, classes)
    xywh = np.hstack([boxes[:, :2] + 50, boxes[:, 2:] - boxes[:, :2]]).astype(float)
    expected = cv2.dnn.NMSBoxesBatched(xywh, scores, class_ids.astype(np.int32), 0, 0.45)
    assert nms(boxes, scores, class_ids).tolist() == list(expected)


@given(
    st.integers(0, 999),
    st.sampled_from([0, 1, 2, 40, 700]),
    st.floats(0, 1),
    st.sampled_from([None, 0.6, 1.0]),
)
def test_matches_the_obvious_loop(seed, count, threshold, beta):
    boxes, scores, class_ids = crowd(seed, count, 3)
    scores, untouched = scores.round(2), boxes.copy()  # with ties
    expected = one_at_a_time(boxes, scores, class_ids, threshold, beta)
    assert nms(boxes, scores, class_ids, threshold, beta=beta).tolist() == expected
    assert nms(boxes, scores, class_ids, threshold, beta=beta, limit=9).tolist() == expected[:9]
    assert (boxes == untouched).all()


def test_greedynms_is_not_plain_iou():
    a, b = np.array([[0, 0, 10, 10], [3.5, 0, 13.5, 10]])
    assert overlap(a, b) == pytest.approx(65 / 135)
    assert overlap(a, b, 0.6) == pytest.approx(65 / 135 - (3.5**2 / (13.5**2 + 100)) ** 0.6)

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import yolokit
from yolokit.core.arrays import sigmoid
from yolokit.core.boxes import Size
from yolokit.core.heads import Head, Priors, decode_boxes, encode_boxes, flatten_heads
from yolokit.core.letterbox import Placement
from yolokit.core.scoring import MAX_PROPOSALS

SIZE = Size(128, 128)


@pytest.fixture
def reference(shared):
    data = np.load(shared / "reference" / "decode-nms.npz")
    heads = [Head(data["anchors"].tolist(), mask.tolist(), 3) for mask in data["masks"]]
    return data, heads, [data[f"head{n}"] for n in range(3)]


def test_decoding_matches_bubbliiiing(reference):
    data, heads, outputs = reference
    grids = [Size(*output.shape[:1:-1]) for output in outputs]
    logits = flatten_heads(outputs, 3)
    ours = np.dstack(
        [decode_boxes(logits, Priors.lay_out(heads, grids, SIZE)) / 128, sigmoid(logits[..., 4:])]
    )
    # Theirs are numbered anchor first, ours cell first.
    counts = [3 * grid.width * grid.height for grid in grids]
    order = np.concatenate(
        [
            part.reshape(-1, 3).T.ravel()
            for part in np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])
        ]
    )
    np.testing.assert_allclose(ours[:, order], data["decoded"], rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("image", [0, 1])
@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
def test_public_functions_match_bubbliiiing(reference, resize, image):
    data, heads, outputs = reference
    _, placement = yolokit.letterbox(np.zeros((480, 640, 3), np.uint8), 128, resize)
    boxes, scores, class_ids = yolokit.decode(
        [out[image] for out in outputs], heads, SIZE, conf=0.5
    )
    kept = yolokit.nms(boxes, scores, class_ids, 0.4)
    rows = np.column_stack([placement.to_image(boxes), scores, class_ids])[kept]
    expected = data[f"{resize}{image}"]
    np.testing.assert_allclose(rows, expected[np.argsort(-expected[:, 4])], rtol=1e-5, atol=2e-4)


@given(
    st.integers(0, 999),
    st.sampled_from([1, 1.05, 2]),
    st.booleans(),
    st.sampled_from(["yolo", "region"]),
)
def test_encode_inverts_decode_on_numpy_and_torch(seed, scale_xy, new_coords, kind):
    head = Head([(3, 5), (20, 9)], [1, 0], 1, scale_xy, new_coords, kind)
    priors = Priors.lay_out([head], [Size(5, 3)], Size(160, 48))
    logits = np.random.default_rng(seed).normal(size=(len(priors), 4)).astype(np.float32)
    boxes = decode_boxes(logits, priors)
    expected = sigmoid(logits) if new_coords else np.hstack([sigmoid(logits[:, :2]), logits[:, 2:]])
    assert boxes.dtype == np.float32
    np.testing.assert_allclose(encode_boxes(boxes, priors), expected, atol=1e-5)
    on_torch = decode_boxes(torch.tensor(logits), priors.converted(torch.tensor))
    np.testing.assert_allclose(on_torch, boxes, rtol=1e-5, atol=1e-4)


def one_cell(*logits):
    return [np.array(logits, np.float32)[:, None, None]], [Head([(10, 20)], [0], len(logits) - 5)]


def test_one_label_a_box_unless_multi_label():
    job = *one_cell(0, 0, 0, 0, np.log(9), np.log(4), np.log(7 / 3)), (32, 32)
    boxes, scores, class_ids = yolokit.decode(*job)
    assert (boxes.tolist(), class_ids.tolist()) == ([[11, 6, 21, 26]], [0])
    assert scores == pytest.approx([0.72])
    assert yolokit.decode(*job, multi_label=True)[1] == pytest.approx([0.72, 0.63])


def test_extreme_logits_give_a_finite_box():
    with np.errstate(over="raise", invalid="raise"):
        boxes, _, _ = yolokit.decode(*one_cell(-200, 200, 100, 100, 200, 200), (32, 32))
    assert len(boxes) == 1 and np.isfinite(boxes).all()


def test_the_cap_keeps_the_best_proposals():
    output = np.random.default_rng(0).normal(size=(85, 30, 30)).astype(np.float32)
    _, scores, _ = yolokit.decode([output], [Head([(9, 9)], [0], 80)], (240, 240), 0.001, True)
    everything = np.sort((sigmoid(output[4]) * sigmoid(output[5:])).ravel())
    np.testing.assert_allclose(np.sort(scores), everything[-MAX_PROPOSALS:], rtol=1e-6)


def test_outputs_in_the_wrong_layout_are_named():
    with pytest.raises(yolokit.YolokitError, match=r"\[6\] channels"):
        yolokit.decode([np.zeros((13, 13, 6))], [Head([(9, 9)], [0], 1)], (416, 416))


sides = st.integers(1, 5000)


@given(
    sides,
    sides,
    st.sampled_from([(416, 416), (608, 352)]),
    st.sampled_from(["stretch", "letterbox"]),
)
def test_placement_takes_the_whole_image_there_and_back(width, height, size, resize):
    placement = Placement.plan(Size(width, height), Size(*size), resize)
    whole = np.array([0, 0, width, height], np.float32)
    x1, y1, x2, y2 = placed = placement.to_input(whole)
    assert placed == pytest.approx(placed.round(), abs=1e-3)
    assert abs(x1 - (size[0] - x2)) <= 1.001 and abs(y1 - (size[1] - y2)) <= 1.001
    assert max((x2 - x1) / size[0], (y2 - y1) / size[1]) == pytest.approx(1)
    assert placement.to_image(placed) == pytest.approx(whole, abs=2e-3)


@pytest.mark.parametrize(("width", "height"), [(3775, 1571), (1000, 333), (330, 330), (700, 2900)])
def test_a_painted_box_comes_back_within_half_a_network_pixel(width, height):
    box = np.array([0.31 * width, 0.22 * height, 0.77 * width, 0.93 * height]).astype(int)
    image = np.zeros((height, width, 3), np.uint8)
    image[box[1] : box[3], box[0] : box[2]] = 255
    fitted, placement = yolokit.letterbox(image, 416, fill=0)
    rows, columns = np.nonzero(fitted[..., 0] > 127)
    seen = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1], np.float32)
    assert np.abs(placement.to_image(seen) - box).max() <= 0.51 * max(width, height) / 416

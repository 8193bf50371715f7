import io
import pickle
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from PIL import Image

import yolokit
from tests.support.pictures import scene
from yolokit.media.images import encode_image, read_image


@pytest.fixture(scope="module")
def detector(small_model):
    return yolokit.load(small_model, precision="float32", conf=0.15)


@pytest.fixture(scope="module")
def real(real_model):
    return yolokit.load(real_model(), precision="float32")


def assert_same(found, expected, pixels=0.01, score=1e-4):
    assert len(expected) and found.labels == expected.labels
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=pixels)
    np.testing.assert_allclose(found.scores, expected.scores, atol=score)


def test_every_kind_of_argument_gives_the_same(detector, photo):
    expected, array = detector(photo), read_image(photo)
    mirrored_view = np.ascontiguousarray(array[:, ::-1, ::-1])[:, ::-1, ::-1]
    with Image.open(photo) as pillow:
        for found in detector([str(photo), photo.read_bytes(), pillow, array, mirrored_view]):
            assert_same(found, expected)
    assert detector([]) == []


def test_results_keep_the_public_contract(detector):
    found = detector(scene(500, 200))
    assert found.boxes.dtype == found.scores.dtype == np.float32
    assert (np.diff(found.scores) <= 0).all() and found.scores.min() > 0.15
    assert (found.boxes >= 0).all() and (found.boxes <= [500, 200, 500, 200]).all()
    nothing = detector(scene(500, 200), conf=1)
    assert nothing.boxes.shape == (0, 4) and nothing.labels == [] and nothing.draw().any()


def test_boxes_wholly_in_the_letterbox_bars_are_dropped(small_model):
    found = yolokit.load(small_model, resize="letterbox", conf=0.01, iou=1)(scene(600, 40))
    assert len(found) and (found.boxes[:, 2:] > found.boxes[:, :2]).all()


def test_class_filter_and_limit(detector):
    image = scene(320, 240)
    everything = detector(image)
    assert_same(detector(image, classes=["dog", 2]), everything[everything.class_ids > 0])
    assert_same(detector(image, max_detections=2), everything[:2])
    with pytest.raises(yolokit.YolokitError, match=r"no class 'Dog'.*dog"):
        detector(image, classes="Dog")


@pytest.mark.parametrize("bad", [np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8), 7, b"text"])
def test_what_is_no_image_is_named(detector, bad):
    with pytest.raises(yolokit.YolokitError, match="image"):
        detector(bad)


@pytest.mark.parametrize("engine", ["openvino", "onnxruntime", "torch"])
def test_threads_share_a_detector_and_it_pickles(small_model, engine):
    detector = yolokit.load(small_model, engine=engine, precision="float32", conf=0.1)
    images = [scene(200, 150, seed) for seed in range(20)]
    expected = [detector(image) for image in images]
    with ThreadPoolExecutor(6) as pool:
        threaded = list(pool.map(detector, images * 3))
    unpickled = list(pickle.loads(pickle.dumps(detector)).stream(iter(images)))
    for found, wanted in zip(threaded + unpickled, expected * 4, strict=True):
        assert_same(found, wanted)


def test_results_convert_and_show_themselves(detector, photo):
    found = detector(photo)
    converted = found.to_supervision()
    assert (converted.xyxy == found.boxes).all() and list(converted["class_name"]) == found.labels
    assert Image.open(io.BytesIO(found._repr_jpeg_())).size == (320, 240)
    assert sum(found.counts().values()) == len(found.crops()) == len(found)


def test_drawing_leaves_the_callers_array_alone(detector):
    image = scene(320, 240)
    assert (detector(image).draw() != image).any() and (image == scene(320, 240)).all()


def test_a_stream_raises_or_reports_an_unreadable_file(detector, photo):
    source, errors = [photo, photo.with_name("missing.jpg"), photo], []
    assert len(list(detector.stream(source, on_error=errors.append))) == 2
    assert "missing.jpg" in str(errors[0])
    with pytest.raises(yolokit.YolokitError, match=r"missing\.jpg"):
        list(detector.stream(source))


@pytest.mark.parametrize("size", [(4000, 3000), (5303, 3977)])
def test_a_large_jpeg_and_its_array_give_the_same_boxes(shared, real, size):
    small = read_image(shared / "media/photos/dog.jpg")
    jpeg = encode_image(cv2.resize(small, size, interpolation=cv2.INTER_CUBIC))
    found = real(jpeg, conf=0.5)
    assert_same(found, real(read_image(jpeg), conf=0.5), pixels=6, score=0.02)
    dog = found.boxes[found.labels.index("dog")] * 768 / size[0]
    assert dog == pytest.approx(real(small, classes="dog").boxes[0], abs=8)
    assert found.size == size and found.draw().shape[:2] == size[::-1]


def test_real_exif_photos_come_out_upright(shared):
    upright, *turned = (read_image(path) for path in sorted((shared / "media/exif").iterdir()))
    assert all(np.abs(image.astype(int) - upright).mean() < 5 for image in turned)  # mirrored: 74


def test_saving_in_an_unknown_format_is_an_ordinary_error(small_model, photo, tmp_path):
    with pytest.raises(yolokit.YolokitError, match=r"Use \.jpg"):
        yolokit.load(small_model)(photo).save(tmp_path / "drawn.txt")

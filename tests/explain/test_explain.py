import json
import re

import numpy as np
import pytest

import yolokit
from tests.support.models import SMALL_CFG, write_model
from tests.support.painted import NAMES, labelled, paint, painted_detector
from tests.support.pictures import scene
from yolokit.core.boxes import Size
from yolokit.core.boxes import iou as box_iou
from yolokit.explanation.labels import Labels
from yolokit.explanation.targets import lessons
from yolokit.explanation.trace import Trace
from yolokit.media.frames import Frame
from yolokit.media.images import encode_image

BOX = (20, 20, 80, 80)
RED, GREEN = (0.99, 0.01, 0.01), (0.01, 0.99, 0.01)


def facts_of(html):
    return json.loads(re.search(r'id="facts">(.*?)</script>', html)[1])


@pytest.mark.parametrize(
    "options",
    [{}, {"resize": "letterbox", "multi_label": True}, {"classes": ["dog"], "max_detections": 5}],
)
@pytest.mark.parametrize("nms_kind", ["default", "greedynms"])
def test_every_slider_position_shows_what_detect_gives(tmp_path, photo, options, nms_kind):
    cfg = SMALL_CFG.replace("[yolo]", f"[yolo]\nnms_kind={nms_kind}")
    detector = yolokit.load(
        write_model(tmp_path / "m.weights", cfg, ["cat", "dog", "bird"]), **options
    )
    facts = facts_of(yolokit.explain(detector, photo).html)
    boxes = facts["boxes"]
    for iou, fates, overlaps in zip(
        facts["iouSteps"], facts["fates"], facts["overlaps"], strict=True
    ):
        for conf in (0.01, 0.25):
            kept = [
                b["inImage"]
                for b, fate in zip(boxes, fates, strict=True)
                if fate == -1 and b["score"] > conf
            ]
            np.testing.assert_allclose(kept, detector(photo, conf=conf, iou=iou).boxes, atol=0.011)
        for row, rival in enumerate(fates):
            if rival >= 0:
                assert rival < row and fates[rival] == -1 and overlaps[row] >= iou - 1e-3
                assert boxes[rival]["classId"] == boxes[row]["classId"]
        assert "max_detections" in options or -3 not in fates


@pytest.mark.parametrize(
    ("seen", "cause", "words", "remedy"),
    [
        ([(BOX, 0.9, RED)], "found", "score 0.89 and IoU 1.00", None),
        ([(BOX, 0.2, RED)], "score too low", "0.2 × class 0.99", {"conf": 0.19}),
        ([(BOX, 0.9, (0.5, 0.9, 0))], "wrong class", "taken for green", {"multi_label": True}),
        ([(BOX, 0.9, (0.1, 0.9, 0))], "wrong class", "green", {"conf": 0.08, "multi_label": True}),
        ([((20, 20, 80, 40), 0.9, RED)], "poor box", "IoU 0.33", None),
        ([], "poor box", "No candidate fits", None),
        (
            [((20, 20, 80, 104), 0.6, RED), ((20, 34, 80, 124), 0.9, RED)],
            "suppressed",
            "by red 0.89 at (20, 34)–(80, 124): their overlap is 0.67",
            {"iou": 0.7},
        ),
    ],
)
def test_the_cause_of_a_miss(tmp_path, seen, cause, words, remedy):
    image = labelled(tmp_path, paint(128, 128, []), [(BOX, 0)])
    detector = painted_detector(lambda pixels: seen)
    (verdict,) = yolokit.explain(detector, image, tmp_path).verdicts
    assert (verdict.cause, words in verdict.sentence) == (cause, True), verdict
    assert remedy is None or verdict.remedy == pytest.approx(remedy, abs=0.011)


def test_small_filtered_and_unknown_objects(tmp_path):
    objects = [((500, 500, 524, 524), 0), ((10, 10, 300, 300), 1), ((700, 700, 900, 900), 3)]
    image = labelled(tmp_path, paint(1024, 1024, objects[:2]), objects, (*NAMES, "<i>owl"))
    result = yolokit.explain(painted_detector(classes=["red"]), image, tmp_path)
    assert [(verdict.cause, verdict.flags) for verdict in result.verdicts] == [
        ("too small", "--tile 512"),
        ("filtered out", ""),
        ("unknown class", ""),
    ]
    assert "3×3 pixels" in result.html and "<i>" not in result.html


def test_remedies_work_on_real_images(real_model, shared):
    detector = yolokit.load(real_model())
    dataset = yolokit.open_dataset(shared / "datasets" / "coco206")
    (samples,) = dataset.splits.values()
    remedies = 0
    for sample in samples[:6]:
        for verdict in yolokit.explain(detector, sample.image, dataset).verdicts:
            if verdict.remedy:
                found = detector(sample.image, **verdict.remedy)
                own = found[found.class_ids == samples.names.index(verdict.label)]
                assert box_iou(own.boxes, np.array(verdict.box)).max() >= 0.5
                remedies += 1
    assert remedies >= 5


def test_targets_decode_to_the_labelled_box(small_model):
    detector = yolokit.load(small_model, resize="letterbox")
    trace = Trace.record(detector, Frame(scene(400, 200)))
    boxes = np.array([[30, 20, 190, 150], [300, 100, 340, 150]], np.float32)
    for box, by_recipe in zip(
        boxes, lessons(trace, Labels(boxes, ["a", "b"], np.arange(2))), strict=True
    ):
        assert [len(by_recipe[recipe].positives) for recipe in ("classic", "darknet")] == [2, 1]
        for lesson in by_recipe.values():
            priors = detector.priors[lesson.positives]
            centres = (priors.cell_xy + lesson.targets[:, :2]) * priors.stride_xy
            halves = priors.anchor_wh * np.exp(lesson.targets[:, 2:]) / 2
            decoded = trace.to_image(np.hstack([centres - halves, centres + halves]))
            np.testing.assert_allclose(decoded, np.broadcast_to(box, decoded.shape), atol=0.01)
            assert not set(lesson.ignored) & set(lesson.positives)
    assert trace.placement.resized == Size(96, 48)


def test_darknet_ignores_a_second_good_box():
    detector = painted_detector(
        lambda _: [((22, 22, 84, 84), 0.1, RED), ((30, 30, 84, 84), 0.1, GREEN)]
    )
    trace = Trace.record(detector, Frame(paint(128, 128, [])))
    (by_recipe,) = lessons(trace, Labels(np.array([BOX], np.float32), ["red"], np.zeros(1, int)))
    good = set(np.flatnonzero(trace.objectness > 0.05))
    darknet = by_recipe["darknet"]
    assert set(darknet.ignored) == good - set(darknet.positives) != set()


def test_the_command_keeps_each_images_page(run, small_model, photo, tmp_path):
    namesake = tmp_path / "other" / photo.name
    namesake.parent.mkdir()
    namesake.write_bytes(encode_image(scene(90, 70)))
    for image in (photo, namesake, photo):
        outcome = run("explain", small_model, image, "--out", tmp_path / "out")
        assert (outcome.status, outcome.out[:15]) == (0, "240 candidates,")
    pages = sorted((tmp_path / "out").glob("*.html"))
    assert [facts_of(page.read_text("utf-8"))["imageSize"] for page in pages] == [
        [90, 70],
        [320, 240],
    ]


def test_an_image_from_elsewhere_is_refused(run, small_model, photo, tmp_path):
    (folder := tmp_path / "data").mkdir()
    labelled(folder, scene(128, 128), [(BOX, 0)], ["cat"])
    outcome = run("explain", small_model, photo, "--data", folder, "--out", tmp_path / "out")
    assert (outcome.status, "not an image of the dataset" in outcome.err) == (1, True)
    assert not (tmp_path / "out").exists()

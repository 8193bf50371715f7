"""`yolokit.evaluate` and `yolokit eval`, on labels that the model itself made."""

import json

import pytest

import yolokit
from tests.support.datasets import IMAGE, ROW, build, coco, picture, voc

RESULT = {"image_id": "a", "category_id": 1, "bbox": [80, 30, 40, 40], "score": 0.9}


@pytest.fixture(scope="module")
def detector(small_model):
    return yolokit.load(small_model, precision="float32")


@pytest.fixture(scope="module")
def own_labels(detector, tmp_path_factory):
    """The model's surest boxes, under other spellings and in another class order."""
    files = {}
    for seed in range(3):
        found = detector(picture(seed), conf=0.001, multi_label=True, max_detections=100)
        found = found[found.scores > 0.3]
        objects = zip(map(str.upper, found.labels), found.boxes.tolist(), strict=True)
        files |= {f"{seed}.jpg": picture(seed), f"{seed}.xml": voc(*objects)}
    return build(tmp_path_factory.mktemp("own"), files)


def test_a_model_finds_its_own_boxes(detector, own_labels):
    result = yolokit.evaluate(detector, own_labels)
    assert (result["AP"], result.best_f1.f1) == (1, 1)
    assert detector.settings.conf == 0.25
    assert callable(yolokit.evaluate)
    name = next(iter(result.per_class))
    assert yolokit.evaluate(detector, own_labels, classes=[name.lower()]).per_class == {name: 1}


def test_the_command_writes_results_that_score_the_same(small_model, own_labels, tmp_path, run):
    status, out, _ = run(
        "eval", small_model, own_labels, "--out", tmp_path, "--precision", "float32"
    )
    assert status == 0
    assert "Best F1: 100.0 at --conf" in out
    written = json.loads((tmp_path / "metrics.json").read_text())
    again = run("eval", tmp_path / "detections.json", own_labels, "--json", "--out", tmp_path)
    assert json.loads(again.out)["per_class"] == written["per_class"]


def test_unmatched_classes_are_named(small_model, tmp_path, run):
    files = {"a.jpg": IMAGE, "a.txt": ROW + "1 0.2 0.2 0.1 0.1", "classes.txt": "yak\nDog"}
    status, _, err = run("eval", small_model, build(tmp_path, files))
    assert status == 0
    assert "no class for 'yak'" in err
    assert "the model's 'cat', 'bird'" in err
    status, _, err = run("eval", small_model, build(tmp_path, {"classes.txt": "yak\ngnu"}))
    assert status == 1
    assert "no name in common" in err
    (tmp_path / "classes.txt").unlink()
    assert "by number" in run("eval", small_model, tmp_path).err


@pytest.mark.parametrize(
    ("results", "flags", "status", "text"),
    [
        ([RESULT], [], 0, '"AP": 1.0'),
        ([], [], 0, '"AP": 0.0'),
        ([RESULT | {"image_id": 7}], [], 1, "image 7 is not in this split"),
        ([RESULT | {"category_id": 0}], [], 1, "Number the classes from 1"),
        ([RESULT | {"bbox": [1, 2]}], [], 1, "$[0].bbox"),
        ([RESULT], ["--conf", 0.5], 2, "conf cannot apply"),
        ([RESULT], ["--split", "val"], 1, "no split called 'val'"),
    ],
)
def test_results_files(tmp_path, run, results, flags, status, text):
    build(tmp_path, {"set/a.jpg": IMAGE, "set/a.txt": ROW, "results.json": results})
    outcome = run("eval", tmp_path / "results.json", tmp_path / "set", "--json", *flags)
    assert outcome.status == status
    assert text in outcome.out + outcome.err


def test_classes_are_not_matched_by_number_across_a_gap(small_model, tmp_path, run):
    files = {"set/a.jpg": IMAGE, "set/a.txt": ROW, "numbers.names": "0\n1\n2"}
    build(tmp_path, files | {"set/classes.txt": "animals\ncat\ndog\nbird"})
    outcome = run("eval", small_model, tmp_path / "set", "--names", tmp_path / "numbers.names")
    assert outcome.status == 1 and "3 classes cannot be matched to the dataset's 4" in outcome.err


@pytest.mark.parametrize(("stray", "status"), [(0, 1), (7, 0)])
def test_results_numbered_from_zero_are_refused(tmp_path, run, stray, status):
    labels = coco({1: "a.jpg"}, {1: "cat", 2: "dog"}, [(1, 1), (1, 2)])
    results = [RESULT, RESULT | {"category_id": stray}]
    build(tmp_path, {"set/a.jpg": IMAGE, "set/labels.json": labels, "results.json": results})
    outcome = run("eval", tmp_path / "results.json", tmp_path / "set")
    assert outcome.status == status and f"category {stray}" in outcome.err

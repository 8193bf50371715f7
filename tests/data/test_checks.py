import json

import cv2
import numpy as np
import pytest

import yolokit
from tests.support.datasets import IMAGE, ROW, build, picture, places
from yolokit.data.anchors import coverage, fit_anchors, model_anchors
from yolokit.data.classes import match_names
from yolokit.data.splits import scoring_split, training_split
from yolokit.media.images import encode_image, read_image


@pytest.fixture
def flawed(tmp_path):
    smaller = cv2.resize(read_image(picture(101)), (150, 75), interpolation=cv2.INTER_AREA)
    images = {
        "train/a": picture(100),
        "train/b": picture(101),
        "train/copy": picture(100),
        "train/cut": picture(102)[:900],
        "val/fine": picture(103),
        "val/resized": encode_image(smaller),
        "val/same": picture(100),
    }
    files = {f"{name}.jpg": data for name, data in images.items()}
    files |= {f"{name}.txt": ROW for name in images} | {"classes.txt": "cat\ndog"}
    files["train/b.txt"] = ROW + "0 0.5 0.5 0.005 0.3\n0 0.5 0.5 1 0.03\n"
    return build(tmp_path / "set", files)


def test_findings(flawed):
    assert places(yolokit.check(flawed).findings) == [
        ("duplicate_image", "copy.jpg", None),
        ("empty_class", "set", None),
        ("leak", "resized.jpg", None),
        ("leak", "same.jpg", None),
        ("no_anchor", "b.txt", 3),
        ("small_object", "b.txt", 2),
        ("unreadable_image", "cut.jpg", None),
    ]
    assert "small_object" not in {
        finding.kind for finding in yolokit.check(flawed, size=1024).findings
    }


def test_the_command_changes_nothing(flawed, tmp_path, run):
    def state():
        return {path: path.stat().st_mtime_ns for path in flawed.rglob("*")}

    before = state()
    status, out, _ = run("check", flawed, "--json", "--out", tmp_path / "report")
    result = json.loads(out)
    assert (status, result["format"], result["classes"]) == (0, "yolo", ["cat", "dog"])
    assert result["splits"] == {
        "train": {"images": 4, "boxes": 6},
        "val": {"images": 3, "boxes": 3},
    }
    assert {tuple(problem) for problem in result["problems"]} == {
        ("file", "line", "kind", "message")
    }
    assert [path.name for path in (tmp_path / "report").iterdir()] == ["check.html"]
    status, out, _ = run("check", flawed, "--strict")
    assert status == 1
    assert "b.txt:2: this 'cat' is" in out
    assert state() == before


def test_a_seeded_split_where_there_is_none(tmp_path):
    files = {f"{i}.jpg": picture(0) for i in range(30)} | {
        f"{i}.txt": f"{i}{ROW[1:]}" for i in range(30)
    }
    dataset = yolokit.open_dataset(build(tmp_path, files))

    def drawn(seed):
        split = training_split(dataset, seed)
        assert split.seed == seed
        assert all(int(s.image.stem) == s.class_ids[0] for s in [*split.train, *split.val])
        return {s.image for s in split.train}, {s.image for s in split.val}

    train, val = drawn(0)
    assert (len(train), len(val), train & val) == (27, 3, set())
    assert drawn(0) == (train, val) != drawn(1)


def test_the_datasets_own_split(flawed):
    dataset = yolokit.open_dataset(flawed)
    split = training_split(dataset)
    assert (len(split.train), len(split.val), split.seed) == (4, 3, None)
    assert scoring_split(dataset) == scoring_split(dataset, "valid") == "val"
    with pytest.raises(yolokit.YolokitError, match="Choose from train, val"):
        scoring_split(dataset, "test")


@pytest.mark.parametrize(
    ("names", "targets", "expected"),
    [
        (["motorbike", "sofa", "yak"], ["couch", "motorcycle"], [1, 0, -1]),
        (["pottedplant", "tvmonitor", "Hot_Dog"], ["hot dog", "TV", "potted plant"], [2, 1, 0]),
        (["a", "A"], ["A", "a"], [1, 0]),
        (["sofa", "couch"], ["couch"], [-1, 0]),
        (["C+", "1-1"], ["C", "11"], [-1, -1]),
    ],
)
def test_names_match_by_meaning(names, targets, expected):
    assert match_names(names, targets).tolist() == expected


def test_k_means_finds_planted_shapes():
    planted = np.array([[10, 12], [20, 80], [90, 30], [200, 220]])
    boxes = planted.repeat(300, axis=0) * np.random.default_rng(0).lognormal(0, 0.05, (1200, 2))
    np.testing.assert_allclose(fit_anchors(boxes, 4), planted, rtol=0.02)
    assert (fit_anchors(boxes, 9) == fit_anchors(boxes, 9)).all()
    assert fit_anchors(np.array([[20.0, 20.0]]), 3).tolist() == [[20, 20]] * 3


def test_coverage():
    found = coverage(np.array([[10.0, 10], [10, 30], [10, 50]]), np.array([[10.0, 10]]))
    assert list(vars(found).values()) == pytest.approx([(1 + 1 / 3 + 1 / 5) / 3, 1 / 3, 2 / 3])


def test_anchors_are_in_input_pixels(tmp_path, run):
    build(tmp_path, {"a.jpg": IMAGE, "a.txt": ROW})
    result = json.loads(run("anchors", tmp_path, "--size", "640x320", "--count", 1, "--json").out)
    assert result["anchors"] == [[128, 128]]
    assert result["before"]["mean_iou"] < result["after"]["mean_iou"] == pytest.approx(1)
    assert (
        "anchors = 64,128\n"
        in run("anchors", tmp_path, "--size", 320, "--resize", "stretch", "--count", 1).out
    )
    assert (
        yolokit.anchors(tmp_path, size=320, resize="letterbox").anchors.tolist() == [[64, 64]] * 9
    )


def test_region_anchors_are_scaled_from_cells(real_model):
    model = yolokit.load(real_model("yolo-lite-voc"), engine="onnxruntime").model
    stride = model.size.width / model.graph.grids(model.size)[0].width
    assert model_anchors(model)[0] == pytest.approx(
        np.multiply(model.graph.heads[0].anchors[0], stride)
    )

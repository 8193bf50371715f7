import json
from xml.etree import ElementTree

import numpy as np
import pytest
from pycocotools.coco import COCO

import yolokit
from tests.support.datasets import BOX, IMAGE, ROW, build, coco, contents, voc

TARGETS = ["yolo", "voc", "coco"]
NAMES = ["../../up", "<b>&猫", "no", "=1+1"]


@pytest.fixture
def awkward(tmp_path):
    """Names that clash, and names that are markup or paths."""
    images = {3: "x/1.jpg", 5: "y/1.jpg", 8: "y/1.png"}
    document = coco(
        images, dict(enumerate(NAMES)), [(3, 0), (5, 1, {"bbox": [0.25, 1, 9.5, 3]}), (5, 2)]
    )
    files = {f"train/{name}": IMAGE for name in images.values()} | {"val/1.jpg": IMAGE}
    validation = coco({3: "../../val/1.jpg"}, dict(enumerate(NAMES)), [(3, 1)])
    return build(tmp_path / "in", files | {"train.json": document, "val.json": validation})


def by_picture(dataset):
    return {
        (split, sample.image.read_bytes()): (
            sample.boxes.round(3).tolist(),
            sample.class_ids.tolist(),
        )
        for split, samples in dataset.splits.items()
        for sample in samples
    }


@pytest.mark.parametrize("target", TARGETS)
def test_round_trip(awkward, tmp_path, target, run):
    assert run("convert", awkward, "--to", target, "--out", tmp_path / "out").status == 0
    result = yolokit.open_dataset(tmp_path / "out")
    assert (result.format, list(result.names), result.findings) == (target, NAMES, [])
    assert by_picture(result) == by_picture(yolokit.open_dataset(awkward))
    assert len(by_picture(result)) == 4
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out"]


@pytest.mark.parametrize("target", TARGETS)
def test_data_without_splits_stays_so(tmp_path, target):
    source = build(tmp_path / "in", {"a.jpg": IMAGE, "a.txt": ROW, "classes.txt": "cat"})
    yolokit.convert(source, target, tmp_path / "out")
    assert contents(yolokit.open_dataset(tmp_path / "out")) == {"all": {"a.jpg": [("cat", *BOX)]}}


@pytest.mark.parametrize("target", TARGETS)
def test_supervision_reads_the_output(shared, tmp_path, target):
    import supervision

    source = yolokit.convert(shared / "datasets/voc100/labelme", target, tmp_path)
    reader, places = {
        "yolo": ("from_yolo", ["images/all", "labels/all", "data.yaml"]),
        "voc": ("from_pascal_voc", ["JPEGImages", "Annotations"]),
        "coco": ("from_coco", ["images/all", "annotations/instances_all.json"]),
    }[target]
    theirs = getattr(supervision.DetectionDataset, reader)(*(str(tmp_path / p) for p in places))
    found = {path.rpartition("/")[2]: boxes for path, boxes in theirs.annotations.items()}
    assert len(found) == 10
    for sample in source.splits["all"]:
        boxes = found[sample.image.name]
        offset = [1, 1, 0, 0] if target == "voc" else 0  # supervision counts VOC's pixels from 1
        np.testing.assert_allclose(boxes.xyxy + offset, sample.boxes, atol=1e-3)
        assert [theirs.classes[c] for c in boxes.class_id] == [
            source.names[c] for c in sample.class_ids
        ]


def test_coco_keeps_everything(tmp_path):
    more = {"id": 77, "area": 12.5, "iscrowd": 1, "segmentation": [[1, 2, 3, 4, 5, 6]], "note": "x"}
    document = coco({0: "a.jpg"}, {0: "pets", 7: "dog"}, [(0, 7, more)])
    document |= {"info": {"year": 2020}, "licenses": [{"id": 1}]}
    document["categories"][1]["supercategory"] = "pets"
    document["images"][0]["license"] = 1
    yolokit.convert(
        build(tmp_path / "in", {"a.jpg": IMAGE, "x.json": document}), "coco", tmp_path / "out"
    )
    assert COCO(tmp_path / "out/annotations/instances_all.json").dataset == document


def test_voc_flags_survive_a_trip_through_coco(tmp_path):
    more = "<pose>Left</pose><truncated>1</truncated><difficult>1</difficult>"
    source = build(tmp_path / "in", {"a.jpg": IMAGE, "a.xml": voc(("cat", BOX, more))})
    yolokit.convert(source, "coco", tmp_path / "coco")
    yolokit.convert(tmp_path / "coco", "voc", tmp_path / "voc")
    (found,) = ElementTree.parse(tmp_path / "voc/Annotations/a.xml").iter("object")
    tags = ["pose", "truncated", "difficult", "bndbox/xmin"]
    assert [found.findtext(tag) for tag in tags] == ["Left", "1", "1", "80"]


def test_polygons_reach_coco(tmp_path):
    source = build(tmp_path / "in", {"a.jpg": IMAGE, "a.txt": "0 0.4 0.3 0.6 0.4 0.5 0.7"})
    yolokit.convert(source, "coco", tmp_path / "out")
    (entry,) = json.loads((tmp_path / "out/annotations/instances_all.json").read_text())[
        "annotations"
    ]
    assert entry["segmentation"] == [[80, 30, 120, 40, 100, 70]]


def test_crowds(tmp_path, run):
    document = coco({1: "a.jpg"}, {1: "cat"}, [(1, 1), (1, 1, {"iscrowd": 1})])
    source = build(tmp_path / "in", {"a.jpg": IMAGE, "x.json": document})
    assert (
        "1 such objects are left out"
        in run("convert", source, "--to", "yolo", "--out", tmp_path / "y").err
    )
    yolokit.convert(source, "voc", tmp_path / "voc")
    assert yolokit.open_dataset(tmp_path / "voc").splits["all"][0].crowd.tolist() == [False, True]


def test_nothing_is_replaced_or_left_half_done(awkward, tmp_path, monkeypatch):
    with pytest.raises(yolokit.YolokitError, match="is in use"):
        yolokit.convert(awkward, "coco", awkward)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("shutil.copyfile", full_disk)
    with pytest.raises(yolokit.YolokitError, match="No space"):
        yolokit.convert(awkward, "voc", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_boxes_of_unknown_classes_are_not_dropped_on_the_way(tmp_path):
    files = {"a.jpg": IMAGE, "a.txt": ROW + "1 0.5 0.5 0.1 0.1", "classes.txt": "cat"}
    with pytest.raises(yolokit.YolokitError, match="class 1 does not exist"):
        yolokit.convert(build(tmp_path / "in", files), "coco", tmp_path / "out")

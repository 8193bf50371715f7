"""Folders as different tools and people lay them out."""

import pytest

import yolokit
from tests.support.datasets import BOX, IMAGE, ROW, build, coco, contents, places, voc

CAT = [("cat", *BOX)]
XML = voc(("cat", BOX))
ROBOFLOW = {
    "train/images/a.jpg": IMAGE,
    "train/labels/a.txt": ROW,
    "valid/images/b.jpg": IMAGE,
    "valid/labels/b.txt": ROW,
}
ULTRALYTICS = {
    "images/train/a.jpg": IMAGE,
    "labels/train/a.txt": ROW,
    "images/val/b.jpg": IMAGE,
    "labels/val/b.txt": ROW,
}
FLAT = {"obj/a.jpg": IMAGE, "obj/a.txt": ROW, "obj/b.jpg": IMAGE, "obj/b.txt": ROW}
DEVKIT = {
    "VOCdevkit/VOC2007/JPEGImages/a.jpg": IMAGE,
    "VOCdevkit/VOC2007/JPEGImages/b.jpg": IMAGE,
}
A_JSON = coco({1: "a.jpg"}, {1: "cat"}, [(1, 1)])
B_JSON = coco({1: "b.jpg"}, {5: "cat"}, [(1, 5)])


def index(train, val, more=""):
    return {"data.yaml": f"{more}train: {train}\nval: {val}\nnames: [cat]\n"}


def labelme(name):
    return {"shapes": [{"label": "cat", "points": [BOX[2:], BOX[:2]]}], "imagePath": name}


def cvat(name, subset):
    box = '<box label="cat" xtl="80" ytl="30" xbr="120" ybr="70"/>'
    return f'<image id="0" name="{name}" subset="{subset}">{box}</image>'


TWO_SPLITS = {
    "roboflow": ROBOFLOW | index("../train/images", "../valid/images"),
    "mac paths": ROBOFLOW | index("/Users/x/set/train/images", "/Users/x/set/valid/images"),
    "windows paths": ULTRALYTICS | index(r"E:\set/images\train", r"E:\set\images\val"),
    "stale path key": ULTRALYTICS | index("images/train", "images/val", "path: ../data/set\n"),
    "val for valid": ROBOFLOW | index("train/images", "val/images"),
    "split folders": ROBOFLOW | index("train", "[valid]"),
    "index below": ULTRALYTICS
    | {"cfg/my.yml": "train: images/train\nval: images/val\nnames:\n  0: cat"},
    "no index": ROBOFLOW | {"classes.txt": "cat"},
    "own words": {
        "photos/Training/a.jpg": IMAGE,
        "boxes/Training/a.txt": ROW,
        "photos/Validation/b.jpg": IMAGE,
        "boxes/Validation/b.txt": ROW,
        "my.names": "cat",
    },
    "darknet": FLAT
    | {
        "obj.data": "classes = 1\ntrain = data/one.txt\nvalid = data/two.txt\nnames = data/x.names",
        "x.names": "cat\n",
        "one.txt": "data/obj/a.jpg\n",
        "two.txt": "C:\\My data\\obj\\b.jpg\r\n",
    },
    "bare lists": FLAT | {"train.txt": "./obj/a.jpg", "val.txt": "b.jpg", "obj/classes.txt": "cat"},
    "devkit": DEVKIT
    | {
        "VOCdevkit/VOC2007/Annotations/a.xml": XML,
        "VOCdevkit/VOC2007/Annotations/b.xml": XML,
        "VOCdevkit/VOC2007/SegmentationClass/a.png": IMAGE,
        "VOCdevkit/VOC2007/ImageSets/Main/trainval.txt": "a\nb\n",
        "VOCdevkit/VOC2007/ImageSets/Main/val.txt": "b\n",
        "VOCdevkit/VOC2007/ImageSets/Main/cat_train.txt": "a  1\nb -1\n",
        "VOCdevkit/VOC2007/ImageSets/Segmentation/val.txt": "a\n",
    },
    "xml beside": {
        "train/a.jpg": IMAGE,
        "train/a.xml": XML,
        "valid/b.jpg": IMAGE,
        "valid/b.xml": XML,
    },
    "xml apart": {"xmls/a.xml": XML, "xmls/b.xml": XML, "train/a.jpg": IMAGE, "val/b.jpg": IMAGE},
    "coco": {
        "annotations/instances_train2017.json": A_JSON,
        "annotations/instances_val2017.json": B_JSON,
        "annotations/captions_val2017.json": {"images": [], "annotations": []},
        "train2017/a.jpg": IMAGE,
        "val2017/b.jpg": IMAGE,
    },
    "coco cut from one folder": {
        "train.json": A_JSON,
        "val.json": B_JSON,
        "whole.json": A_JSON,
        "train/a.jpg": IMAGE,
        "train/b.jpg": IMAGE,
    },
    "roboflow coco": {
        "train/_annotations.coco.json": A_JSON,
        "train/a.jpg": IMAGE,
        "valid/_annotations.coco.json": B_JSON,
        "valid/b.jpg": IMAGE,
    },
    "labelme": {
        "train/a.json": labelme("..\\x\\a.jpg"),
        "train/a.jpg": IMAGE,
        "val/b.json": labelme("b.jpg"),
        "val/b.jpg": IMAGE,
    },
    "cvat project": {
        "annotations.xml": f"<annotations>{cvat('a.jpg', 'Train')}{cvat('b.jpg', 'Validation')}"
        "</annotations>",
        "images/Train/a.jpg": IMAGE,
        "images/Validation/b.jpg": IMAGE,
    },
    "bubbliiiing": DEVKIT
    | {
        "2007_train.txt": "E:\\my data/VOC2007/JPEGImages/a.jpg 80,30,120,70,0\n",
        "2007_val.txt": "E:\\my data/VOC2007/JPEGImages/b.jpg 80,30,120,70,0\n",
        "model_data/cls_classes.txt": "cat\n",
        "model_data/coco_classes.txt": "person\nbicycle\n",
    },
}


@pytest.mark.parametrize("layout", TWO_SPLITS)
@pytest.mark.parametrize("folder", ["数据 集", "test/images"])
def test_layout(tmp_path, layout, folder):
    dataset = yolokit.open_dataset(build(tmp_path / folder, TWO_SPLITS[layout]))
    assert contents(dataset) == {"train": {"a.jpg": CAT}, "val": {"b.jpg": CAT}}
    assert not dataset.findings


def test_a_label_never_goes_to_another_splits_image(tmp_path):
    files = ULTRALYTICS | {"labels/val/a.txt": "0 0.1 0.1 0.1 0.1", "classes.txt": "cat"}
    del files["labels/train/a.txt"]
    dataset = yolokit.open_dataset(build(tmp_path, files | index("images/train", "images/val")))
    assert contents(dataset) == {"train": {"a.jpg": []}, "val": {"b.jpg": CAT}}
    assert places(dataset.findings) == [
        ("missing_image", "a.txt", None),
        ("missing_label", "a.jpg", None),
    ]


@pytest.mark.parametrize("format", ["yolo", "coco"])
def test_clips_with_the_same_frame_names(tmp_path, format):
    clips = range(8)
    files = {f"images/clip{i}/1.jpg": IMAGE for i in clips}
    files |= {f"labels/clip{i}/1.txt": f"{i} 0.5 0.5 0.2 0.4" for i in clips}
    names = {i: f"D:/clip{i}/1.jpg" for i in clips}
    files["all.json"] = coco(names, {i: str(i) for i in clips}, [(i, i) for i in clips])
    samples = yolokit.open_dataset(build(tmp_path, files), format=format).splits["all"]
    assert [(s.image.parent.name, *s.class_ids) for s in samples] == [
        (f"clip{i}", i) for i in clips
    ]


def test_an_ambiguous_tail_is_named_and_not_guessed(tmp_path):
    files = {"x/a.jpg": IMAGE, "y/a.jpg": IMAGE, "x/b.jpg": IMAGE}
    files["labels.json"] = coco({1: "E:/a.jpg", 2: "E:/b.jpg"}, {1: "cat"}, [(1, 1), (2, 1)])
    dataset = yolokit.open_dataset(build(tmp_path, files))
    assert contents(dataset) == {"all": {"b.jpg": CAT}}
    assert "fits several files" in dataset.findings[0].message


def test_a_copy_reads_its_own_files(tmp_path):
    original = tmp_path / "original"
    files = ROBOFLOW | index(original / "train/images", original / "valid/images")
    build(original, files)
    copy = yolokit.open_dataset(build(tmp_path / "copy", files))
    assert copy.splits["val"][0].image == tmp_path / "copy/valid/images/b.jpg"


@pytest.mark.parametrize("train", ["../../far/images/train", "list.txt"])
def test_an_index_may_point_elsewhere(tmp_path, train):
    far = build(tmp_path / "far", ULTRALYTICS)
    files = index(train, far / "images/val") | {"list.txt": str(far / "images/train/a.jpg")}
    dataset = yolokit.open_dataset(build(tmp_path / "project/config", files) / "data.yaml")
    assert contents(dataset) == {"train": {"a.jpg": CAT}, "val": {"b.jpg": CAT}}


@pytest.mark.parametrize(
    "label", [{"a.xml": XML}, {"a.txt": ROW, "obj.names": "cat"}, {"x.json": A_JSON}]
)
def test_far_images_need_the_images_option(tmp_path, label):
    labels, far = build(tmp_path / "a/b/c", label), build(tmp_path / "far", {"a.jpg": IMAGE})
    with pytest.raises(yolokit.YolokitError, match="--images"):
        yolokit.open_dataset(labels).require_usable()
    assert contents(yolokit.open_dataset(labels, images=far)) == {"all": {"a.jpg": CAT}}


def test_a_split_that_is_not_there_is_a_finding(tmp_path):
    files = ROBOFLOW | index("train/images", "valid/images", "test: ../test/images\n")
    dataset = yolokit.open_dataset(build(tmp_path, files))
    assert list(dataset.splits) == ["train", "val"]
    assert places(dataset.findings) == [("missing_split", "data.yaml", 1)]


def test_labelled_images_in_no_list_are_kept_apart(tmp_path):
    dataset = yolokit.open_dataset(build(tmp_path, FLAT | {"train.txt": "a.jpg", "val.txt": ""}))
    assert {name: len(s) for name, s in dataset.splits.items()} == {"train": 1, "unlisted": 1}
    assert [f.kind for f in dataset.findings] == ["missing_split", "unlisted_image"]


def test_a_class_folder_called_train_is_no_split(tmp_path):
    files = {"train/a.jpg": IMAGE, "train/a.txt": ROW, "bus/b.jpg": IMAGE, "bus/b.txt": ROW}
    assert list(yolokit.open_dataset(build(tmp_path, files)).splits) == ["all"]


def test_links_that_lead_back_up_are_not_followed(tmp_path):
    build(tmp_path / "set", FLAT)
    (tmp_path / "set/obj/loop").symlink_to(tmp_path / "set")
    assert len(yolokit.open_dataset(tmp_path / "set").splits["all"]) == 2


def test_no_labels_says_where_it_looked(tmp_path, run):
    status, _, err = run("check", build(tmp_path, {"a.jpg": IMAGE, "README.txt": "Hello"}))
    assert status == 1
    assert f"under {tmp_path}, which has 1 image, 1 txt" in err


def test_opening_decodes_no_pixels(tmp_path):
    build(tmp_path, FLAT)
    image = tmp_path / "obj/a.jpg"
    image.write_bytes(image.read_bytes()[:700])
    assert yolokit.open_dataset(tmp_path).splits["all"][0].size == (200, 100)

"""What is inside label files: odd but clear forms are read, and faults are named."""

import io
import time

import pytest
from PIL import Image

import yolokit
from tests.support.datasets import BOX, IMAGE, ROW, build, coco, contents, places, voc

CAT = [("cat", *BOX)]


def open_yolo(root, text, **options):
    files = {"a.jpg": IMAGE, "a.txt": text, "classes.txt": "cat\ndog\n"}
    return yolokit.open_dataset(build(root, files), **options)


def open_with_image(root, files, **options):
    return yolokit.open_dataset(build(root, {"a.jpg": IMAGE} | files), **options)


@pytest.mark.parametrize(
    "text",
    [
        "0, 0.5, 0.5, 0.2, 0.4",
        "0,0.5,0.5,0.2,0.4",
        "0\t0.5\t0.5\t0.2\t0.4\r\n",
        "\n\n  0.0  .5 5e-1 0.2 0.4 \n\n",
        "0 0,5 0,5 0,2 0,4",
        "0;0,5;0,5;0,2;0,4",
        "# cat\n0 0.5 0.5 0.2 0.4 # checked",
        "0 0.4 0.3 0.6 0.4 0.5 0.7",
        ROW.encode("utf-16"),
        ROW.encode("utf-8-sig"),
    ],
)
def test_rows_are_read_as_meant(tmp_path, text):
    dataset = open_yolo(tmp_path, text)
    assert contents(dataset) == {"all": {"a.jpg": CAT}}
    assert not dataset.findings


@pytest.mark.parametrize(
    ("row", "kind", "blocking"),
    [
        ("0 0.5 0.5 0.2", "bad_row", False),
        ("0 0.5 0.5 0.2 0.2 0.9", "bad_row", False),
        ("0.5 0.5 0.5 0.2 0.2", "bad_row", False),
        ("0 nan 0.5 0.2 0.2", "bad_row", False),
        ("2 0.5 0.5 0.2 0.2", "unknown_class", True),
        ("-1 0.5 0.5 0.2 0.2", "unknown_class", True),
        ("0 100 50 40 40", "pixel_labels", True),
        ("0 0.5 0.5 0 0.2", "empty_box", False),
        ("0 1.5 0.5 0.2 0.2", "empty_box", False),
        (ROW, "duplicate_box", False),
    ],
)
def test_a_faulty_row_is_named_and_the_rest_is_read(tmp_path, row, kind, blocking):
    dataset = open_yolo(tmp_path, ROW + row)
    assert contents(dataset) == {"all": {"a.jpg": CAT}}
    assert places(dataset.findings) == [(kind, "a.txt", 2)]
    if blocking:
        with pytest.raises(yolokit.YolokitError, match=r"a\.txt:2: "):
            dataset.require_usable()
    else:
        dataset.require_usable()


def test_a_box_partly_outside_is_clipped(tmp_path):
    dataset = open_yolo(tmp_path, "1 0.9 0.5 0.4 0.4")
    assert contents(dataset) == {"all": {"a.jpg": [("dog", 140, 30, 200, 70)]}}
    assert places(dataset.findings) == [("clipped_box", "a.txt", 1)]


def test_pixels_only_on_request(tmp_path):
    assert contents(open_yolo(tmp_path, "0 100 50 40 40", pixels=True))["all"]["a.jpg"] == CAT
    with pytest.raises(yolokit.YolokitError, match="Leave out --pixels"):
        open_yolo(tmp_path, ROW, pixels=True)


def test_keypoints_are_not_taken_for_a_polygon(tmp_path):
    files = {
        "a.txt": "0 0.5 0.5 0.2 0.4 0.1 0.1 0.9 0.9",
        "data.yaml": "kpt_shape: [2, 2]\nnames: [cat]",
    }
    assert contents(open_with_image(tmp_path, files))["all"]["a.jpg"] == CAT


def test_backgrounds_and_broken_files(tmp_path):
    files = {
        "a.txt": ROW,
        "b.jpg": IMAGE,
        "b.txt": "",
        "c.png": IMAGE,
        "d.jpg": b"<html>",
        "d.txt": ROW,
    }
    dataset = open_with_image(tmp_path, files | {"e.txt": ROW})
    assert contents(dataset) == {"all": {"a.jpg": [("0", *BOX)], "b.jpg": [], "c.png": []}}
    assert [place[:2] for place in places(dataset.findings)] == [
        ("missing_image", "e.txt"),
        ("missing_label", "c.png"),
        ("unreadable_image", "d.jpg"),
    ]


def test_labels_refer_to_the_upright_image(tmp_path):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6
    Image.new("RGB", (100, 200)).save(file, "JPEG", exif=exif)
    dataset = yolokit.open_dataset(build(tmp_path, {"a.jpg": file.getvalue(), "a.txt": ROW}))
    assert contents(dataset)["all"]["a.jpg"] == [("0", *BOX)]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-8-sig"])
def test_encodings(tmp_path, encoding):
    files = {"数据 集/小猫 1.jpg": IMAGE, "数据 集/小猫 1.txt": ROW}
    files["train.txt"] = "D:\\数据 集\\小猫 1.jpg\r\n".encode(encoding)
    files["classes.txt"] = "小猫\r\n小狗\r\n".encode(encoding)
    files["数据 集/小猫 1.xml"] = voc(("小猫", BOX), filename="小猫 1.jpg").encode(encoding)
    for format in "yolo", "voc":
        dataset = yolokit.open_dataset(build(tmp_path, files), format=format)
        assert contents(dataset) == {"train": {"小猫 1.jpg": [("小猫", *BOX)]}}


def test_yaml_names_stay_text(tmp_path):
    dataset = open_with_image(tmp_path, {"a.txt": ROW, "data.yaml": "names: [no, 007, 1.50]"})
    assert dataset.names == ("no", "007", "1.50")


def test_each_folder_keeps_its_own_class_order(tmp_path):
    files = {"train/classes.txt": "cat\ndog", "val/classes.txt": "dog\ncat"}
    for split in "train", "val":
        files |= {f"{split}/a.jpg": IMAGE, f"{split}/a.txt": ROW}
    found = contents(yolokit.open_dataset(build(tmp_path, files)))
    assert found == {"train": {"a.jpg": CAT}, "val": {"a.jpg": [("dog", *BOX)]}}


@pytest.mark.parametrize("filename", ["b.jpg", "a", "", "C:\\old\\z.png"])
def test_voc_takes_the_image_beside_it_and_its_real_size(tmp_path, filename):
    hand = "<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part>"
    xml = voc(("cat", [80.5, 30, 120, 70], hand), filename=filename, size=(0, 0))
    dataset = open_with_image(tmp_path, {"a.xml": xml, "b.jpg": IMAGE})
    assert contents(dataset) == {"all": {"a.jpg": [("cat", 80.5, 30, 120, 70)], "b.jpg": []}}
    assert dataset.splits["all"][0].size == (200, 100)


def test_voc_faults(tmp_path):
    files = {"a.xml": voc(("cat", BOX), ("cat", [1, 2, "x", 4]), size=(400, 200))}
    dataset = open_with_image(tmp_path, files | {"b.jpg": IMAGE, "b.xml": "<annotation>\n<object>"})
    assert contents(dataset) == {"all": {"a.jpg": CAT}}
    assert places(dataset.findings) == [
        ("bad_row", "a.xml", 3),
        ("size_mismatch", "a.xml", None),
        ("unreadable_label", "b.xml", 2),
    ]


def test_another_spelling_of_a_listed_class_stops_training(tmp_path):
    files = {"a.xml": voc(("dog", BOX), ("Dog", [1, 1, 9, 9])), "classes.txt": "cat\ndog"}
    with pytest.raises(yolokit.YolokitError, match=r"a\.xml:3: class 'Dog' is spelt 'dog'"):
        open_with_image(tmp_path, files).require_usable()


def test_labels_win_over_a_nearby_list_but_not_over_a_given_one(tmp_path):
    files = {"a.xml": voc(("cat", BOX)), "old.names": "apple\npear"}
    dataset = open_with_image(tmp_path, files)
    assert dataset.names == ("cat",)
    assert places(dataset.findings) == [("names_mismatch", "old.names", None)]
    given = yolokit.open_dataset(tmp_path, class_list=tmp_path / "old.names")
    assert places(given.findings) == [("unknown_class", "a.xml", 2)]


def test_coco_ids_are_mapped(tmp_path):
    document = coco({0: "a.jpg"}, {0: "pets", 7: "dog", 3: "cat"}, [("0", 3), (0, 9), (5, 3)])
    document["categories"][1]["supercategory"] = "pets"
    dataset = open_with_image(tmp_path, {"x.json": document})
    assert (dataset.names, dataset.splits["all"].category_ids) == (("cat", "dog"), (3, 7))
    assert contents(dataset) == {"all": {"a.jpg": CAT}}
    assert [finding.kind for finding in dataset.findings] == ["unknown_class", "bad_row"]


def test_shapes_become_their_boxes(tmp_path):
    outline = {"bbox": [], "segmentation": [[80, 30, 120, 40, 100, 70]]}
    shapes = (
        '<polygon label="cat" points="80,30;120,40;100,70"/>',
        '<ellipse label="cat" cx="100" cy="50" rx="20" ry="20" rotation="30"/>',
        '<box label="cat" xtl="80" ytl="30" xbr="120" ybr="70" rotation="90"/>',
    )
    circle = {"label": "cat", "points": [[100, 50], [100, 70]], "shape_type": "circle"}
    cases = [
        {"x.xml": f'<annotations><image name="a.jpg">{s}</image></annotations>'} for s in shapes
    ]
    cases += [
        {"a.json": {"shapes": [circle]}},
        {"x.json": coco({1: "a.jpg"}, {1: "cat"}, [(1, 1, outline)])},
    ]
    for number, files in enumerate(cases):
        assert contents(open_with_image(tmp_path / str(number), files)) == {"all": {"a.jpg": CAT}}


ENTITIES = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))
ALIASES = "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(12))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        (
            "a.xml",
            f'<!DOCTYPE a [<!ENTITY e0 "x">{ENTITIES}]><annotation>&e9;</annotation>',
            "entity",
        ),
        ("x.json", '{"images": [], "info": ' + "[" * 200_000, "nested too deeply"),
        ("x.json", '{"images": [\n{"id": 1,}]}', r"x\.json:2: is not valid JSON"),
        ("data.yaml", "names: !!python/object/apply:print [x]", "YAML tag"),
        ("data.yaml", "names: " + "[" * 200_000, "nested too deeply"),
        ("data.yaml", f"a0: &a0 [x]\n{ALIASES}names: *a12", "must be a list of names"),
    ],
    ids=["entities", "deep json", "bad json", "tag", "deep yaml", "aliases"],
)
def test_quick_refusals(tmp_path, name, content, cause):
    start = time.process_time()
    with pytest.raises(yolokit.YolokitError, match=cause):
        open_with_image(tmp_path, {name: content})
    assert time.process_time() - start < 5

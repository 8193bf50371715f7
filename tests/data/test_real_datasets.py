import numpy as np
import pytest

import yolokit
from tests.support.datasets import contents
from yolokit.media.headers import quick_size
from yolokit.media.images import image_size


@pytest.mark.parametrize(
    ("place", "format", "classes", "counts"),
    [
        ("aquarium", "yolo", 7, {"train": (448, 3324), "val": (127, 909)}),
        ("aquarium/data.yaml", "yolo", 7, {"train": (448, 3324), "val": (127, 909)}),
        ("aquarium/valid/images", "yolo", 7, {"all": (127, 909)}),
        ("bccd", "voc", 3, {"train": (205, 2804), "val": (87, 1137), "test": (72, 945)}),
        ("coco206", "coco", 80, {"val": (206, 1786)}),
        ("coco206/annotations/instances_val2017.json", "coco", 80, {"val": (206, 1786)}),
        ("voc100", "voc", 20, {"all": (100, 273)}),
    ],
)
def test_opens_unedited(shared, place, format, classes, counts):
    dataset = yolokit.open_dataset(shared / "datasets" / place)
    assert (dataset.format, len(dataset.names)) == (format, classes)
    assert {name: (len(s), len(s.objects)) for name, s in dataset.splits.items()} == counts
    assert not any(finding.blocking for finding in dataset.findings)


@pytest.mark.parametrize(
    ("place", "format", "images"),
    [
        ("coco", "coco", 100),
        ("darknet", "yolo", 100),
        ("cvat.xml", "cvat", 100),
        ("labelme", "labelme", 10),
    ],
)
def test_five_formats_give_the_same_boxes(shared, place, format, images):
    root = shared / "datasets" / "voc100"
    expected = contents(yolokit.open_dataset(root / "voc"))["all"]
    for dataset in yolokit.open_dataset(root / place), yolokit.open_dataset(root, format=format):
        (found,) = contents(dataset).values()
        assert dataset.format == format
        assert found == {name: expected[name] for name in found}
        assert len(found) == images


def test_flags_and_ids_are_kept(shared, run):
    coco = yolokit.open_dataset(shared / "datasets" / "coco206").splits["val"]
    assert sum(sample.crowd.sum() for sample in coco) == 21
    assert (coco.records[0].id, coco.category_ids[-1]) == (139, 90)
    assert coco[0].boxes.dtype == np.float32
    voc = yolokit.open_dataset(shared / "datasets" / "voc100").splits["all"]
    assert voc.objects.difficult.sum() == 38
    assert "Reading the voc labels" in run("anchors", shared / "datasets" / "voc100").err


def test_quick_sizes_are_the_upright_sizes(shared):
    paths = [*shared.glob("media/**/*.jpg"), *shared.glob("datasets/coco206/val2017/*")]
    assert len(paths) > 206
    assert [quick_size(str(path)) for path in paths] == [image_size(path) for path in paths]

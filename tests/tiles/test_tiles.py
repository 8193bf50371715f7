import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import yolokit
from tests.support.painted import paint, painted_detector
from yolokit.core.boxes import Size, iou
from yolokit.infer.seams import Boxes, join_views
from yolokit.infer.tiles import OVERLAP, plan_views


def assert_finds(found, objects, least_iou=0.9):
    assert len(found) == len(objects)
    for box, channel in objects:
        assert iou(found.boxes[found.class_ids == channel], np.array(box)).max() > least_iou


@given(st.integers(1, 3000), st.integers(1, 3000), st.integers(64, 700))
def test_tiles_cover_the_image_and_overlap(width, height, tile):
    views = plan_views(Size(width, height), tile)
    assert views[0].tolist() == [0, 0, width, height]
    assert (len(views) == 1) == (max(width, height) <= tile)
    for axis, length in enumerate((width, height) if len(views) > 1 else ()):
        starts, ends = np.unique(views[1:, [axis, axis + 2]], axis=0).T
        assert (starts[0], ends[-1]) == (0, length)
        assert (ends - starts == min(tile, length)).all()
        assert (ends[:-1] - starts[1:] >= OVERLAP * tile - 1).all()


@pytest.mark.parametrize("seed", range(6))
def test_small_objects_are_each_found_once_wherever_the_seams_fall(seed):
    rng = np.random.default_rng(seed)
    objects = []
    for x in range(0, 1900, 100):
        for y in range(0, 1400, 100):
            left, top = rng.integers(0, 40, 2) + np.array([x, y])
            width, height = rng.integers(8, 50, 2)
            objects.append(((left, top, left + width, top + height), rng.integers(3)))
    image, detector = paint(2000, 1500, objects), painted_detector()
    assert len(detector(image)) == 0
    assert_finds(detector(image, tile=128), objects, least_iou=0.65)


@pytest.mark.parametrize(
    "box",
    [(300, 510, 900, 530), (610, 200, 630, 800), (95, 95, 165, 165), (0, 700, 400, 720)],
    ids=["across six tiles", "down six tiles", "over a corner", "from the image's edge"],
)
def test_an_object_that_no_view_sees_whole_is_stitched(box):
    found = painted_detector(tile=128)(paint(3000, 3000, [(box, 0)]))
    assert_finds(found, [(box, 0)], least_iou=0.99)
    assert found.scores[0] == pytest.approx(0.95, abs=0.01)


def test_an_object_larger_than_the_tiles_leaves_no_pieces():
    objects = [((100, 100, 600, 500), 1), ((300, 300, 312, 312), 0)]
    assert_finds(painted_detector(tile=128)(paint(1024, 768, objects)), objects)


@pytest.mark.parametrize(("score", "count"), [(0.5, 1), (0.95, 2)])
def test_a_limb_at_a_seam_yields_to_a_better_box_around_the_body(score, count):
    views = np.array([[0, 0, 200, 100], [0, 0, 110, 100]], np.float32)
    body, limb = (
        Boxes(np.array([box], np.float32), np.array([own], np.float32), np.zeros(1, int))
        for box, own in [((20, 10, 180, 90), 0.9), ((80, 60, 110, 88), score)]
    )
    assert len(join_views(views, [body, limb]).scores) == count


def test_neighbours_on_one_seam_stay_apart():
    objects = [((60, 20, 260, 40), 2), ((60, 44, 260, 64), 2)]
    assert_finds(painted_detector(tile=128)(paint(2000, 2000, objects)), objects)


def test_an_image_of_one_tile_gives_the_untiled_result(small_model, photo):
    detector = yolokit.load(small_model)
    assert detector(photo, tile=320).to_dict() == detector(photo).to_dict()


def test_the_other_settings_hold(small_model, photo):
    found = yolokit.load(small_model)(photo, tile=96, conf=0.2, classes=["dog"], max_detections=7)
    assert found.labels == ["dog"] * 7
    assert (np.diff(found.scores) <= 0).all() and found.scores.min() > 0.2
    assert found.boxes.dtype == found.scores.dtype == np.float32
    assert found.boxes.min() >= 0 and (found.boxes <= [320, 240, 320, 240]).all()


def test_a_hundred_megapixels_take_little_beyond_the_image_itself():
    objects = [((x, x, x + 60, x + 60), 0) for x in range(50, 9900, 700)]
    image = paint(10_000, 10_000, objects)
    tracemalloc.start()
    found = painted_detector(tile=512)(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_finds(found, objects, least_iou=0.75)
    assert peak < image.nbytes / 2


def test_too_many_tiles_are_refused():
    with pytest.raises(yolokit.YolokitError, match="larger tiles"):
        plan_views(Size(10_000, 10_000), 32)


def test_the_flag(run, small_model, photo):
    printed = json.loads(run("detect", small_model, photo, "--json", "--tile", 96).out)
    assert printed == yolokit.load(small_model)(photo, tile=96).to_dict()
    assert printed != json.loads(run("detect", small_model, photo, "--json").out)
    refused = run("detect", small_model, photo, "--tile", 4)
    assert (refused.status, "tile is 4" in refused.err) == (2, True)


def test_tiles_raise_ap_on_coco(run, real_model, shared):
    job = real_model(), shared / "datasets" / "coco206", "--precision", "float32", "--json"
    tiled = json.loads(run("eval", *job, "--tile", 320).out)
    whole = json.loads((shared / "reference" / "coco206-metrics.json").read_text())[
        real_model().stem
    ]
    assert tiled["AP"] > whole["AP"] + 0.02
    assert tiled["APs"] > 1.75 * whole["APs"]

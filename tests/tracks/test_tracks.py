import json

import numpy as np
import pytest

import yolokit
from tests.support.painted import NAMES, paint, painted_detector
from tests.support.pictures import write_video
from yolokit.core.boxes import Size, iou
from yolokit.infer.settings import Line
from yolokit.media.video import VideoFile

MIDDLE = (128, 0, 128, 256)


def truth_at(frame):
    """Two objects pass each other, one hides on its way, one is late, and one stands still."""
    step = 4 * frame
    objects = {
        "rightwards": ((10 + step, 40, 40 + step, 70), 0),
        "leftwards": ((216 - step, 52, 246 - step, 82), 1),
        "still": ((113, 210, 143, 240), 2),
    }
    if not 22 <= frame < 30:
        objects["hiding"] = ((10 + step, 110, 40 + step, 140), 0)
    if frame >= 35:
        objects["late"] = ((10, step, 40, 30 + step), 2)
    return objects


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    images = [paint(256, 256, truth_at(frame).values()) for frame in range(50)]
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", images)


def test_each_object_of_a_clip_keeps_one_id_of_its_own(clip):
    ids = {}
    for found in painted_detector().stream(clip, track=True):
        truth = truth_at(found.frame)
        assert len(found) == len(truth)
        for name, (box, _) in truth.items():
            ids.setdefault(name, set()).add(
                found.track_ids[iou(found.boxes, np.array(box)).argmax()]
            )
    assert sorted(map(list, ids.values())) == [[1], [2], [3], [4], [5]]


def test_counts_are_written_and_lines_drawn_and_each_video_starts_afresh(clip, tmp_path):
    records = []
    options = {"track": True, "line": MIDDLE, "out": tmp_path, "on_record": records.append}
    summary = yolokit.detect(painted_detector(), [clip, clip], **options)
    expected = {
        "source": str(clip),
        "objects": {"red": 2, "green": 1, "blue": 2},
        "lines": [{"line": list(MIDDLE), "left": {"green": 1}, "right": {"red": 2}}],
    }
    assert json.loads((tmp_path / "tracks.json").read_text()) == [expected, expected]
    assert summary.tracks[0][1].objects.total() == 5
    assert records[:50] == records[50:]
    assert {found["track_id"] for found in records[0]["detections"]} == {1, 2, 3, 4}
    assert next(iter(VideoFile(str(tmp_path / "clip.mp4")))).image.decode()[180, 128].min() > 180


def test_a_faint_box_carries_a_track_but_is_not_reported():
    lefts = [10] * 3 + list(range(10, 190, 3))  # it sets off only once it is faint
    frames = [
        paint(256, 256, [((x, 50, x + 30, 80), 0, 50 if 3 <= number < 62 else 255)])
        for number, x in enumerate(lefts)
    ]
    ids = [found.track_ids.tolist() for found in painted_detector().stream(frames, track=True)]
    assert ids == [[1]] * 3 + [[]] * 59 + [[1]]


def test_an_object_with_two_labels_is_one_object_of_its_usual_class():
    box = (50, 50, 90, 90)
    frames = [paint(256, 256, [(box, 0, 200), (box, 1, green)]) for green in (250, 150, 150, 150)]
    counts = yolokit.TrackCounts()
    for found in painted_detector().stream(frames, track=True):
        assert found.track_ids.tolist() == found.to_supervision().tracker_id.tolist() == [1]
        counts.add(found)
    assert counts.objects == {"red": 1}


def test_a_stray_box_on_an_object_starts_no_track_but_a_rider_does():
    bicycle, rider = ((50, 60, 110, 110), 0), ((60, 40, 100, 104), 1, 200)
    scenes = [[bicycle], [bicycle, rider], [bicycle], [bicycle, rider], [bicycle, rider]]
    results = painted_detector().stream([paint(256, 256, scene) for scene in scenes], track=True)
    assert [found.track_ids.tolist() for found in results] == [[1], [1], [1], [1], [1, 2]]


def counted(line, centres):
    counts = yolokit.TrackCounts([line])
    for x, y in centres:
        columns = np.array([[x - 20, y - 20, x + 20, y + 20]]), np.ones(1), np.zeros(1, int)
        counts.add(yolokit.Detections(*columns, NAMES, Size(300, 300), track_ids=np.array([7])))
    (crossings,) = counts.crossings.values()
    return {direction: count.total() for direction, count in crossings.items() if count}


@pytest.mark.parametrize(
    ("line", "centres", "expected"),
    [
        ("0,100,200,100", [(50, 80), (50, 100), (50, 120)], {"down": 1}),
        ("200,100,0,100", [(50, 80), (50, 100), (50, 120)], {"down": 1}),
        ("100,0,100,200", [(80, 50), (120, 50), (80, 50)], {"right": 1, "left": 1}),
        ("100,200,100,0", [(120, 50), (110, 50), (80, 50)], {"left": 1}),
        ("0,0,200,150", [(100, 150), (100, 100), (100, 20)], {"up": 1}),
        ("0,100,200,100", [(50, 80), *[(50, 98), (50, 102)] * 9, (50, 120)], {"down": 1}),
        ("0,100,200,100", [(50, 80), (50, 102), (50, 80)], {}),
        ("0,100,200,100", [(250, 80), (250, 100), (250, 120)], {}),
        ("0,100,200,100", [(50, 80), (50, 120)], {}),
    ],
    ids=lambda value: "" if isinstance(value, list) else str(value),
)
def test_crossings(line, centres, expected):
    assert counted(line, centres) == expected


@pytest.mark.parametrize("text", ["1,2,3,4", "1, 2, 3, 4", "(1,2),(3,4)", "1 2 3 4.0", "1,2;3,4"])
def test_lines_as_people_type_them(text):
    assert Line.parse(text) == (1, 2, 3, 4)


@pytest.mark.parametrize(
    "flags",
    [
        ["--line", "0,0,9,9"],
        *(["--track", "--line", bad] for bad in ("1,2,3", "a,b,c,d", "1,1,1,1", "0,0,nan,1")),
    ],
)
def test_wrong_usage(run, small_model, clip, flags):
    outcome = run("detect", small_model, clip, *flags)
    assert (outcome.status, outcome.out) == (2, "")
    assert "line" in outcome.err


def test_a_line_in_fractions_is_pointed_out(run, small_model, clip):
    outcome = run("detect", small_model, clip, "--track", "--line", "0,0.5,1,0.5")
    assert "Give pixels within its 256x256" in outcome.err


def test_the_four_cars_of_a_real_clip(run, real_model, shared):
    video = shared / "media" / "video" / "car-detection.mp4"
    outcome = run("detect", real_model(), video, "--track", "--line", "0,216,768,216", "--json")
    records = [json.loads(line) for line in outcome.out.splitlines()]
    assert all(found["track_id"] > 0 for record in records for found in record["detections"])
    counted = outcome.err.partition(f"{video}: ")[2].splitlines()[0]
    assert sum(int(part.split()[0]) for part in counted.split(", ")) == 4
    assert "going down across 0,216,768,216: 2 " in outcome.err
    assert "going up across 0,216,768,216: 2 " in outcome.err

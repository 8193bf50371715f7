import base64
import json
import shutil

import av
import numpy as np
import pytest

import yolokit
from tests.support.browser import chromium
from tests.support.pictures import scene, write_video
from yolokit.media.images import encode_image, read_image


def save(path, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode_image(scene(160, 120, seed), path.suffix))
    return path


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def files(folder):
    shown = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in shown}


@pytest.fixture
def detect(run, small_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: run("detect", small_model, *arguments, "--conf", "0.15")


def test_every_output(detect, tmp_path):
    save(tmp_path / "数据 集" / "猫.jpg")
    (tmp_path / "names.txt").write_text("猫\nSpeed limit (45km/h)\n../up\n", encoding="utf-8")
    outcome = detect(
        "数据 集", "--json", "--out", "out", "--labels", "--crops", "--names", "names.txt"
    )
    (record,), written = records(outcome.out), files(tmp_path / "out")
    assert outcome.status == 0 and written["detections.jsonl"].decode() == outcome.out
    assert (record["source"], record["frame"], record["width"]) == ("数据 集/猫.jpg", None, 160)
    boxes = np.array([found["box"] for found in record["detections"]])
    rows = np.loadtxt(tmp_path / "out/labels/猫.txt")
    np.testing.assert_allclose(
        rows[:, 1:3] * [160, 120], (boxes[:, :2] + boxes[:, 2:]) / 2, atol=0.01
    )
    crops = [name.split("/")[1] for name in written if name.startswith("crops/")]
    assert len(crops) == len(boxes) and set(crops) == {"猫", "Speed limit (45km_h)", "_up"}
    assert read_image(written["猫.jpg"]).shape == (120, 160, 3)


def test_sources_keep_their_order(detect, tmp_path):
    names = [save(tmp_path / "set" / f"{n:02d}.JPG", n).name for n in range(30)]
    (tmp_path / "set" / "._00.JPG").write_text("macOS's, not an image")
    (tmp_path / "set" / "list.txt").write_text('03.JPG\r\n\r\n"set\\01.JPG"\r\n', encoding="utf-16")
    outcome = detect("set/list.txt", "set/2*", "set", "--json")
    expected = ["03.JPG", "01.JPG", *names[20:], *names]
    assert [record["source"] for record in records(outcome.out)] == [
        f"set/{name}" for name in expected
    ]


def test_a_corrupt_image_is_named_and_the_others_are_done(detect, tmp_path):
    for name in "abc":
        save(tmp_path / "set" / f"{name}.jpg")
    (tmp_path / "set/b.jpg").write_bytes((tmp_path / "set/b.jpg").read_bytes()[:900])
    (tmp_path / "set/d.mp4").write_text("no video")
    outcome = detect("set", "--out", "out")
    assert outcome.status == 1 and "set/b.jpg" in outcome.err and "set/d.mp4" in outcome.err
    assert set(files(tmp_path / "out")) == {"a.jpg", "c.jpg", "detections.jsonl"}


def test_no_output_overwrites_another(detect, tmp_path):
    for seed, name in enumerate(["a/1.jpg", "b/1.jpg", "b/1.png", "b/1.bmp"]):
        save(tmp_path / name, seed)
    detect("a", "b", "--out", "out", "--labels")
    written = files(tmp_path / "out")
    assert len(set(written.values())) == len(written) == 4 + 4 + 2
    detect("a/1.jpg", "--out", "single")
    detect("b/1.jpg", "--out", "single")
    assert set(files(tmp_path / "single")) == {"1.jpg", "1-2.jpg", "detections.jsonl"}


def test_out_may_be_the_source(detect, tmp_path):
    original = save(tmp_path / "set/1.jpg").read_bytes()
    for _ in range(2):
        assert detect("set", "--out", "set").status == 0
        written = files(tmp_path / "set")
        assert written["1.jpg"] == original and set(written) == {
            "1.jpg",
            "1-2.jpg",
            "detections.jsonl",
        }


def test_a_rerun_replaces_its_own_files_but_not_corrected_ones(
    run, detect, small_model, photo, tmp_path
):
    detect(photo, "--out", "out", "--labels", "--crops")
    (tmp_path / "out/labels/photo.txt").write_text("0 0.5 0.5 0.1 0.1\n")
    run("detect", small_model, photo, "--out", "out", "--labels", "--crops", "--conf", "1")
    written = files(tmp_path / "out")
    assert written["labels/photo.txt"] == b"0 0.5 0.5 0.1 0.1\n"
    assert not [name for name in written if name.startswith("crops") or name == "photo-2.jpg"]


def test_an_interrupted_run_continues_where_it_stopped(small_model, tmp_path):
    for n in range(40):
        save(tmp_path / "set" / f"{n:02d}.jpg", n)
    job = {"model": small_model, "source": tmp_path / "set", "conf": 0.15, "crops": True}

    def interrupt(record):
        if record["source"].endswith("15.jpg"):
            raise KeyboardInterrupt

    whole = yolokit.detect(**job, out=tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        yolokit.detect(**job, out=tmp_path / "out", on_record=interrupt)
    (journal,) = (tmp_path / "out").glob(".*unfinished*")
    journal.write_bytes(journal.read_bytes() + b'{"source": "cut sh')
    done_at = (tmp_path / "out/15.jpg").stat().st_mtime_ns
    assert yolokit.detect(**job, out=tmp_path / "out") == whole
    assert (tmp_path / "out/15.jpg").stat().st_mtime_ns == done_at
    assert files(tmp_path / "out") == files(tmp_path / "whole")


def frames_and_seconds(path):
    with av.open(path) as container:
        frames = list(container.decode(video=0))
        return frames, container.duration / av.time_base


@pytest.mark.parametrize("rotation", [0, 90, -90, 180])
def test_a_phone_video_comes_out_upright_with_its_timing(run, small_model, tmp_path, rotation):
    upright, starts = scene(96, 160), [0, 30, 60, 400, 410, 900]
    stored = np.ascontiguousarray(np.rot90(upright, -rotation // 90))
    clip = write_video(tmp_path / "clip.mov", [stored] * 6, starts, rotation)
    outcome = run("detect", small_model, clip, "--out", tmp_path / "out", "--json", "--conf", "1")
    assert [(one["frame"], one["width"]) for one in records(outcome.out)] == [
        (n, 96) for n in range(6)
    ]
    frames, seconds = frames_and_seconds(tmp_path / "out/clip.mp4")
    assert [round(1000 * frame.time) for frame in frames] == starts
    assert seconds == pytest.approx(frames_and_seconds(clip)[1], abs=0.002)
    assert np.abs(frames[0].to_ndarray(format="rgb24").astype(int) - upright).mean() < 6


def test_video_is_h264_that_streams(shared, real_model, run, tmp_path):
    clip = shared / "media/video/road.mp4"
    assert "car" in run("detect", real_model(), clip, "--out", tmp_path).out
    data = (tmp_path / "road.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    with av.open(tmp_path / "road.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    assert len(frames_and_seconds(tmp_path / "road.mp4")[0]) == len(frames_and_seconds(clip)[0])


def test_a_video_cut_short_is_named(detect, small_model, tmp_path):
    detect(
        write_video(tmp_path / "clip.mp4", [scene(160, 120, n) for n in range(30)]), "--out", "out"
    )
    whole = shutil.move(tmp_path / "out/clip.mp4", tmp_path / "cut.mp4").read_bytes()
    (tmp_path / "cut.mp4").write_bytes(whole[: len(whole) // 2])
    outcome = detect("cut.mp4", "--json")
    assert outcome.status == 1 and "cut.mp4" in outcome.err and 5 < len(records(outcome.out)) < 30


def test_a_wide_input_works_in_every_command(run, small_model, photo):
    size = "--size", "608x352", "--json"
    assert json.loads(run("info", small_model, *size).out)["candidates"] == 2 * (38 * 22 + 76 * 44)
    assert json.loads(run("bench", small_model, "--seconds", "0", *size).out)["size"] == "608x352"
    assert json.loads(run("detect", small_model, photo, *size).out)["detections"]


def test_info_counts_as_darknet_does(run):
    facts = json.loads(run("info", "yolov3", "--json").out)
    assert (facts["parameters"], facts["candidates"], len(facts["layers"])) == (
        61_949_149,
        10_647,
        107,
    )
    assert facts["flops"] == pytest.approx(65.864e9, rel=1e-4)


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--iou", "45"], 2, "0 to 1"), (["--size", "big"], 2, "608x352"), (["--size", "100"], 1, "multiples of 32"),
        (["--crops"], 2, "--out"), (["--engine", "tvm"], 2, "tvm"), (["--nope"], 2, "--nope"),
        (["--device", "tpu"], 2, "not a device"), (["--out", "photo.jpg"], 1, "cannot be written"),
        (["nothing*"], 1, "matches no"), (["--cfg", "none.cfg"], 1, "none.cfg"),
    ],
)  # fmt: skip
def test_mistakes_get_a_message_and_a_status(detect, photo, flags, status, message):
    outcome = detect(photo, *flags)
    assert (outcome.status, outcome.out) == (status, "") and message in outcome.err


def test_annotated_video_plays_in_a_browser(run, small_model, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", [np.full((90, 160, 3), (200, 60, 30), "uint8")] * 8)
    assert run("detect", small_model, clip, "--out", tmp_path / "out", "--conf", "1").status == 0
    play = """async source => {
        const video = Object.assign(document.createElement("video"), {src: source, muted: true});
        await new Promise((ended, failed) => {
            Object.assign(video, {onended: ended, onerror: failed}).play().catch(failed);
            setTimeout(failed, 20000);
        });
        const pen = new OffscreenCanvas(160, 90).getContext("2d");
        pen.drawImage(video, 0, 0);
        return [video.videoWidth, video.videoHeight, ...pen.getImageData(80, 45, 1, 1).data];
    }"""
    content = base64.b64encode((tmp_path / "out/clip.mp4").read_bytes()).decode()
    with chromium() as browser:
        shown = browser.new_page().evaluate(play, f"data:video/mp4;base64,{content}")
    assert shown[:2] == [160, 90]
    np.testing.assert_allclose(shown[2:], [200, 60, 30, 255], atol=8)


def test_a_second_run_into_a_folder_in_use_is_refused(detect, small_model, photo, tmp_path):
    outcomes = []
    yolokit.detect(
        small_model,
        photo,
        out=tmp_path / "out",
        on_record=lambda _: outcomes.append(detect(photo, "--out", "out")),
    )
    assert outcomes[0].status == 1 and "another run" in outcomes[0].err
    assert set(files(tmp_path / "out")) == {"photo.jpg", "detections.jsonl"}


def test_files_named_one_by_one_lose_their_folders_unless_they_clash(detect, photo, tmp_path):
    for name in ("far/away/x.jpg", "a/1.jpg", "b/1.jpg", "set/day/y.jpg"):
        (tmp_path / name).parent.mkdir(parents=True)
        shutil.copy(photo, tmp_path / name)
    detect("far/away/x.jpg", "a/1.jpg", "b/1.jpg", "set", "--out", "out")
    written = {str(path.relative_to(tmp_path / "out")) for path in tmp_path.glob("out/**/*.jpg")}
    assert written == {"x.jpg", "a/1.jpg", "b/1.jpg", "set/day/y.jpg"}

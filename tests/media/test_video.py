"""Frames stay in YUV from decoder to encoder. FFmpeg's own conversion to RGB is the reference."""

import pickle

import av
import numpy as np
import pytest

import yolokit
from tests.support.pictures import scene
from yolokit.media.drawing import draw_boxes, draw_lines
from yolokit.media.images import read_image, shrink
from yolokit.media.video import VideoFile
from yolokit.media.yuv import YuvImage

# File, codec, pixel format, size, matrix (1 is BT.709, 5 and 6 are BT.601) and range (2 is full).
KINDS = [
    ("a.mp4", "libx264", "yuv420p", (322, 182), 2, 0),
    ("a.mp4", "libx264", "yuv420p", (322, 182), 1, 1),
    ("a.mp4", "libx264", "yuv420p", (322, 182), 1, 2),
    ("a.mp4", "libx264", "yuv420p10le", (322, 182), 1, 1),
    ("a.mp4", "libx264", "yuv444p", (321, 181), 6, 1),
    ("a.avi", "mjpeg", "yuvj420p", (322, 182), 5, 2),
    ("a.avi", "mpeg4", "yuv420p", (322, 182), 2, 0),
    ("a.webm", "libvpx-vp9", "yuv420p", (321, 181), 1, 1),
]


@pytest.fixture(params=KINDS, ids=str)
def clip(request, tmp_path):
    name, codec, form, size, matrix, range_ = request.param
    with av.open(tmp_path / name, "w") as container:
        stream = container.add_stream(codec, 25)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = *size, form
        encoder.colorspace, encoder.color_range = matrix, range_
        for _ in range(4):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(scene(*size), format="rgb24")))
        container.mux(stream.encode(None))
    return tmp_path / name


def as_ffmpeg_shows(path):
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def gap(a, b):
    return np.abs(a.astype(int) - b).mean()


def test_frames_have_ffmpegs_colours(clip):
    frames = [frame.image for frame in VideoFile(str(clip))]
    for image, expected in zip(frames, as_ffmpeg_shows(clip), strict=True):
        assert np.array_equal(read_image(pickle.loads(pickle.dumps(image))), expected)
        assert np.array_equal(np.asarray(image), expected)


def test_annotated_video_keeps_the_colours(clip, small_model, tmp_path):
    yolokit.detect(small_model, clip, out=tmp_path / "out", conf=1)
    before, after = as_ffmpeg_shows(clip)[-1], as_ffmpeg_shows(tmp_path / "out/a.mp4")[-1]
    assert gap(after[: len(before), : before.shape[1]], before) < 4


def test_drawing_leaves_the_decoders_frames_alone(clip):
    for frame, expected in zip(VideoFile(str(clip)), as_ffmpeg_shows(clip), strict=True):
        assert np.array_equal(read_image(frame.image), expected)
        (frame.image.packed if isinstance(frame.image, YuvImage) else frame.image)[:] = 0


@pytest.mark.parametrize("reduction", [2, 4, 8])
def test_a_reduced_frame_is_the_average_of_the_full_one(reduction):
    image = YuvImage.of_rgb(scene(1284, 726))
    reduced, expected = image.decode(reduction), shrink(image.decode(), reduction)
    assert np.subtract(expected.shape, reduced.shape).tolist() in ([0, 0, 0], [1, 0, 0], [1, 1, 0])
    assert gap(reduced, expected[: len(reduced), : reduced.shape[1]]) < 4


def test_a_frame_is_painted_as_a_photo_is():
    photo = scene(1600, 900) // 2
    frame, clean = YuvImage.of_rgb(photo), photo.copy()
    boxes = np.array([[100, 200, 500, 600], [1500, 0, 1600, 300]], np.float32)
    for canvas in (photo, frame):
        draw_lines(canvas, [(0, 650, 1600, 700)])
        draw_boxes(canvas, boxes, ["猫 0.91", "a long name 0.50"], [0, 1])
    painted = (photo != clean).any(axis=2)
    assert (
        gap(frame.decode()[painted], photo[painted]) < 8 < 40 < gap(clean[painted], photo[painted])
    )
    assert gap(frame.decode()[~painted], clean[~painted]) < 2

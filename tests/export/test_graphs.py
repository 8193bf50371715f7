"""ONNX and OpenVINO files, run by the runtimes themselves against `yolokit.load`."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import openvino
import pytest

import yolokit
from tests.conftest import need
from tests.support.models import SMALL_CFG, conv, head, net, write_model
from tests.support.pictures import scene
from tests.support.references import our_rows
from yolokit.core.boxes import clip_boxes, cxcywh_to_xyxy
from yolokit.exporting.verification import as_batch

DOCS = Path(__file__).parents[2] / "docs"
REGION = "[convolutional]\nfilters=16\nsize=1\nactivation=linear\n[region]\n"
NETWORKS = {
    "plain": SMALL_CFG,
    "greedynms": SMALL_CFG.replace("[yolo]", "[yolo]\nnms_kind=greedynms\nscale_x_y=1.1"),
    "new_coords": net()
    + conv(8, stride=2, activation="mish")
    + "[route]\nlayers=-1\ngroups=2\ngroup_id=1\n[maxpool]\nsize=2\nstride=1\nzero_pad=1\n"
    + conv(8, stride=4, activation="swish")
    + head(more="new_coords=1\nscale_x_y=2\nnms_kind=diounms\nbeta_nms=0.9", activation="logistic"),
    "region": net()
    + conv(8, stride=4)
    + "[reorg]\nstride=2\n"
    + REGION
    + "anchors=1,2, 3,2\nnum=2\nclasses=3\nsoftmax=1\n",
}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("networks")
    return {
        name: write_model(folder / f"{name}.weights", cfg, ["cat", '猫 "<&>', "1,2"])
        for name, cfg in NETWORKS.items()
    }


def in_both_runtimes(path, images):
    batch = as_batch(images)
    results = openvino.compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})(batch)
    yield list(results.values())
    if path.suffix == ".onnx":
        onnx.checker.check_model(path, full_check=True)
        yield onnxruntime.InferenceSession(path).run(None, {"images": batch})


def assert_candidates(boxes, scores, detector, image, tolerance=1e-4):
    rows = our_rows(detector, image)
    expected = cxcywh_to_xyxy(rows[:, :4]) * [*detector.model.size, *detector.model.size]
    np.testing.assert_allclose(boxes, expected, atol=100 * tolerance, rtol=tolerance)
    np.testing.assert_allclose(scores, rows[:, 5:], atol=tolerance)


@pytest.mark.parametrize("name", NETWORKS)
def test_dynamic_files_take_other_batches_and_sizes(models, tmp_path, name):
    out = yolokit.export(
        models[name], out=tmp_path / "x.onnx", dynamic_batch=True, dynamic_size=True
    )
    images = [scene(64, 160, seed) for seed in range(3)]
    detector = yolokit.load(models[name], size="64x160", precision="float32")
    for boxes, scores in in_both_runtimes(out.path, images):
        for one in zip(boxes, scores, images, strict=True):
            assert_candidates(*one[:2], detector, one[2])


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_float16_halves_the_weights_and_keeps_the_boxes(models, tmp_path, suffix):
    out = yolokit.export(models["plain"], out=tmp_path / f"x{suffix}", precision="float16")
    detector, image = yolokit.load(models["plain"], precision="float32"), scene(96, 64)
    for boxes, scores in in_both_runtimes(out.path, [image]):
        assert_candidates(boxes[0], scores[0], detector, image, tolerance=0.01)
    kernel = yolokit.load(out).model.weights["0.kernel"]
    assert (kernel == kernel.astype(np.float16)).all()


def test_raw_heads_decode_to_the_same_boxes(models, tmp_path):
    out = yolokit.export(models["plain"], out=tmp_path / "x.onnx", outputs="raw", batch=2)
    detector, images = yolokit.load(models["plain"], precision="float32"), [scene(96, 64)] * 2
    for heads in in_both_runtimes(out.path, images):
        _, scores, _ = yolokit.decode([h[1] for h in heads], detector.model.graph.heads, (96, 64))
        expected = detector(images[0], iou=1).scores
        assert len(expected) > 5
        np.testing.assert_allclose(np.sort(scores)[::-1], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "suffix", "multi_label", "conf"),
    [
        ("plain", ".onnx", False, 0.1),
        ("greedynms", ".onnx", True, 0.1),
        ("new_coords", ".xml", False, 0.1),
        ("plain", ".onnx", False, 1),
        ("greedynms", ".onnx", False, 1),
    ],
)
def test_nms_inside_is_the_models_own(models, tmp_path, name, suffix, multi_label, conf):
    settings = {"conf": conf, "iou": 0.2, "multi_label": multi_label}
    path = tmp_path / f"x{suffix}"
    yolokit.export(models[name], out=path, outputs="nms", dynamic_batch=True, **settings)
    images = [scene(96, 64, seed) for seed in range(2)]
    expected = yolokit.load(models[name], precision="float32", **settings)(images)
    assert all(len(found) > 5 or conf == 1 for found in expected)
    for (detections,) in in_both_runtimes(path, images):
        for number, found in enumerate(expected):
            rows = detections[detections[:, 0] == number]
            np.testing.assert_allclose(clip_boxes(rows[:, 1:5], found.size), found.boxes, atol=0.01)
            np.testing.assert_allclose(rows[:, 5], found.scores, atol=1e-4)
            assert rows[:, 6].tolist() == found.class_ids.tolist()


def test_plain_nms_on_such_a_models_outputs_is_warned_of(models, tmp_path, run):
    assert "distance term" in run("export", models["greedynms"], "--out", tmp_path / "x.onnx").err
    assert not run("export", models["plain"], "--out", tmp_path / "x.onnx").err


@pytest.mark.parametrize("suffix", [".onnx", ".xml", ".safetensors", ".weights"])
def test_load_opens_every_export_with_its_names_and_preprocessing(models, tmp_path, photo, suffix):
    options = {"size": "128x96", "resize": "letterbox"}
    out = yolokit.export(models["greedynms"], out=tmp_path / f"out/x{suffix}", **options)
    expected = yolokit.load(models["greedynms"], precision="float32", **options)(photo)
    found = yolokit.load(out, precision="float32")(photo)
    assert sorted(out.path.parent.iterdir()) == list(out.files)
    assert len(found) > 5
    assert found.labels == expected.labels
    np.testing.assert_allclose(found.boxes, expected.boxes, atol=0.01)


def test_other_programs_can_read_the_metadata(models, tmp_path):
    out = yolokit.export(models["plain"], out=tmp_path / "x.onnx")
    metadata = onnxruntime.InferenceSession(out.path).get_modelmeta().custom_metadata_map
    assert json.loads(metadata["names"]) == ["cat", '猫 "<&>', "1,2"]
    assert {"width": 96, "resize": "stretch"}.items() <= json.loads(
        metadata["preprocessing"]
    ).items()


def run_with_opencv(version, program, folder):
    environment = dict(os.environ)
    if version == 5:
        need(os.environ.get("YOLOKIT_TEST_OPENCV5"), "OpenCV 5's folder in YOLOKIT_TEST_OPENCV5")
        environment["PYTHONPATH"] = os.environ["YOLOKIT_TEST_OPENCV5"]
    program += f"\nassert cv2.__version__.startswith('{version}')"
    command = [sys.executable, "-c", program]
    return subprocess.check_output(command, cwd=folder, env=environment, text=True)


@pytest.mark.parametrize("version", [4, 5])
def test_opencv_runs_the_default_form(models, tmp_path, version):
    image = scene(96, 64)
    np.save(tmp_path / "images.npy", as_batch([image]))
    for name, weights in models.items():
        yolokit.export(weights, out=tmp_path / f"{name}.onnx")
    program = f"""import cv2, numpy
for name in {list(models)}:
    network = cv2.dnn.readNetFromONNX(name + ".onnx")
    network.setInput(numpy.load("images.npy"))
    numpy.savez(name, *network.forward(["boxes", "scores"]))"""
    run_with_opencv(version, program, tmp_path)
    for name, weights in models.items():
        boxes, scores = np.load(tmp_path / f"{name}.npz").values()
        assert_candidates(boxes[0], scores[0], yolokit.load(weights, precision="float32"), image)


@pytest.mark.parametrize("version", [4, 5])
def test_the_documented_opencv_program_finds_the_same(real_model, shared, tmp_path, version):
    photo = shutil.copy(shared / "media/photos/dog.jpg", tmp_path / "photo.jpg")
    yolokit.export(real_model(), out=tmp_path / "model.onnx", size=416)
    program = re.search(
        r"```python\n(import cv2.*?)```", (DOCS / "migrating.md").read_text(), re.S
    )[1]
    rows = np.loadtxt(run_with_opencv(version, program, tmp_path).splitlines())
    found = yolokit.load(real_model(), size=416, precision="float32")(photo)
    assert len(program.splitlines()) <= 10
    assert rows[:, 0].tolist() == found.class_ids.tolist()
    np.testing.assert_allclose(rows[:, 2:], found.boxes, atol=0.05)

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import yolokit
from tests.conftest import SHARED
from tests.support.models import conv, head, net, write_model
from tests.support.pictures import scene
from tests.support.references import darknet_rows, opencv_rows, our_rows
from yolokit.core import operations
from yolokit.formats.cfg import edit_cfg
from yolokit.formats.translate import translate_cfg
from yolokit.infer.preparation import fit_to_input
from yolokit.media.images import read_image

ENGINES = ["openvino", "onnxruntime", "torch"]
OFFICIAL = sorted(path.stem for path in (SHARED / "cfg/alexeyab").glob("*.cfg")) or ["yolov3"]

POOL = "[maxpool]\nsize={}\nstride={}\n{}\n".format
PJREDDIE_LAYERS = {
    "activations": "".join(
        conv(6, activation=name) for name in ["relie", "relu", "logistic", "linear"]
    ),
    "pools": conv(6) + POOL(2, 1, "") + POOL(3, 2, "") + POOL(5, 1, "") + POOL(2, 2, "padding=0"),
    "padding and groups": conv(6)
    + "[conv]\nfilters=6\nsize=3\npadding=2\ngroups=3\n"
    + POOL(3, 1, "padding=0"),
    "reorg": conv(8) + "[reorg]\nstride=2\n",
    "scaled upsample": conv(4, stride=2) + "[upsample]\nstride=2\nscale=0.5\n[dropout]\n",
    "narrower source": conv(4)
    + conv(8)
    + "[shortcut]\nfrom=0\nalpha=2\nbeta=-1\nactivation=leaky\n",
    "wider, larger source": conv(8) + conv(4, stride=2) + "[shortcut]\nfrom=0\nalpha=0.5\n",
    "smaller source": conv(4, stride=2)
    + "[upsample]\n"
    + conv(6)
    + "[shortcut]\nfrom=0\nalpha=3\n",
    "routed image": POOL(2, 2, "") + conv(4) + "[route]\nlayers=0,1\n",
}
ALEXEYAB_LAYERS = {
    "activations": "".join(conv(6, activation=name) for name in ["mish", "swish", "relu6"]),
    "dilation and strides": conv(6, more="dilation=2\nstride_x=2") + POOL(2, 1, "stride_y=2"),
    "route groups": conv(4) + conv(8) + "[route]\nlayers=0,1\ngroups=2\ngroup_id=1\n",
    "several sources": conv(4) + conv(4) + conv(4) + "[shortcut]\nfrom=0,1\n",
    "channel gate": conv(8) + "[avgpool]\n[conv]\nfilters=8\n[scale_channels]\nfrom=0\n",
    "cell gate": conv(8) + "[conv]\nfilters=1\n[scale_channels]\nfrom=0\nscale_wh=1\n",
    "sam": conv(8) + conv(8, activation="logistic") + "[sam]\nfrom=0\n",
    "zero-padded pool": conv(8) + POOL(2, 1, "zero_pad=1"),
}
ALL_LAYERS = [*PJREDDIE_LAYERS.values(), *ALEXEYAB_LAYERS.values()]


def rows_of(weights, pixels, engine="onnxruntime", **options):
    options = {"precision": "float32", "device": "cpu", **options}
    return our_rows(yolokit.load(weights, engine=engine, **options), pixels)


def assert_same(rows, expected, tolerance=2e-3):
    np.testing.assert_allclose(rows, expected, rtol=tolerance, atol=tolerance)


def test_the_layer_cases_cover_every_operation():
    graphs = [translate_cfg(net() + layers + head()).graph for layers in ALL_LAYERS]
    used = {type(node.operation) for graph in graphs for node in graph.nodes}
    assert used == set(operations.Operation.__args__)


@pytest.mark.parametrize("layers", ALL_LAYERS, ids=[*PJREDDIE_LAYERS, *ALEXEYAB_LAYERS])
def test_the_engines_agree_on_every_layer(tmp_path, layers):
    weights, pixels = (
        write_model(tmp_path / "x.weights", net(48, 32) + layers + head()),
        scene(48, 32),
    )
    first, *others = (rows_of(weights, pixels, engine) for engine in ENGINES)
    for rows in others:
        assert_same(rows, first, 2e-4)


@pytest.mark.parametrize("layers", PJREDDIE_LAYERS.values(), ids=PJREDDIE_LAYERS)
def test_layers_match_darknet(tmp_path, layers):
    weights, pixels = (
        write_model(tmp_path / "x.weights", net(48, 32) + layers + head()),
        scene(48, 32),
    )
    assert_same(rows_of(weights, pixels), darknet_rows(weights, pixels), 5e-3)


@pytest.mark.parametrize("name", OFFICIAL)
def test_official_cfgs_match_across_engines_and_programs(shared, tmp_path, name):
    # A small input keeps this quick; it is not square, so that swapped axes would show.
    size = {"width": 160, "height": 128, "batch": 1, "subdivisions": 1}
    cfg = edit_cfg((shared / "cfg/alexeyab" / f"{name}.cfg").read_text(), {-1: size})
    photos = [read_image(path) for path in sorted((shared / "media/photos").iterdir())]
    weights, pixels = (
        write_model(tmp_path / "x.weights", cfg, images=photos),
        cv2.resize(photos[0], (160, 128)),
    )
    first, *others = (rows_of(weights, pixels, engine) for engine in ENGINES)
    assert first[:, 4].std() > 0.02  # the outputs do depend on the image
    for rows in others:
        assert_same(rows, first)
    expected = opencv_rows(weights, pixels)
    if "[region]" in cfg:  # there OpenCV zeroes the scores that its own NMS suppresses
        expected = np.where(expected == 0, first, expected)
    assert_same(first, expected, 1e-2)
    if name in ("yolov3", "yolov3-tiny"):
        assert_same(first, darknet_rows(weights, pixels), 1e-2)
    weights.unlink()


@pytest.mark.parametrize("engine", ENGINES)
def test_real_models_give_opencvs_candidates(shared, real_model, run, engine):
    reference = json.loads((shared / "reference/opencv4-candidates.json").read_text())
    flags = ["--json", "--precision", "float32", "--multi-label", "--iou", "1", "--conf", "0.24"]
    for model, photos in reference.items():
        outcome = run(
            "detect", real_model(model), shared / "media/photos", "--engine", engine, *flags
        )
        records = {
            Path(one["source"]).name: one for one in map(json.loads, outcome.out.splitlines())
        }
        for photo, expected in photos.items():
            record = records[photo]
            ours = np.reshape(
                [[*one["box"], one["score"], one["class_id"]] for one in record["detections"]],
                (-1, 6),
            )
            theirs = np.reshape(expected, (-1, 6))
            theirs[:, :4] = theirs[:, :4].clip(0, [record["width"], record["height"]] * 2)
            close = (np.abs(ours[:, None] - theirs) <= [1.5, 1.5, 1.5, 1.5, 0.01, 0]).all(axis=2)
            assert close.any(axis=0).all(), (model, photo)
            if model == "yolo-lite-voc":  # OpenCV's [region] layer runs an NMS of its own
                kept = yolokit.nms(ours[:, :4], ours[:, 4], ours[:, 5], 0.4)
                ours, close = ours[kept], close[kept]
            assert close.any(axis=1)[ours[:, 4] > 0.26].all(), (model, photo)


def test_a_real_one_channel_model_matches_darknet(shared, real_model, tmp_path):
    weights = Path(shutil.copy(real_model("person-grey-160"), tmp_path))
    cfg = real_model("person-grey-160").with_suffix(".cfg").read_text()
    weights.with_suffix(".cfg").write_text(cfg.replace("relu6", "relu"))  # which it lacks
    detector = yolokit.load(weights, precision="float32")
    pixels, _ = fit_to_input(read_image(shared / "media/photos/dog.jpg"), detector.model)
    assert pixels.shape == (160, 160, 1)
    assert_same(our_rows(detector, pixels), darknet_rows(weights, pixels), 0.02)


@pytest.mark.parametrize("engine", ENGINES)
def test_default_precision_is_close_to_float32(small_model, engine):
    pixels = scene(96, 64)
    assert_same(
        rows_of(small_model, pixels, engine, precision="auto"), rows_of(small_model, pixels), 0.08
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize("layers", ALL_LAYERS, ids=[*PJREDDIE_LAYERS, *ALEXEYAB_LAYERS])
def test_cuda_agrees_with_the_cpu(tmp_path, layers):
    weights = write_model(tmp_path / "x.weights", net(48, 32) + layers + head())
    for precision, tolerance in [("float32", 2e-4), ("auto", 0.05)]:
        detector = yolokit.load(weights, precision=precision)
        assert "cuda" in detector.engine.description
        for pixels in (scene(48, 32, 1), scene(48, 32, 2)):  # a replay must see the new image
            assert_same(our_rows(detector, pixels), rows_of(weights, pixels, "torch"), tolerance)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-9] + bytes(9)[::-1] + b"x", lambda data: data[::-1]],
)
def test_a_damaged_compile_cache_is_rebuilt(small_model, tmp_path, monkeypatch, damage):
    monkeypatch.setenv("YOLOKIT_CACHE", str(tmp_path))
    expected = rows_of(small_model, scene(96, 64), "openvino")
    (entry,) = (tmp_path / "compiled").iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    for _ in range(2):
        assert_same(rows_of(small_model, scene(96, 64), "openvino"), expected, 0)


def test_the_compile_cache_follows_the_weights_and_may_be_unwritable(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    for cache, seed in [("cache", 0), ("cache", 1), ("file", 2)]:
        monkeypatch.setenv("YOLOKIT_CACHE", str(tmp_path / cache))
        weights = write_model(tmp_path / "x.weights", net() + conv(4) + head(), seed=seed)
        assert_same(rows_of(weights, scene(96, 64), "openvino"), rows_of(weights, scene(96, 64)))

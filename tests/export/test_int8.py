"""Calibration, the search for sensitive layers, and INT8 files."""

from dataclasses import replace

import numpy as np
import onnx
import pytest

import yolokit
from tests.support.datasets import IMAGE, build
from tests.support.pictures import scene
from yolokit.api.models import open_model
from yolokit.api.options import LoadOptions
from yolokit.api.quantising import Int8Trial
from yolokit.cli.export import _describe
from yolokit.exporting.calibration import calibrate
from yolokit.exporting.int8 import quantise_within, quantised
from yolokit.exporting.settings import GraphForm
from yolokit.exporting.verification import compare, run_file, run_model
from yolokit.formats.translate import with_cfg_changes

IMAGES = [scene(96, 64, seed) for seed in range(6)]


@pytest.fixture(scope="module")
def model(small_model):
    return open_model(small_model, LoadOptions())


def error(source, other):
    return compare(run_model(source, IMAGES, 1), run_model(other, IMAGES, 1)).typical


def test_evening_out_channels_keeps_the_function_and_saves_a_lopsided_one(model):
    weights = {name: values.copy() for name, values in model.weights.items()}
    for name in ("0.gamma", "0.bias"):
        weights[name][0] *= 60
    weights["2.kernel"][:, 0] /= 60
    calibrated = calibrate(replace(model, weights=weights), IMAGES, 1)
    assert error(model, calibrated.model) < 1e-4
    assert error(model, quantised(calibrated, [2], unfused=False)) < 0.03


def test_what_a_relu_cuts_off_costs_no_precision(model):
    rectified = with_cfg_changes(model, {2: {"activation": "relu"}})
    weights = {**model.weights, "2.bias": model.weights["2.bias"] - 500 * (np.arange(16) == 0)}
    calibrated = calibrate(replace(rectified, weights=weights), IMAGES, 1)
    assert error(calibrated.model, quantised(calibrated, [2], unfused=True)) < 0.03


def test_the_sensitive_layer_is_the_one_kept_in_float(model):
    calibrated = calibrate(model, IMAGES, 1)
    (value,) = next(node.inputs for node in model.graph.nodes if node.layer == 4)
    calibrated.statistics[value].high[:] *= 200  # as one wild channel would
    kept = quantise_within(calibrated, lambda m: error(model, m) < 0.1, IMAGES, 1, unfused=False)
    assert {layer for layer, _ in model.graph.convolutions()} - {*kept.int8.layers} == {4}
    with pytest.raises(yolokit.YolokitError, match="even one layer"):
        quantise_within(calibrated, lambda m: False, IMAGES[:1], 1, unfused=False)


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_a_folder_of_photos_gives_a_file_that_loads_as_itself(small_model, tmp_path, run, suffix):
    photos = build(tmp_path / "photos", {f"{n}.jpg": IMAGE for n in range(6)} | {"bad.jpg": "x"})
    out = tmp_path / f"x{suffix}"
    outcome = run("export", small_model, "--out", out, "--int8", photos)
    assert (outcome.status, "ms after" in outcome.out, "AP" in outcome.out) == (0, True, False)
    assert "bad.jpg" in outcome.err
    detector = yolokit.load(out)
    assert "int8" in detector.engine.description
    assert len(detector(IMAGES[0])) > 5
    own = run_file(out, detector.model, GraphForm(), IMAGES, 1)
    assert compare(own, run_model(detector.model, IMAGES, 1)).typical < 0.02
    assert "can only be run" in run("export", out, "--out", tmp_path / "x.weights").err
    if suffix == ".onnx":
        types = {tensor.name: tensor.data_type for tensor in onnx.load(out).graph.initializer}
        assert types["2.kernel"] == onnx.TensorProto.INT8


def test_broken_labels_are_not_taken_for_a_plain_folder(small_model, tmp_path, run):
    data = build(
        tmp_path / "data", {"a.jpg": IMAGE, "a.txt": "7 0.5 0.5 0.2 0.2", "classes.txt": "cat"}
    )
    outcome = run("export", small_model, "--out", tmp_path / "x.xml", "--int8", data)
    assert (outcome.status, "a.txt" in outcome.err) == (1, True)


def test_a_real_model_loses_at_most_half_a_point(real_model, shared, tmp_path):
    data = shared / "datasets" / "coco206"
    result = yolokit.export(real_model("mobilenetv2-nano-coco"), out=tmp_path / "x.xml", int8=data)
    before, after = result.int8[0].ap
    assert before > 0.15
    assert before - after <= 0.005
    np.testing.assert_allclose(yolokit.evaluate(result, data)["AP"], after, atol=0.001)


def test_no_gain_in_speed_is_said():
    assert "no faster" in _describe(Int8Trial("openvino", (2.0, 2.1), None))
    assert _describe(Int8Trial("openvino", (2.0, 1.0), (0.2, 0.199))) == (
        "INT8 in openvino: AP 20.00 before, 19.90 after; 2.00 ms before, 1.00 ms after."
    )

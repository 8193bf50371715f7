"""Checkpoints, Darknet files, and what an export leaves on disk."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import yolokit
from tests.support.models import SMALL_CFG
from tests.support.pictures import scene
from tests.support.references import darknet_rows, opencv_rows, our_rows
from yolokit.api.models import open_model
from yolokit.api.options import LoadOptions
from yolokit.exporting import onnx_graph
from yolokit.formats.checkpoint import read_checkpoint, write_checkpoint

VERSION_1 = Path(__file__).with_name("version-1.safetensors")  # generated weights for SMALL_CFG
FIRST_ROW = [
    290.705,
    94.286,
    315.502,
    118.995,
    0.482,
]  # what the Darknet files that it was made from give


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_checkpoint_of_the_first_release_opens():
    detector = yolokit.load(VERSION_1, precision="float32")
    found = detector(scene(320, 240))
    assert (detector.names, detector.model.size) == (("cat", "dog", "bird"), (96, 64))
    np.testing.assert_allclose([*found.boxes[0], found.scores[0]], FIRST_ROW, atol=0.01)


def test_equal_models_give_equal_checkpoints(tmp_path):
    for name in "abc":
        write_checkpoint(tmp_path / name, read_checkpoint(VERSION_1))
    assert len(set(contents(tmp_path).values())) == 1


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"format_version": "2"}, "format version 2, and this yolokit reads up to 1. Install"),
        ({"producer": "timm"}, "not written by yolokit"),
        ({"names": "[]"}, "0 names for 3 classes"),
        ({"preprocessing": "{"}, "damaged metadata"),
        ({"cfg": SMALL_CFG.replace("filters=8", "filters=9")}, "does not fit the cfg"),
    ],
)
def test_newer_and_damaged_checkpoints_are_refused(tmp_path, run, changes, complaint):
    with safe_open(VERSION_1, "numpy") as file:
        save_file(load_file(VERSION_1), tmp_path / "x.safetensors", file.metadata() | changes)
    outcome = run("info", tmp_path / "x.safetensors")
    assert outcome.status == 1
    assert complaint in outcome.err


@pytest.mark.parametrize("suffix", [".onnx", ".xml", ".safetensors"])
def test_files_cut_short_are_named(small_model, tmp_path, suffix):
    for file in yolokit.export(small_model, out=tmp_path / f"x{suffix}").files[:1]:
        file.write_bytes(file.read_bytes()[:3000])
    with pytest.raises(yolokit.YolokitError, match=f"x{suffix}: .*cut short"):
        yolokit.load(tmp_path / f"x{suffix}")


def test_another_tools_onnx_is_refused(small_model, tmp_path):
    proto = onnx.load(yolokit.export(small_model, out=tmp_path / "x.onnx").path)
    del proto.metadata_props[:]
    onnx.save(proto, tmp_path / "x.onnx")
    with pytest.raises(yolokit.YolokitError, match="not written by yolokit"):
        yolokit.load(tmp_path / "x.onnx")


def round_trip(weights, folder):
    middle = yolokit.export(weights, "safetensors", folder / "x.safetensors")
    return yolokit.export(middle, "darknet", folder / "back" / weights.name).path.parent


@pytest.mark.parametrize("name", ["yolo-lite-voc", "person-grey-160"])
def test_real_darknet_files_come_back_byte_for_byte(real_model, tmp_path, name):
    assert contents(round_trip(real_model(name), tmp_path)) == contents(real_model(name).parent)


def test_so_do_files_saved_on_windows(small_model, tmp_path):
    folder = shutil.copytree(small_model.parent, tmp_path / "source")
    (folder / "small.cfg").write_bytes(SMALL_CFG.replace("\n", "\r\n").encode("utf-8-sig"))
    (folder / "small.names").write_bytes("猫\r\n狗 \r\n\r\n小鸟".encode("utf-16"))
    assert contents(round_trip(folder / "small.weights", tmp_path)) == contents(folder)


@pytest.mark.parametrize("reference", [opencv_rows, darknet_rows])
def test_a_trained_model_with_tiny_variances_is_the_same_elsewhere(
    small_model, tmp_path, reference
):
    model = open_model(small_model, LoadOptions())
    weights = dict(model.weights)
    for name, factor in [("kernel", 0.003), ("mean", 0.003), ("variance", 0.003**2)]:
        weights[f"2.{name}"] = weights[f"2.{name}"] * factor
    untidy = model.cfg.replace("=leaky", "=leaky # slope 0.1\r\nactivation=linear")
    write_checkpoint(tmp_path / "x.safetensors", replace(model, weights=weights, cfg=untidy))
    out, image = (
        yolokit.export(tmp_path / "x.safetensors", out=tmp_path / "x.weights"),
        scene(96, 64),
    )
    ours = our_rows(yolokit.load(tmp_path / "x.safetensors", precision="float32"), image)
    np.testing.assert_allclose(reference(out.path, image), ours, atol=2e-4, rtol=2e-4)


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("--out x.weights --int8 .", "darknet format cannot hold int8"),
        ("--out x.safetensors --precision float16", "cannot hold float16"),
        ("--out x.weights --outputs nms", "has no batch, outputs or NMS"),
        ("--out x.onnx --to darknet", "ends in .weights"),
        ("--out x", "Give --to"),
        ("--out x.onnx --conf 0.5", "Add --outputs nms"),
    ],
)
def test_wrong_usage_writes_nothing(small_model, tmp_path, monkeypatch, run, flags, complaint):
    monkeypatch.chdir(tmp_path)
    outcome = run("export", small_model, *flags.split())
    assert (outcome.status, contents(tmp_path)) == (2, {})
    assert complaint in outcome.err


@pytest.mark.parametrize("suffix", [".onnx", ".xml"])
def test_a_file_that_differs_leaves_the_old_one(small_model, tmp_path, monkeypatch, run, suffix):
    arguments = "export", small_model, "--out", tmp_path / f"x{suffix}"
    assert "Largest difference" in run(*arguments).out
    before = contents(tmp_path)
    monkeypatch.setattr(onnx_graph, "MAX_SIZE_LOGIT", 0.1)  # a fault in the exported decoding
    outcome = run(*arguments)
    assert (outcome.status, contents(tmp_path)) == (1, before)
    assert "differs from its source" in outcome.err


def test_a_failed_move_puts_the_companions_back(small_model, tmp_path, monkeypatch):
    out, move = yolokit.export(small_model, out=tmp_path / "x.weights").path, Path.replace
    before = contents(tmp_path)

    def locked(source, destination):
        if destination == out:
            raise PermissionError(13, "in use")
        return move(source, destination)

    monkeypatch.setattr(Path, "replace", locked)
    with pytest.raises(yolokit.YolokitError, match="in use"):
        yolokit.export(small_model, out=out, size=128)
    assert contents(tmp_path) == before


def test_neither_the_source_nor_a_lone_cfg_is_replaced(small_model, tmp_path, run):
    (tmp_path / "x.cfg").write_text("mine")
    assert "is in the way" in run("export", small_model, "--out", tmp_path / "x.weights").err
    assert contents(tmp_path) == {"x.cfg": b"mine"}
    assert "source model itself" in run("export", small_model, "--out", small_model).err


def test_no_export_needs_torch(small_model, photo, tmp_path):
    program = f"""import sys; sys.modules["torch"] = None
import yolokit
for name in ("x.onnx", "x.xml", "x.safetensors", "x.weights"):
    print(len(yolokit.load(yolokit.export({str(small_model)!r}, out=name))("photo.jpg")))"""
    counts = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path).split()
    assert len(counts) == 4
    assert all(map(int, counts))

"""The two source projects' checkpoints, laid out as their own key lists say."""

import json
import os

import numpy as np
import pytest
import torch
from PIL import Image

import yolokit
from tests.support.models import SMALL_CFG
from tests.support.pictures import scene
from yolokit.api.models import open_model
from yolokit.api.options import LoadOptions
from yolokit.core.operations import ZeroPad
from yolokit.formats.anchors import read_anchors
from yolokit.infer.preparation import fit_to_input

NORM_KEYS = {"bias": "bias", "gamma": "weight", "mean": "running_mean", "variance": "running_var"}


def opened(path, **options):
    return open_model(path, LoadOptions(**options))


def numbered_state(shared, name, classes):
    """Each tensor holds its place in the real checkpoint's order, and takes one number on disk."""
    shapes = json.loads((shared / "reference" / f"keys-{name}.json").read_text())
    return {
        key: torch.tensor(place if "num_batches" in key else float(place)).expand(
            [3 * (5 + classes) if side == 255 else side for side in shape]
        )
        for place, (key, shape) in enumerate(shapes.items(), 1)
    }


def assert_in_checkpoint_order(model, count):
    order = ("kernel", "gamma", "bias", "mean", "variance")
    names = [f"{layer}.{name}" for layer, _ in model.graph.convolutions() for name in order]
    places = [model.weights[name].flat[0] for name in names if name in model.weights]
    assert (places, len(places)) == (sorted(set(places)), count)


def test_bubbliiiing_with_its_folders(shared, tmp_path):
    state = numbered_state(shared, "bubbliiiing-yolov3", classes=2)
    for folder in ("logs", "model_data"):
        (tmp_path / folder).mkdir()
    torch.save({f"module.{key}": value for key, value in state.items()}, tmp_path / "logs/x.pth")
    (tmp_path / "model_data/yolo_anchors.txt").write_text(", ".join(map(str, range(1, 19))))
    (tmp_path / "model_data/my_classes.txt").write_text("cat\ndog\n")
    (tmp_path / "model_data/voc_classes.txt").write_text("a\nb\nc\n")
    model = opened(tmp_path / "logs/x.pth")
    assert_in_checkpoint_order(model, 72 * 5 + 3 * 2)
    assert (model.names, model.graph.heads[0].anchors[8]) == (("cat", "dog"), (17, 18))
    image = scene(640, 333)
    expected = Image.fromarray(image).resize((416, 416), Image.Resampling.BICUBIC)
    assert (fit_to_input(image, model)[0] == np.asarray(expected)).all()


def test_a_backbone_gives_its_layers_and_cannot_detect(shared, tmp_path):
    state = numbered_state(shared, "bubbliiiing-yolov3", classes=80)
    backbone = {k.removeprefix("backbone."): v for k, v in state.items() if "backbone" in k}
    torch.save(backbone, tmp_path / "x.pth")
    assert_in_checkpoint_order(opened(tmp_path / "x.pth"), 52 * 5)
    with pytest.raises(yolokit.YolokitError, match="no weights from layer 75"):
        yolokit.load(tmp_path / "x.pth")


def test_pytorchyolo_tiny_needs_no_cfg_and_cannot_go_to_darknet(shared, tmp_path):
    state = numbered_state(shared, "pytorchyolo-yolov3-tiny", classes=1)
    state["module_list.23.yolo_23.anchor_grid"] = torch.arange(1.0, 7).view(1, 3, 1, 1, 2)
    torch.save({"state_dict": state}, tmp_path / "x.pth")
    model = opened(tmp_path / "x.pth")
    assert_in_checkpoint_order(model, 11 * 5 + 2 * 2)
    fine = model.graph.heads[1]
    assert (fine.classes, [fine.anchors[n] for n in fine.mask]) == (1, [(1, 2), (3, 4), (5, 6)])
    assert [node.layer for node in model.graph.nodes if node.operation == ZeroPad(0, 1)] == [11]
    with pytest.raises(yolokit.YolokitError, match=r"layer 11, .* zero-padded \[maxpool\]"):
        yolokit.export(tmp_path / "x.pth", out=tmp_path / "x.weights")
    assert [file.name for file in tmp_path.iterdir()] == ["x.pth"]


@pytest.fixture
def small_pth(small_model, tmp_path):
    """With a cfg whose class count is wrong, and whose other changes PyTorch-YOLOv3 ignores."""
    weights, state = opened(small_model).weights, {}
    for name, values in weights.items():
        layer, kind = name.split(".")
        in_norm = kind != "kernel" and f"{layer}.gamma" in weights
        key = f"{'batch_norm' if in_norm else 'conv'}_{layer}.{NORM_KEYS.get(kind, 'weight')}"
        state[f"module_list.{layer}.{key}"] = torch.tensor(values)
    torch.save(state, tmp_path / "x.pth", _use_new_zipfile_serialization=False)
    cfg = SMALL_CFG.replace("classes=3", "classes=1\nscale_x_y=2").replace(
        "-2\n", "-2\nactivation=relu\n"
    )
    (tmp_path / "x.cfg").write_text(
        cfg.replace("filters=16\nsize=1\nact", "filters=12\nsize=1\nact")
    )
    return tmp_path / "x.pth"


def test_pytorchyolo_ignores_what_its_home_ignores(small_model, small_pth):
    image = scene(96, 64)
    found, expected = (
        yolokit.load(x, precision="float32")(image) for x in (small_pth, small_model)
    )
    assert len(found) > 5
    np.testing.assert_array_equal(found.boxes, expected.boxes)


@pytest.mark.parametrize("size", [(640, 427), (333, 500), (50, 31), (2501, 1700)])
def test_pytorchyolo_pads_with_black_then_takes_the_nearest(small_pth, size):
    image, side = scene(*size), max(size)
    left, top = ((side - length) // 2 for length in size)
    square = np.zeros((side, side, 3), np.float32)
    square[top : top + size[1], left : left + size[0]] = image
    expected = torch.nn.functional.interpolate(torch.tensor(square).permute(2, 0, 1)[None], 416)
    pixels, placement = fit_to_input(image, opened(small_pth, size=416))
    np.testing.assert_array_equal(pixels, expected[0].permute(1, 2, 0))
    corners = placement.to_image(np.float32([0, 0, 416, 416]))
    np.testing.assert_allclose(corners, [-left, -top, side - left, side - top], atol=0.01)


def test_anchor_and_class_files_are_taken(small_pth, tmp_path, run):
    (tmp_path / "a.txt").write_text("1,2, 3,4, 5,6, 7,8")
    (tmp_path / "n.txt").write_text("cat\ndog\n\n")  # the blank line counted in training
    flags = "--anchor-file", tmp_path / "a.txt", "--names", tmp_path / "n.txt", "--json"
    facts = json.loads(run("info", small_pth, *flags).out)
    assert (facts["names"], facts["heads"][0]["anchors"]) == (["cat", "dog", "2"], [[5, 6], [7, 8]])
    (tmp_path / "a.txt").write_text("1,2, 3,4")
    assert "2 anchors for a model that has 4" in run("info", small_pth, *flags).err


@pytest.mark.parametrize(
    "text", ["10,13,  16,30,\r\n", "10 13\n16\t30", "anchors = [[10,13], [16,30]] # x"]
)
def test_anchors_as_people_write_them(tmp_path, text):
    (tmp_path / "a.txt").write_text(text, encoding="utf-8-sig")
    assert read_anchors(tmp_path / "a.txt") == [(10, 13), (16, 30)]


def test_pickled_code_is_not_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"model": MakesAFolder()}, tmp_path / "x.pth")
    with pytest.raises(yolokit.YolokitError, match="pickled Python objects"):
        opened(tmp_path / "x.pth")
    assert not (tmp_path / "ran").exists()


def test_other_files_are_named(small_pth):
    state = torch.load(small_pth)
    del state["module_list.2.batch_norm_2.running_var"]
    for content, complaint in [(state, "no tensor .*2.running_var"), ([1], "of neither")]:
        torch.save(content, small_pth)
        with pytest.raises(yolokit.YolokitError, match=complaint):
            opened(small_pth)
    small_pth.write_text("<html>")
    with pytest.raises(yolokit.YolokitError, match="not a PyTorch checkpoint"):
        opened(small_pth)

import numpy as np
import pytest
import torch

import yolokit
from tests.support.runs import weights_of
from yolokit.core.heads import decode_boxes
from yolokit.formats.checkpoint import read_checkpoint
from yolokit.nn.network import Network
from yolokit.training import shapes
from yolokit.training.settings import resolve_settings
from yolokit.training.start import adapt, default_size


def test_heads_are_rebuilt_and_classes_that_stay_keep_their_weights(job, small_model, tmp_path):
    yolokit.train(
        **job | {"model": small_model},
        names=["Star", "x", "circle"],
        out=tmp_path,
        epochs=2,
        freeze=3,
    )
    old, start, trained = (
        yolokit.load(small_model).model,
        weights_of(tmp_path, "start"),
        weights_of(tmp_path),
    )
    np.testing.assert_equal(
        start["6.kernel"].reshape(2, 9, -1)[:, [0, 4, 5, 8]],
        old.weights["6.kernel"].reshape(2, 8, -1)[:, [0, 4, 7, 5]],
    )
    unchanged = {name for name in trained if np.array_equal(trained[name], start[name])}
    assert (
        {name for name in unchanged if "kernel" in name} == {"0.kernel", "2.kernel"}
        and "3.mean" in unchanged
        and read_checkpoint(tmp_path / "best.safetensors").names == shapes.NAMES
    )


def test_training_starts_from_a_partial_file_at_a_wide_size(job, small_model, tmp_path):
    (tmp_path / "x.conv.1").write_bytes(small_model.read_bytes()[: 20 + 4 * 8 * 31])
    job |= {
        "model": tmp_path / "x.conv.1",
        "cfg": small_model.with_suffix(".cfg"),
        "size": "608x352",
    }
    result = yolokit.train(**job, out=tmp_path / "run", epochs=1)
    np.testing.assert_equal(
        weights_of(tmp_path / "run")["0.kernel"],
        yolokit.load(small_model).model.weights["0.kernel"],
    )
    assert yolokit.load(result.best).model.size == (608, 352)


def test_a_failed_download_names_the_choices(job, tmp_path, monkeypatch):
    from yolokit.formats import catalog

    def fail(published):
        raise yolokit.YolokitError(f"{published.name} could not be downloaded")

    monkeypatch.setattr(catalog, "fetch", fail)
    with pytest.raises(
        yolokit.YolokitError, match=r"(?s)yolo-fastest-1\.1-xl.*--model takes.*yolov3-mobilenetv4"
    ):
        yolokit.train(**job | {"model": None}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_fitting_anchors_to_small_objects_moves_only_the_near_ones_and_keeps_the_boxes(
    small_model, tmp_path
):
    shapes.write_images(tmp_path, 8, seed=0)
    for number in range(8):
        (tmp_path / f"{number:03d}.txt").write_text(
            f"0 0.5 0.5 {(19 + number % 3) / 96} {20 / 64}\n"
        )
    train, old = yolokit.open_dataset(tmp_path).splits["all"], yolokit.load(small_model).model
    new = adapt(old, train, resolve_settings({"anchors": "fit"}))
    assert new.graph.heads[0].anchors == ((8, 10), (16, 12), (20, 20), (44, 36))
    image = torch.rand(1, 3, 64, 96)
    before, after = (
        decode_boxes(Network(model)(image).numpy(), model.graph.priors(model.size))
        for model in (old, new)
    )
    np.testing.assert_allclose(after, before, rtol=1e-4)


def test_the_input_grows_only_for_small_objects(small_model, tmp_path):
    shapes.write_images(tmp_path, 2, seed=0)
    for side, size in [(0.5, (96, 64)), (0.05, (160, 96))]:
        (tmp_path / "000.txt").write_text(f"0 0.5 0.5 {side} {side}\n")
        assert (
            default_size(
                yolokit.load(small_model).model, yolokit.open_dataset(tmp_path).splits["all"]
            )
            == size
        )

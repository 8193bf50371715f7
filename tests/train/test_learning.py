import shutil

import numpy as np
import pytest
import torch

import yolokit
from tests.support.runs import assert_alike, log_of
from yolokit.media.images import encode_image
from yolokit.training import shapes


@pytest.mark.parametrize(
    ("recipe", "reached"), [("default", 0.9), ("classic", 0.3), ("darknet", 0.3)]
)
def test_ten_images_are_learnt_in_200_epochs(job, tmp_path, recipe, reached):
    shapes.write_dataset(tmp_path / "ten", train=10, val=0)
    for kind in ("images", "labels"):
        shutil.copytree(tmp_path / "ten" / kind / "train", tmp_path / "ten" / kind / "val")
    quicker = {} if recipe == "default" else {"lr": 0.004, "multi_scale": False, "accumulate": 1}
    result = yolokit.train(
        **job | {"data": tmp_path / "ten"},
        out=tmp_path / "run",
        epochs=200,
        recipe=recipe,
        **quicker,
    )
    assert result.evaluation.metrics["AP50"] > reached
    assert ("head0/recall50" in log_of(tmp_path / "run")[0]) == (recipe == "classic")


def test_accumulating_two_half_batches_is_one_batch(job, tmp_path):
    plain = job | {
        "epochs": 2,
        "optimizer": "sgd",
        "freeze_statistics": True,
        "mosaic": 0,
        "flip": 0,
        "zoom": 0,
        "color": 0,
    }
    yolokit.train(**plain, out=tmp_path / "one", batch=8)
    yolokit.train(**plain, out=tmp_path / "two", batch=4, accumulate=2)
    assert_alike(tmp_path / "two", tmp_path / "one")


def test_the_demo_reaches_90_ap50(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = run("demo")
    assert float(outcome.out.split()[1]) >= 90
    assert len(list((tmp_path / "yolokit-demo/detections").glob("*.jpg"))) == 8


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"precision": "float16"},
        {"recipe": "classic"},
        {"recipe": "darknet"},
        {"accumulate": 2, "batch": 4},
    ],
    ids=str,
)
def test_cuda_learns_as_the_cpu_does(job, tmp_path, options):
    job |= {"epochs": 40, "batch": 8, "engine": "torch", **options}
    yolokit.train(**job | {"precision": "float32"}, out=tmp_path / "cpu")
    yolokit.train(
        **job | {"device": "cuda", "precision": options.get("precision", "auto")},
        out=tmp_path / "cuda",
    )
    on_cpu, on_cuda = (
        [record["loss"] for record in log_of(tmp_path / name)] for name in ("cpu", "cuda")
    )
    assert on_cuda[-1] < 0.8 * on_cuda[0] and on_cuda[-1] == pytest.approx(on_cpu[-1], rel=0.15)


@pytest.mark.parametrize(("names", "flip"), [("a\nb", 0.5), ("Left_arrow\nRight_arrow", 0.0)])
def test_classes_that_mirror_each_other_are_learnt_on_default_settings(job, tmp_path, names, flip):
    rng, arrow = np.random.default_rng(0), np.tri(16, dtype=np.uint8)[..., None] * 255
    for number in range(80):
        image, (x, y) = np.zeros((64, 64, 3), np.uint8), rng.integers(0, 48, 2)
        image[y : y + 16, x : x + 16] = arrow[:, ::-1] if number % 2 else arrow
        (tmp_path / f"{number}.png").write_bytes(encode_image(image, ".png"))
        (tmp_path / f"{number}.txt").write_text(
            f"{number % 2} {(x + 8) / 64} {(y + 8) / 64} 0.25 0.25"
        )
    (tmp_path / "classes.txt").write_text(names)
    result = yolokit.train(
        **job | {"data": tmp_path}, out=tmp_path / "run", epochs=40, val_share=0.2
    )
    assert f"flip = {flip}" in (tmp_path / "run/settings.toml").read_text()
    assert result.evaluation.metrics["AP50"] > 0.9  # chance is about 0.5

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import yolokit
from tests.conftest import need
from yolokit.core.heads import decode_boxes
from yolokit.formats.checkpoint import read_checkpoint
from yolokit.media.images import encode_image
from yolokit.nn.network import Network
from yolokit.training import run_folder, shapes
from yolokit.training.settings import resolve_settings
from yolokit.training.start import adapt, default_size


def log_of(run):
    return [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]


def weights_of(run, name="last"):
    return dict(read_checkpoint(run / f"{name}.safetensors").weights)


def arguments(job, out, *more):
    flags = [f"--{name}={value}" for name, value in job.items() if name != "data"]
    return ["-m", "yolokit", "train", str(job["data"]), *flags, f"--out={out}", *more]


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


def test_a_run_leaves_a_model_that_scores_as_reported(job, run, tmp_path):
    (tmp_path / "x.toml").write_text("epochs = 30\nseed = 3\nwarm-up = 0.1\n")
    outcome = run(
        *arguments(job, tmp_path / "run", "--config", tmp_path / "x.toml", "--seed=4")[2:]
    )
    assert outcome.status == 0 and "yolokit detect" in outcome.out
    assert {"epochs = 30", "seed = 4", "warm_up = 0.1"} <= set(
        (tmp_path / "run/settings.toml").read_text().splitlines()
    )
    scored = yolokit.evaluate(tmp_path / "run/best.safetensors", job["data"], engine="onnxruntime")
    assert scored.metrics["AP"] == pytest.approx(
        max(record.get("AP", 0) for record in log_of(tmp_path / "run"))
    )
    assert (
        "<svg" in (tmp_path / "run/report.html").read_text()
        and (tmp_path / "run/batch.jpg").exists()
    )
    before = weights_of(tmp_path / "run")
    refused = run(*arguments(job, tmp_path / "run")[2:])
    assert refused.status == 1 and "--resume" in refused.err
    assert "lr=" in run(*arguments(job, tmp_path / "run", "--resume", "--lr=0.5")[2:]).err
    assert run(*arguments(job, tmp_path / "run", "--resume")[2:]).out == outcome.out
    np.testing.assert_equal(weights_of(tmp_path / "run"), before)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_resuming_gives_the_same_weights(job, small_model, tmp_path, ending):
    job |= {"model": small_model, "epochs": 60, "batch": 8, "freeze": 2, "unfreeze_at": 0.8}
    yolokit.train(**job, out=tmp_path / "whole")
    flags = {name.replace("_", "-"): value for name, value in job.items()}
    with subprocess.Popen(
        [sys.executable, *arguments(flags, tmp_path / "run")], stderr=subprocess.PIPE
    ) as process:
        while not (tmp_path / "run/resume.state").exists() and process.poll() is None:
            time.sleep(0.005)
        process.send_signal(ending)
        assert b"Traceback" not in process.stderr.read()
    assert 0 < run_folder.RunFolder(tmp_path / "run").read_state()[0].step < 120
    yolokit.train(
        job["data"],
        tmp_path / "run",
        resume=True,
        device="cpu",
        precision="float32",
        engine="onnxruntime",
        threads=1,
    )
    for name in ("last", "best"):
        np.testing.assert_equal(
            weights_of(tmp_path / "run", name), weights_of(tmp_path / "whole", name)
        )
    assert [record["step"] for record in log_of(tmp_path / "run")] == list(range(2, 121, 2))


def test_a_time_budget_holds_the_whole_schedule_across_a_resume(job, tmp_path, monkeypatch):
    # A clock that ticks at each reading makes this independent of the machine's speed.
    from yolokit.api import training
    from yolokit.training import loop, pace

    class Clock:
        now, stop_at = 0.0, 45.0

        def monotonic(self):
            self.now += 0.25
            if self.now == self.stop_at:
                raise KeyboardInterrupt
            return self.now

    clock = Clock()
    for module in (training, loop, pace):
        monkeypatch.setattr(module, "time", clock)
    with pytest.raises(KeyboardInterrupt):
        yolokit.train(**job, out=tmp_path, time="1m")
    saved = run_folder.RunFolder(tmp_path).read_state()[0].seconds
    clock.now = 1000.0
    yolokit.train(**job, out=tmp_path, resume=True)
    rates = [record["lr"] for record in log_of(tmp_path)]
    assert saved > 4 and 53 < saved + clock.now - 1000 <= 60
    assert rates[-1] < 0.05 * max(rates)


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


def assert_alike(run, reference):
    ours, expected, start = weights_of(run), weights_of(reference), weights_of(reference, "start")
    for name in ("0.kernel", "5.kernel", "5.bias"):
        assert (
            np.abs(ours[name] - expected[name]).max()
            < 1e-2 * np.abs(expected[name] - start[name]).max()
        )


def torchrun(*options):
    return [sys.executable, "-m", "torch.distributed.run", *options]


def test_two_processes_train_as_one(job, tmp_path):
    # Batch norm's statistics are per process, so only with fixed ones can the results be equal.
    yolokit.train(
        **job, out=tmp_path / "one", epochs=4, batch=8, optimizer="sgd", freeze_statistics=True
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = torchrun("--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}")
    command = arguments(
        job, tmp_path / "two", "--epochs=4", "--batch=8", "--optimizer=sgd", "--freeze-statistics"
    )
    printed = subprocess.check_output(
        [*launch, *command], env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"}, timeout=200
    )
    assert_alike(tmp_path / "two", tmp_path / "one")
    assert printed.count(b"Next:") == 1 and len(log_of(tmp_path / "two")) == 4


@pytest.fixture
def two_hosts():
    """Two network namespaces joined by a cable, with nothing else in reach."""
    hosts = [f"yolokit-{os.getpid()}-{n}" for n in range(2)]
    if (
        not shutil.which("ip")
        or subprocess.run(["ip", "netns", "add", hosts[0]], capture_output=True).returncode
    ):
        pytest.skip("needs the right to make network namespaces")
    steps = [
        f"netns add {hosts[1]}",
        f"link add cable netns {hosts[0]} type veth peer name cable netns {hosts[1]}",
    ]
    for number, host in enumerate(hosts, 1):
        steps += [
            f"-n {host} {step}"
            for step in (
                f"addr add 10.77.0.{number}/24 dev cable",
                "link set cable up",
                "link set lo up",
            )
        ]
    try:
        for step in steps:
            subprocess.run(["ip", *step.split()], check=True)
        yield hosts
    finally:
        for host in hosts:
            subprocess.run(["ip", "netns", "delete", host])


def test_two_machines_without_a_shared_disk_resume_a_run(job, two_hosts, tmp_path, monkeypatch):
    job |= {"epochs": 6, "batch": 8, "optimizer": "sgd"}
    yolokit.train(**job, out=tmp_path / "one", freeze_statistics=True)
    save = run_folder.RunFolder.write_state

    def save_and_stop(*saved):
        save(*saved)
        raise KeyboardInterrupt

    monkeypatch.setattr(run_folder.RunFolder, "write_state", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        yolokit.train(**job, out=tmp_path / "host0", freeze_statistics=True)
    environment, processes = {**os.environ, "GLOO_SOCKET_IFNAME": "cable"}, []
    for rank, host in enumerate(two_hosts):
        launch = torchrun("--nnodes=2", f"--node-rank={rank}", "--master-addr=10.77.0.1")
        command = ["timeout", "200", *launch, *arguments(job, tmp_path / f"host{rank}", "--resume")]
        processes.append(subprocess.Popen(["ip", "netns", "exec", host, *command], env=environment))
    assert [process.wait() for process in processes] == [0, 0]
    assert_alike(tmp_path / "host0", tmp_path / "one")
    assert not (tmp_path / "host1").exists()


def test_a_loss_that_turns_non_finite_stops_the_run_and_spares_the_checkpoint(
    job, tmp_path, monkeypatch
):
    from yolokit.training import loop

    monkeypatch.setattr(
        loop, "learning_rate", lambda settings, progress: 0.001 if progress < 0.5 else 1e30
    )
    with pytest.raises(yolokit.YolokitError, match=r"diverged.*--lr"):
        yolokit.train(**job, out=tmp_path, epochs=8)
    assert np.abs(weights_of(tmp_path)["0.kernel"]).max() < 10


def test_a_full_disk_stops_the_run_and_spares_the_checkpoint(job, tmp_path, monkeypatch):
    def fsync(descriptor):
        if (tmp_path / "resume.state").exists():
            raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(yolokit.YolokitError, match="No space left"):
        patch.setattr(os, "fsync", fsync)
        yolokit.train(**job, out=tmp_path, epochs=3)
    assert not list(tmp_path.glob(".*"))
    yolokit.train(**job, out=tmp_path, resume=True)
    assert [record["epoch"] for record in log_of(tmp_path)] == [1, 2, 3]


def test_early_stopping_and_a_recorded_split(job, tmp_path):
    shapes.write_images(tmp_path / "all", 20, seed=0, labels=tmp_path / "all")
    job |= {"data": tmp_path / "all", "lr": 0, "freeze_statistics": True}
    yolokit.train(**job, out=tmp_path / "run", epochs=50, patience=2)
    assert len(log_of(tmp_path / "run")) == 3
    assert len(json.loads((tmp_path / "run/split.json").read_text())["val"]) == 2


def test_tensorboard_gets_the_log(job, tmp_path):
    need(find_spec("tensorboard"), "tensorboard")
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    yolokit.train(**job, out=tmp_path, epochs=2, tensorboard=True)
    losses = [
        event.value
        for event in EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("loss")
    ]
    assert losses == pytest.approx([record["loss"] for record in log_of(tmp_path)])


def test_a_bad_dataset_is_named_before_anything_is_written(job, tmp_path):
    data = shutil.copytree(job["data"], tmp_path / "data")
    (data / "labels/train/003.txt").write_text("4 0.5 0.5 0.2 0.2\n")
    with pytest.raises(yolokit.YolokitError, match=r"003\.txt:1"):
        yolokit.train(**job | {"data": data}, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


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


@pytest.mark.parametrize(
    ("text", "seconds"), [("5m", 300), ("1h30m", 5400), ("90", 90), (2.5, 2.5), ("2 min", 120)]
)
def test_times(text, seconds):
    assert resolve_settings({"epochs": 3}, {"time": text}).seconds == seconds


@pytest.mark.parametrize(
    "bad",
    [
        {"time": "soon"},
        {"time": "1m", "epochs": 1},
        {"epochs": 0},
        {"lr": "fast"},
        {"flip": 2},
        {"lrr": 1},
        {"recipe": "x"},
    ],
)
def test_bad_settings_are_usage_errors(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        resolve_settings(bad)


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

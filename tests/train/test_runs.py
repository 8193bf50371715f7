import json
import os
import shutil
import signal
import subprocess
import sys
import time
from importlib.util import find_spec

import numpy as np
import pytest

import yolokit
from tests.conftest import need
from tests.support.runs import arguments, log_of, weights_of
from yolokit.core.locks import sole_writer
from yolokit.training import run_folder, shapes


def test_a_run_leaves_a_model_that_scores_as_reported(job, run, tmp_path):
    (tmp_path / "x.toml").write_bytes(b"epochs = 30\rseed = 3\r\nwarm-up = 0.1\n")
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
    assert "64x64" in run(*arguments(job | {"size": 96}, tmp_path / "run", "--resume")[2:]).err
    with sole_writer(tmp_path / "run"):
        assert "another run" in run(*arguments(job, tmp_path / "run", "--resume")[2:]).err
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


def test_openmp_is_told_to_spin_briefly_before_torch_loads_it(job, tmp_path):
    environment = {name: value for name, value in os.environ.items() if "OMP_" not in name}
    command = [sys.executable, *arguments(job, tmp_path, "--epochs=1")]
    told = subprocess.run(
        command, env=environment | {"OMP_DISPLAY_ENV": "VERBOSE"}, capture_output=True, text=True
    ).stderr
    if "GOMP_SPINCOUNT" not in told:
        pytest.skip("this torch has another OpenMP than GNU's")
    assert "GOMP_SPINCOUNT = '2000'" in told

"""Starting training runs, and reading what they leave."""

import json

import numpy as np

from yolokit.formats.checkpoint import read_checkpoint


def log_of(run):
    return [json.loads(line) for line in (run / "log.jsonl").read_text().splitlines()]


def weights_of(run, name="last"):
    return dict(read_checkpoint(run / f"{name}.safetensors").weights)


def arguments(job, out, *more):
    flags = [f"--{name}={value}" for name, value in job.items() if name != "data"]
    return ["-m", "yolokit", "train", str(job["data"]), *flags, f"--out={out}", *more]


def assert_alike(run, reference):
    ours, expected, start = weights_of(run), weights_of(reference), weights_of(reference, "start")
    for name in ("0.kernel", "5.kernel", "5.bias"):
        assert (
            np.abs(ours[name] - expected[name]).max()
            < 1e-2 * np.abs(expected[name] - start[name]).max()
        )

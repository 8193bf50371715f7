"""Training: images a second against PyTorch-YOLOv3, and accuracy within a budget."""

import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import inputs, peers
from benchmarks.harness import SHARED, compare, ours, peer
from benchmarks.parts import run_parts

AQUARIUM, BCCD = SHARED / "datasets" / "aquarium", SHARED / "datasets" / "bccd"


def our_steps(cfg, data, batch, device, steps):
    """The product's loader and step, with the default recipe and nothing frozen."""
    import itertools

    import yolokit
    from yolokit.api.models import open_model
    from yolokit.api.options import LoadOptions
    from yolokit.training.batches import Batches
    from yolokit.training.hardware import open_hardware
    from yolokit.training.image_cache import ImageCache
    from yolokit.training.learner import Learner
    from yolokit.training.loop import prefetched
    from yolokit.training.settings import TrainSettings
    from yolokit.training.start import adapt

    options, settings = LoadOptions(size=416, device=device), TrainSettings(batch=batch, flip=0.5)
    train = yolokit.open_dataset(data).splits["train"]
    model = adapt(open_model(cfg, options), train, settings)

    def run():
        with open_hardware(options) as hardware:
            images = ImageCache(train, model.preprocessing, 1e9, Path(tempfile.gettempdir()))
            batches, learner = (
                Batches(train, images, model, settings),
                Learner(model, 0, settings, hardware),
            )
            upcoming = prefetched(
                lambda step: batches.for_step(step, 0), itertools.count(), hardware
            )
            for number in itertools.count():
                figures = [learner.step(next(upcoming), 1e-4, number) for _ in range(steps)]
                yield figures[-1]["loss"].item()

    return run().__next__


def pytorchyolo_steps(cfg, data, batch, device, steps):
    """Its forward pass, loss, backward pass and Adam step, on a batch that is already there."""
    import re

    import torch

    tool = peers.import_pytorchyolo()
    with tempfile.NamedTemporaryFile("w", suffix=".cfg") as file:
        file.write(
            re.sub("classes=80", "classes=7", Path(cfg).read_text()).replace(
                "filters=255", "filters=36"
            )
        )
        file.flush()
        model = tool.models.Darknet(file.name).to(device).train()
    optimizer = torch.optim.Adam(model.parameters(), 1e-4)
    images, count = torch.rand(batch, 3, 416, 416), 7 * batch
    ids = torch.stack([torch.arange(count) % batch, torch.arange(count) % 7], dim=1)
    targets = torch.cat(
        [ids, 0.1 + 0.8 * torch.rand(count, 2), 0.03 + 0.2 * torch.rand(count, 2)], dim=1
    )
    images = images.pin_memory() if device == "cuda" else images

    def run():
        for _ in range(steps):
            outputs = model(images.to(device, non_blocking=True))
            loss, _ = tool.utils.loss.compute_loss(outputs, targets.to(device), model)
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        return loss.item()

    return run


def race_steps(name, batch, device, steps, goal):
    job = SHARED / "cfg" / "alexeyab" / f"{name}.cfg", AQUARIUM, batch, device, steps
    title = f"{steps} training steps of {batch} images, {name}, {device}"
    others = {"PyTorch-YOLOv3": peer(pytorchyolo_steps, *job)}
    compare(title, ours(our_steps, *job), others, goal, rounds=3, seconds=0)


def speed():
    race_steps("yolov3-tiny", 8, "cpu", 4, 3)
    race_steps("yolov3", 4, "cpu", 2, 2.7)


def gpu():
    import torch

    if torch.cuda.is_available():
        race_steps("yolov3", 16, "cuda", 40, 3)
    else:
        print("training on a GPU: not timed, since torch sees none")


def train_and_score(data, *flags, splits=("val",)):
    def yolokit(*arguments):
        command = [sys.executable, "-m", "yolokit", *arguments]
        return subprocess.run(command, check=True, capture_output=True).stdout

    with tempfile.TemporaryDirectory() as run:
        started = time.perf_counter()
        yolokit("train", data, "--model", inputs.real_model(), "--out", run, *flags)
        seconds, last = (
            time.perf_counter() - started,
            Path(run, "log.jsonl").read_text().splitlines()[-1],
        )
        for split in splits:
            scores = json.loads(
                yolokit("eval", Path(run, "best.safetensors"), data, "--split", split, "--json")
            )
            epochs = json.loads(last)["epoch"]
            print(
                f"{data.name} {split}, {' '.join(flags)}: AP50 {100 * scores['AP50']:.1f}, "
                f"AP {100 * scores['AP']:.1f}; {epochs} epochs in {seconds:.0f} s",
                flush=True,
            )


def accuracy():
    train_and_score(AQUARIUM, "--epochs", "20", "--size", "416")
    train_and_score(AQUARIUM, "--time", "5m")
    print(f"peak memory: {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20:.2f} GiB")
    train_and_score(AQUARIUM, "--time", "5m", "--size", "416", "--recipe", "classic")
    train_and_score(BCCD, "--time", "2m", splits=("val", "test"))


if __name__ == "__main__":
    run_parts(speed, gpu, accuracy)

"""What each command and Python entry point costs. Other areas race the heavy ones with peers."""

import tempfile
from pathlib import Path

from benchmarks import inputs
from benchmarks.harness import SHARED, WORK, compare, ours, peer, race, whole_process
from benchmarks.parts import run_parts

DATA = SHARED / "datasets" / "bccd"
ONCE = {"rounds": 1, "seconds": 0}
BRIEF = {"rounds": 3, "seconds": 0.05}


def _with_new_out(call, flags):
    """Each run of `call(flags)` gets its `out`, if it has one, in a new folder."""

    def run():
        with tempfile.TemporaryDirectory(dir=WORK) as folder:
            call({**flags, "out": f"{folder}/{flags['out']}"} if "out" in flags else flags)

    return run


def command(name, arguments, flags):
    def call(flags):
        typed = [f"--{flag}={value}" for flag, value in flags.items()]
        whole_process("-m", "yolokit", name, *arguments, *typed)()

    return _with_new_out(call, flags)


def function(name, arguments, flags):
    import yolokit

    entry = getattr(yolokit, {"eval": "evaluate"}.get(name, name))
    return _with_new_out(lambda flags: entry(*arguments, **flags), flags)


def _time_both(name, *arguments, warm_up=True, **flags):
    """The function goes first, so that the command finds the caches warm."""
    cases = {kind.__name__: ours(kind, name, arguments, flags) for kind in (function, command)}
    times = race(cases, **ONCE, warm_up=warm_up)
    title = " ".join(Path(str(word)).name for word in [name, *arguments, *flags.values()])
    spans = (f"{kind} {result['seconds']:.3f} s" for kind, result in times.items())
    print(f"{title}: {', '.join(spans)}", flush=True)


def models():
    model = inputs.real_model()
    compare("--help", ours(command, "--help", [], {}), {}, **ONCE)
    for weights in (model, inputs.generated_model("yolov3")):
        compare(f"load {weights.name}", ours(function, "load", [weights], {}), {}, **ONCE)
        _time_both("info", weights)
    _time_both("bench", model, seconds=0)
    _time_both("detect", model, inputs.PHOTOS, out="out")
    _time_both("explain", model, inputs.PHOTO, out="out")
    _time_both("eval", model, inputs.COCO_PHOTOS.parent, out="out")


def exports():
    for name in ("x.onnx", "x.xml", "x.weights", "x.safetensors"):
        _time_both("export", inputs.real_model(), out=name)


def datasets():
    compare("open_dataset bccd", ours(function, "open_dataset", [DATA], {}), {}, **ONCE)
    _time_both("check", DATA, out="out")
    _time_both("convert", DATA, to="coco", out="out")
    _time_both("anchors", DATA)


def learning():
    _time_both("train", DATA, model=inputs.real_model(), epochs=1, out="run", warm_up=False)
    _time_both("demo", out="demo", warm_up=False)


def _crowd(objects, classes):
    """Corners, scores and classes of ten jittered boxes for each object in a 4K image."""
    import numpy as np

    rng = np.random.default_rng(0)
    corners = rng.uniform(0, [3840, 2160], (objects, 2)).repeat(10, axis=0)
    sides = rng.uniform(20, 90, (objects, 2)).repeat(10, axis=0)
    boxes = np.hstack([corners, corners + sides]) + rng.normal(0, 2, (10 * objects, 4))
    class_ids = rng.integers(classes, size=objects).repeat(10)
    return boxes.astype(np.float32), rng.uniform(0.3, 1, len(boxes)).astype(np.float32), class_ids


def nms(objects, classes):
    import yolokit

    crowd = _crowd(objects, classes)
    return lambda: len(yolokit.nms(*crowd))


def opencv_nms(objects, classes):
    import cv2

    boxes, scores, class_ids = _crowd(objects, classes)
    boxes[:, 2:] -= boxes[:, :2]
    xywh, class_ids = boxes.astype(float), class_ids.astype("int32")
    return lambda: len(cv2.dnn.NMSBoxesBatched(xywh, scores, class_ids, 0, 0.45))


def letterbox(photo):
    import yolokit
    from yolokit.media.images import read_image

    image = read_image(photo)
    return lambda: yolokit.letterbox(image, 416)


def _head_and_logits():
    import numpy as np

    import yolokit

    logits = np.random.default_rng(0).normal(-3, 1, (1, 255, 52, 52)).astype(np.float32)
    return yolokit.Head([(10, 13), (16, 30), (33, 23)], [0, 1, 2], 80), logits


def decode():
    import yolokit

    head, logits = _head_and_logits()
    return lambda: yolokit.decode([logits], [head], (416, 416))


def build_targets():
    import torch

    import yolokit

    head, logits = _head_and_logits()
    rows = torch.cat([torch.zeros(100, 2), torch.rand(100, 4)], dim=1)
    return lambda: yolokit.build_targets(torch.from_numpy(logits), rows, head, (416, 416))


def functions():
    for job in [(10, 80), (1000, 80), (1000, 1), (3000, 1)]:
        title = "nms, {} objects of {} classes".format(*job)
        compare(title, ours(nms, *job), {"OpenCV 4": peer(opencv_nms, *job)}, 1, **BRIEF)
    compare("letterbox", ours(letterbox, inputs.PHOTO), {}, **BRIEF)
    compare("decode, 8,112 candidates", ours(decode), {}, **BRIEF)
    compare("build_targets, 100 boxes", ours(build_targets), {}, **BRIEF)


if __name__ == "__main__":
    run_parts(models, exports, datasets, functions, learning)

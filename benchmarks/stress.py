"""Detection on inputs and settings that nothing was tuned to, against OpenCV 4."""

import os
import shutil
import tempfile
from pathlib import Path

from benchmarks import inputs, peers
from benchmarks.detection import array, folder
from benchmarks.harness import WORK, compare, ours, peer, race, whole_process
from benchmarks.parts import run_parts
from benchmarks.video import OUT, annotated

BRIEF = {"rounds": 2, "seconds": 0.15}
ONCE = {"rounds": 1, "seconds": 0}
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "OV_CPU_MAX_ISA": "AVX2", "OPENCV_CPU_DISABLE": "AVX512-SKX"}


def _against_opencv(title, weights, size=None, conf=0.25, threads=None, environment=None):
    job, environment = (weights, inputs.PHOTO), environment or {}
    own = ours(array, *job, {"size": size, "conf": conf, "threads": threads}, **environment)
    other = peer(peers.opencv_array, *job, size, conf, threads, **environment)
    results = compare(title, own, {"OpenCV 4": other}, 1, **BRIEF)
    print("  boxes:", *(result["result"] for result in results.values()), flush=True)


def settings():
    small, tiny = inputs.real_model(), inputs.generated_model("yolov3-tiny")
    for name, weights in [("yolo-fastest-1.1-xl", small), ("yolov3-tiny", tiny)]:
        _against_opencv(f"{name}, conf 0.001", weights, conf=0.001)
        for size in (608, 1280):
            _against_opencv(f"{name}, size {size}", weights, size=size)
        _against_opencv(f"{name}, one thread", weights, threads=1)
        _against_opencv(f"{name}, AVX2", weights, environment=AVX2)


def models():
    many = inputs.generated_model("yolov3-tiny", classes=1200)
    _against_opencv("yolov3-tiny, 1,200 classes", many)
    _against_opencv("yolov3, AVX2", inputs.generated_model("yolov3"), environment=AVX2)
    _against_opencv("yolov4 (mish), size 416", inputs.generated_model("yolov4"), size=416)


def photos():
    for title, source in [
        ("8 PNGs of 1080p", inputs.resized_photos(1920, 1080, 8, ".png")),
        ("4 JPEGs of 50 megapixels", inputs.resized_photos(8660, 5774, 4)),
    ]:
        job = inputs.real_model(), source
        others = {"OpenCV 4": peer(peers.opencv_folder, *job)}
        compare(title, ours(folder, *job), others, 1, **BRIEF)
        others = {"OpenCV 4": peer(peers.opencv_annotated_photos, *job, OUT / "opencv")}
        compare(f"{title}, annotated", ours(annotated, *job, OUT), others, 1, **BRIEF)


def crowd():
    """At this threshold the generated weights find about a thousand objects in each photo."""
    job, conf = (inputs.generated_model("yolov3-tiny"), inputs.resized_photos(1920, 1080, 8)), 0.02
    own = ours(annotated, *job, OUT, {"conf": conf})
    other = peer(peers.opencv_annotated_photos, *job, OUT / "opencv", conf)
    results = compare("8 crowded photos, annotated", own, {"OpenCV 4": other}, 1, **BRIEF)
    print("  boxes a photo:", *(result["result"] // 8 for result in results.values()), flush=True)


def cold_process(*arguments):
    run = whole_process(*arguments)

    def cold():
        shutil.rmtree(Path(os.environ["YOLOKIT_CACHE"]), ignore_errors=True)
        run()

    return cold


def cold_start():
    for weights in (inputs.real_model(), inputs.generated_model("yolov3")):
        job = weights, inputs.PHOTO
        other = peer(whole_process, "-m", "benchmarks.peers", *job)
        with tempfile.TemporaryDirectory(dir=WORK) as cache:
            own = ours(cold_process, "-m", "yolokit", "detect", *job, YOLOKIT_CACHE=cache)
            title = f"whole process, empty compile cache, {weights.stem}"
            compare(title, own, {"OpenCV 4": other}, 1, **ONCE)
            own = ours(whole_process, "-m", "yolokit", "detect", *job, YOLOKIT_CACHE=cache)
            compare("  and the next time", own, {"OpenCV 4": other}, 1, **ONCE)


def growth():
    """Ten times the input should take at most ten times the time, in the same memory."""
    for title, sources, options in [
        ("1,000 and 10,000 files", map(inputs.many_files, (1000, 10_000)), ["--no-draw"]),
        ("90 and 900 frames of 1080p", (inputs.street_video(1080, n) for n in (90, 900)), []),
    ]:
        with tempfile.TemporaryDirectory(dir=WORK) as out:
            command = "-m", "yolokit", "detect", inputs.real_model(), "--out", out, *options
            cases = {source: ours(whole_process, *command, source) for source in sources}
            few, many = race(cases, **ONCE, warm_up=False).values()
        times = f"{few['seconds']:.1f} and {many['seconds']:.1f} s"
        print(f"{title}: {times}, {few['peak_mib']:.0f} and {many['peak_mib']:.0f} MiB", flush=True)


if __name__ == "__main__":
    run_parts(settings, models, photos, crowd, cold_start, growth)

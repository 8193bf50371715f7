"""Annotated video, against an OpenCV 4 loop that reads, detects, draws and writes."""

from benchmarks import inputs, peers
from benchmarks.harness import WORK, compare, ours, peer

OUT = WORK / "annotated"


def annotated(weights, source, out, options=None):
    import yolokit

    detector = yolokit.load(weights, **options or {})
    return lambda: yolokit.detect(detector, source, out=out).counts.total()


def main():
    OUT.mkdir(parents=True, exist_ok=True)
    for height, frames in [(1080, 120), (2160, 120)]:
        job = inputs.real_model(), inputs.street_video(height, frames)
        others = {"OpenCV 4": peer(peers.opencv_annotated_video, *job, OUT / "opencv.mp4")}
        title = f"annotated video, {frames} frames of {height}p"
        compare(title, ours(annotated, *job, OUT), others, 2, rounds=2, seconds=0)


if __name__ == "__main__":
    main()

"""Opening large datasets, against Ultralytics' first scan and pycocotools.

The inputs are generated once, which takes about a minute and 1.5 GB.
"""

import json
import os
from pathlib import Path

from benchmarks.harness import WORK, compare, ours, peer, race
from benchmarks.parts import run_parts

CLASSES = 80
TRAIN2017_IMAGES, TRAIN2017_BOXES = 118_287, 860_001


def write_images(folder, count):
    """Small 640x480 JPEGs, each a file of its own."""
    import cv2
    import numpy as np

    folder.mkdir(parents=True, exist_ok=True)
    ramp = np.linspace(0, 255, 640, dtype=np.uint8)
    data = cv2.imencode(".jpg", np.dstack([np.tile(ramp, (480, 1))] * 3), [1, 20])[1].tobytes()
    for index in range(count):
        (folder / f"{index:012}.jpg").write_bytes(data)


def yolo_dataset(images):
    import numpy as np

    root = WORK / f"yolo-{images}"
    if not (root / "data.yaml").exists():
        write_images(root / "images" / "train", images)
        (root / "labels" / "train").mkdir(parents=True, exist_ok=True)
        random = np.random.default_rng(0)
        for index in range(images):
            rows = random.uniform([0, 0.2, 0.2, 0.02, 0.02], [CLASSES, 0.8, 0.8, 0.4, 0.4], (7, 5))
            text = "".join("%d %.6f %.6f %.6f %.6f\n" % tuple(row) for row in rows.tolist())  # noqa: UP031
            (root / "labels" / "train" / f"{index:012}.txt").write_text(text)
        names = [f"class {index}" for index in range(CLASSES)]
        (root / "data.yaml").write_text(f"train: images/train\nnames: {names}\n")
    return root


def coco_dataset(images):
    """As many boxes an image as train2017, each with a polygon of 30 points, as its mean is."""
    import numpy as np

    root = WORK / f"coco-{images}"
    path = root / "instances_train.json"
    if path.exists():
        return path
    write_images(root / "train", images)
    random, count = np.random.default_rng(0), images * TRAIN2017_BOXES // TRAIN2017_IMAGES
    outlines = [json.dumps([row]) for row in random.uniform(0, 480, (999, 60)).round(2).tolist()]
    boxes = random.uniform([0, 0, 4, 4], [400, 280, 200, 200], (count, 4)).round(2).tolist()
    owners = random.integers(images, size=count).tolist()
    annotations = ",".join(
        f'{{"segmentation":{outlines[i % 999]},"area":{box[2] * box[3] / 2},"iscrowd":0,'
        f'"image_id":{owner},"bbox":{box},"category_id":{i % CLASSES + 1},"id":{i + 1}}}'
        for i, (box, owner) in enumerate(zip(boxes, owners, strict=True))
    )
    entries = [
        {"id": i, "file_name": f"{i:012}.jpg", "width": 640, "height": 480} for i in range(images)
    ]
    categories = [{"id": i + 1, "name": f"class {i}"} for i in range(CLASSES)]
    start = json.dumps({"images": entries, "categories": categories})[:-1]
    path.write_text(f'{start},"annotations":[{annotations}]}}')
    return path


def open_ours(path):
    import yolokit

    open_dataset = yolokit.open_dataset
    return lambda: len(open_dataset(path).splits["train"].objects)


def scan_ultralytics(root):
    from importlib import metadata
    from unittest.mock import patch

    # Its import asks for torchvision's version, but the scan never uses torchvision.
    version = metadata.version
    with patch.object(metadata, "version", lambda n: "0.28" if n == "torchvision" else version(n)):
        import ultralytics.data.dataset as module

    module.NUM_THREADS = len(os.sched_getaffinity(0))  # its default leaves one core idle
    data = {"names": dict(enumerate(map(str, range(CLASSES)))), "channels": 3}

    def scan():
        Path(root, "labels", "train.cache").unlink(missing_ok=True)
        dataset = module.YOLODataset(f"{root}/images/train", data=data, augment=False)
        return sum(len(label["cls"]) for label in dataset.labels)

    return scan


def open_pycocotools(path):
    from pycocotools.coco import COCO

    return lambda: len(COCO(path).anns)


ONCE = {"rounds": 1, "seconds": 0, "warm_up": False}


def cached(path):
    """Read every file of a dataset, so that the first contender does not pay for the disk."""
    for folder, _, names in os.walk(path if path.is_dir() else path.parent):
        for name in names:
            Path(folder, name).read_bytes()
    return path


def against(title, path, name, rival, goal):
    results = compare(title, ours(open_ours, cached(path)), {name: rival}, goal, **ONCE)
    assert results["yolokit"]["result"] == results[name]["result"], "the box counts differ"
    print("  peak memory:", ", ".join(f"{n} {r['peak_mib']:.0f} MiB" for n, r in results.items()))


def yolo():
    root = yolo_dataset(100_000)
    against("YOLO, 100,000 images", root, "Ultralytics", peer(scan_ultralytics, root), 2)


def coco():
    path = coco_dataset(TRAIN2017_IMAGES)
    against("COCO, 860,001 boxes", path, "pycocotools", ours(open_pycocotools, path), 1)


def growth():
    for name, make, sizes in (
        ("YOLO", yolo_dataset, (10_000, 100_000)),
        ("COCO", coco_dataset, (TRAIN2017_IMAGES // 10, TRAIN2017_IMAGES)),
    ):
        results = race({size: ours(open_ours, cached(make(size))) for size in sizes}, **ONCE)
        for size, result in results.items():
            print(
                f"{name}, {size:,} images: {result['seconds']:.2f} s, {result['peak_mib']:.0f} MiB"
            )


if __name__ == "__main__":
    run_parts(yolo, coco, growth)

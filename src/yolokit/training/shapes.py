"""The demo's dataset, which is drawn on the spot, and a network small enough to learn it."""

from pathlib import Path

import cv2
import numpy as np

from yolokit.core.arrays import Floats, Pixels
from yolokit.core.boxes import Size, intersection
from yolokit.core.files import write_atomically
from yolokit.formats.cfg_writer import CfgWriter
from yolokit.formats.label_rows import label_rows
from yolokit.media.images import encode_image

_SIDE = 384
_CORNERS = {"circle": 48, "triangle": 3, "square": 4, "star": 10}
NAMES = tuple(_CORNERS)


def network_cfg() -> str:
    """Eight convolutions and one head, at stride 16."""
    cfg = CfgWriter(128)
    for filters, stride in [(16, 2), (32, 2), (32, 1), (64, 2), (64, 1), (96, 2), (96, 1), (96, 1)]:
        cfg.conv(filters, 3, stride)
    cfg.head((0, 1), [(24, 24), (40, 40)], len(NAMES))
    return str(cfg)


def write_images(folder: Path, count: int, seed: int, *, labels: Path | None = None) -> None:
    """Write pictures of shapes, and their YOLO label files if there is a folder for those."""
    for number in range(count):
        image, rows = draw_scene(np.random.default_rng([seed, number]))
        write_atomically(folder / f"{number:03d}.jpg", encode_image(image))
        if labels is not None:
            write_atomically(labels / f"{number:03d}.txt", "".join(rows))


def write_dataset(root: Path, train: int, val: int) -> None:
    """A YOLO dataset with both splits."""
    for seed, (split, count) in enumerate([("train", train), ("val", val)]):
        write_images(root / "images" / split, count, seed, labels=root / "labels" / split)
    write_atomically(
        root / "data.yaml", f"train: images/train\nval: images/val\nnames: [{', '.join(NAMES)}]\n"
    )


def draw_scene(rng: np.random.Generator) -> tuple[Pixels, list[str]]:
    """Bright shapes that do not touch, on a dim mottled ground, and their label rows."""
    ground = rng.integers(10, 110, (5, 5, 3), np.uint8)
    image = np.asarray(cv2.resize(ground, (_SIDE, _SIDE), interpolation=cv2.INTER_CUBIC), np.uint8)
    boxes, rows = np.empty((0, 4)), []
    for _ in range(rng.integers(3, 9)):
        class_id = int(rng.integers(len(NAMES)))
        points = _outline(NAMES[class_id], rng)
        box = np.concatenate([points.min(axis=0), points.max(axis=0) + 1])
        if not intersection(boxes, box).any():
            color = rng.permutation([255, *rng.integers(60, 256, 2)]).tolist()
            cv2.fillPoly(image, [points.astype(np.int32)], color, cv2.LINE_AA)
            boxes = np.vstack([boxes, box])
            rows.append(label_rows([class_id], box[None], Size(_SIDE, _SIDE)))
    return image, rows


def _outline(name: str, rng: np.random.Generator) -> Floats:
    """[corners, 2] whole-pixel points of a shape, turned and placed at random."""
    count, radius = _CORNERS[name], rng.uniform(32, 70)
    angles = rng.uniform(0, 2 * np.pi) + np.arange(count) * 2 * np.pi / count
    radii = radius * np.where((np.arange(count) % 2 == 1) & (name == "star"), 0.45, 1)
    centre = rng.uniform(radius, _SIDE - radius - 1, 2)
    return (centre + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])).round()

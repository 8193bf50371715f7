"""Boxes and captions painted on an image."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeAlias

import cv2
import numpy as np

from yolokit.core.arrays import Floats, Integers, Pixels
from yolokit.media.lettering import render_text

Color: TypeAlias = tuple[int, int, int]

_GOLDEN_RATIO = 0.618034


@lru_cache(maxsize=4096)
def color_of(color_id: int) -> Color:
    """A bright RGB colour. Steps of the golden ratio keep nearby ids far apart in hue."""
    hue = (0.55 + color_id * _GOLDEN_RATIO) % 1
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.62, 1))
    return red, green, blue


def draw_boxes(
    pixels: Pixels,
    boxes: Floats,
    captions: Sequence[str],
    color_ids: Integers | Sequence[int],
    *,
    in_place: bool = False,
) -> Pixels:
    """Paint [n, 4] pixel corners on an RGB image, the first box on top. Captions may be empty."""
    canvas = pixels if in_place else pixels.copy()
    longer_side = max(canvas.shape[:2])
    thickness, text_size = max(2, longer_side // 400), max(12, longer_side // 64)
    corners = np.rint(boxes).astype(int).tolist()
    marks = list(zip(corners, captions, map(color_of, map(int, color_ids)), strict=True))[::-1]
    for corner, _, color in marks:
        _outline(canvas, corner, color, thickness)
    for (x1, y1, _, _), caption, color in marks:
        if caption:
            _paste_above(canvas, _tag(caption, color, text_size), x1, y1)
    return canvas


def _outline(canvas: Pixels, xyxy: list[int], color: Color, thickness: int) -> None:
    """Four bars just inside the box, so that they show at the image's edges too."""
    x1, y1, x2, y2 = xyxy
    for left, top, right, bottom in (
        (x1, y1, x2, y1 + thickness),
        (x1, y2 - thickness, x2, y2),
        (x1, y1, x1 + thickness, y2),
        (x2 - thickness, y1, x2, y2),
    ):
        cv2.rectangle(canvas, (left, top), (right - 1, bottom - 1), color, cv2.FILLED)


@lru_cache(maxsize=1024)
def _tag(caption: str, color: Color, text_size: int) -> Pixels:
    """Black text on the colour. A closing number is set apart, so that names are set once."""
    name, _, last = caption.rpartition(" ")
    words = [name, last] if name and last.isascii() else [caption]
    margin = ((0, 0), (text_size // 6, text_size // 6))
    ink = np.hstack([np.pad(render_text(word, text_size), margin) for word in words])
    shades = (np.arange(255, -1, -1)[:, None] * color // 255).astype(np.uint8)
    return shades.take(ink, axis=0)


def _paste_above(canvas: Pixels, tag: Pixels, x: int, y: int) -> None:
    """Put a tag on top of a corner, moved as need be to stay in the image."""
    tag = tag[: canvas.shape[0], : canvas.shape[1]]
    height, width = tag.shape[:2]
    left = max(0, min(x, canvas.shape[1] - width))
    top = max(0, min(y - height, canvas.shape[0] - height))
    canvas[top : top + height, left : left + width] = tag

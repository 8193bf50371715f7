"""Boxes, captions and lines, painted on an RGB image or on the planes of a video frame."""

import colorsys
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from yolokit.core.arrays import Floats, Integers, Pixels
from yolokit.media.lettering import render_text
from yolokit.media.yuv import YuvImage

Color: TypeAlias = tuple[int, int, int]
Canvas: TypeAlias = Pixels | YuvImage

_GOLDEN_RATIO = 0.618034
_FAR = 2**30  # OpenCV takes 32-bit points


class _Plane(NamedTuple):
    pixels: Pixels
    step: int  # image pixels to one of its own
    channel: int | None  # of YUV; None for RGB


@lru_cache(maxsize=4096)
def color_of(color_id: int) -> Color:
    """A bright RGB colour. Steps of the golden ratio keep nearby ids far apart in hue."""
    hue = (0.55 + color_id * _GOLDEN_RATIO) % 1
    red, green, blue = (round(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.62, 1))
    return red, green, blue


def draw_boxes(
    canvas: Canvas, boxes: Floats, captions: Sequence[str], color_ids: Integers | Sequence[int]
) -> None:
    """Paint [n, 4] pixel corners, the first box on top. Captions may be empty."""
    planes = _planes(canvas)
    thickness, text_size = _pen_sizes(planes)
    colors = [color_of(int(color_id)) for color_id in color_ids]
    for pixels, step, channel in planes:
        # Whole cells of the coarsest plane, so that all planes agree on every edge.
        corners = np.rint(boxes / planes[-1].step).astype(int) * (planes[-1].step // step)
        marks = list(zip(corners.tolist(), captions, colors, strict=True))[::-1]
        for corner, _, color in marks:
            _outline(pixels, corner, _shades(color, channel)[0].tolist(), thickness // step)
        for (x1, y1, _, _), caption, color in marks:
            if caption:
                _paste_above(pixels, _tag(caption, color, text_size, step, channel), x1, y1)


def draw_lines(canvas: Canvas, lines: Sequence[Sequence[float]]) -> None:
    """Paint lines `x1 y1 x2 y2`, white on black so that they show on any ground."""
    planes = _planes(canvas)
    thickness, _ = _pen_sizes(planes)
    for pixels, step, channel in planes:
        white, black = _shades((255, 255, 255), channel)[[0, -1]].tolist()
        for line in lines:
            x1, y1, x2, y2 = (np.clip(line, -_FAR, _FAR) / step).round().astype(int).tolist()
            cv2.line(pixels, (x1, y1), (x2, y2), black, 2 * thickness // step, cv2.LINE_AA)
            cv2.line(pixels, (x1, y1), (x2, y2), white, thickness // step, cv2.LINE_AA)


def _planes(canvas: Canvas) -> list[_Plane]:
    if isinstance(canvas, YuvImage):
        return list(map(_Plane, canvas.planes, (1, 2, 2), range(3)))
    return [_Plane(canvas, 1, None)]


def _pen_sizes(planes: list[_Plane]) -> tuple[int, int]:
    """The thickness of lines and the size of text, in image pixels."""
    longer_side, step = max(planes[0].pixels.shape[:2]), planes[-1].step
    return max(2, longer_side // 400 // step * step), max(12, longer_side // 64)


@lru_cache(maxsize=4096)
def _shades(color: Color, channel: int | None) -> Pixels:
    """[256, ...] a plane's values for the colour under ever more black ink."""
    rgb = (np.arange(255, -1, -1)[:, None] * color // 255).astype(np.uint8)
    if channel is None:
        return rgb
    blocks = YuvImage.of_rgb(np.tile(rgb.repeat(2, axis=0), (2, 1, 1))).planes[channel]
    return blocks[0, :: blocks.shape[1] // len(rgb)]


def _outline(canvas: Pixels, xyxy: list[int], color: Sequence[int], thickness: int) -> None:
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
def _tag(caption: str, color: Color, text_size: int, step: int, channel: int | None) -> Pixels:
    """Black text on the colour, for one plane."""
    return _shades(color, channel).take(_ink(caption, text_size)[::step, ::step], axis=0)


@lru_cache(maxsize=1024)
def _ink(caption: str, text_size: int) -> Pixels:
    """Coverage with even sides. A closing number is set apart, so that names are set once."""
    name, _, last = caption.rpartition(" ")
    words = [name, last] if name and last.isascii() else [caption]
    margin = ((0, 0), (text_size // 6, text_size // 6))
    ink = np.hstack([np.pad(render_text(word, text_size), margin) for word in words])
    return ink[: ink.shape[0] // 2 * 2, : ink.shape[1] // 2 * 2]


def _paste_above(canvas: Pixels, tag: Pixels, x: int, y: int) -> None:
    """Put a tag on top of a corner, moved as need be to stay in the image."""
    tag = tag[: canvas.shape[0], : canvas.shape[1]]
    height, width = tag.shape[:2]
    left = max(0, min(x, canvas.shape[1] - width))
    top = max(0, min(y - height, canvas.shape[0] - height))
    canvas[top : top + height, left : left + width] = tag

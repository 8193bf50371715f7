"""Random changes to training images. The random choices are apart from what carries them out."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from yolokit.core.arrays import Floats, Pixels
from yolokit.core.boxes import Size, area, sides
from yolokit.core.letterbox import size_of

_MIN_VISIBLE = 0.25  # of a box's area, for it to stay labelled after a cut
_MIN_SIDE = 1.0  # input pixels
_HUE_TURN = 0.25  # radians at full strength; more would swap classes that differ by colour
_LUMA = np.array([0.299, 0.587, 0.114])


class Paste(NamedTuple):
    """An image stretched over `canvas_xyxy`, of which the part within `window_xyxy` shows."""

    canvas_xyxy: Floats  # may reach outside the canvas
    window_xyxy: tuple[int, int, int, int]
    mirrored: bool

    def apply(
        self, canvas: Pixels, pixels: Pixels, fractions_xyxy: Floats
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Paint the image, and move its [n, 4] boxes, given in fractions of it, to the canvas.

        Returns the boxes cut to the window, and [n] whether enough of each is left.
        """
        size = np.tile(size_of(pixels), 2)
        origin, scale = np.tile(self.canvas_xyxy[:2], 2), np.tile(sides(self.canvas_xyxy), 2) / size
        window = np.array(self.window_xyxy)
        source = ((window - origin) / scale).round().clip(0, size).astype(int)
        low, high = np.tile(window[:2], 2), np.tile(window[2:], 2)
        target = (origin + source * scale).round().clip(low, high).astype(int)
        if min(*sides(source), *sides(target)) < 1:
            return fractions_xyxy, np.zeros(len(fractions_xyxy), bool)
        if self.mirrored:
            pixels, fractions_xyxy = cv2.flip(pixels, 1), _mirror(fractions_xyxy)  # type: ignore[assignment]
        (x1, y1, x2, y2), (left, top, right, bottom) = source, target
        canvas[top:bottom, left:right] = cv2.resize(
            pixels[y1:y2, x1:x2], (right - left, bottom - top)
        )
        # From the whole pixels really copied, so that boxes and picture agree exactly.
        exact_scale = np.tile(sides(target) / sides(source), 2)
        whole = (fractions_xyxy * size - [x1, y1, x1, y1]) * exact_scale + [left, top, left, top]
        cut = whole.clip([left, top, left, top], [right, bottom, right, bottom])
        big_enough = sides(cut).min(axis=1, initial=np.inf) >= _MIN_SIDE
        return cut, big_enough & (area(cut) >= _MIN_VISIBLE * area(whole))


def _mirror(fractions_xyxy: Floats) -> Floats:
    return fractions_xyxy[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0, 1, 0]


def draw_single(rng: np.random.Generator, image_wh: Floats, canvas: Size, zoom: float) -> Floats:
    """The corners on the canvas of one image, scaled and shifted from the centre."""
    wh = _draw_sides(rng, image_wh, zoom)
    room = np.abs(canvas - wh) / 2 + np.multiply(canvas, 0.2 * zoom)
    corner = (canvas - wh) // 2 + rng.uniform(-1, 1, 2) * room * (zoom > 0)
    return np.concatenate([corner, corner + wh])


def draw_quarters(rng: np.random.Generator, canvas: Size) -> list[tuple[int, int, int, int]]:
    """Four windows that meet at a random point."""
    x, y = (rng.uniform(0.25, 0.75, 2) * canvas).astype(int).tolist()
    return [(0, 0, x, y), (x, 0, canvas.width, y), (0, y, x, canvas.height), (x, y, *canvas)]


def draw_in_window(
    rng: np.random.Generator, image_wh: Floats, window_xyxy: tuple[int, int, int, int], zoom: float
) -> Floats:
    """The corners on the canvas of an image of which any part may show in the window."""
    wh, window = _draw_sides(rng, image_wh, zoom), np.array(window_xyxy)
    corner = window[:2] + rng.random(2) * (sides(window) - wh)
    return np.concatenate([corner, corner + wh])


def _draw_sides(rng: np.random.Generator, image_wh: Floats, zoom: float) -> Floats:
    scale, aspect = (1 + zoom) ** rng.uniform(-1, 1), (1 + zoom) ** rng.uniform(-0.25, 0.25)
    return image_wh * scale * np.array([aspect, 1 / aspect])


def draw_color_matrix(rng: np.random.Generator, strength: float) -> Floats:
    """A [3, 3] map of RGB that turns the hue and scales saturation and brightness, in one pass."""
    angle = rng.uniform(-1, 1) * strength * _HUE_TURN
    saturation, brightness = (1 + strength) ** rng.uniform(-1, 1, 2)
    grey_axis = np.full(3, 1 / math.sqrt(3))
    turn = cv2.Rodrigues(grey_axis * angle)[0]
    return brightness * (saturation * np.eye(3) + (1 - saturation) * _LUMA) @ turn

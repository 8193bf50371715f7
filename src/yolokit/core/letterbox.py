"""Fitting an image to the network's input, and the exact way back."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import cv2
import numpy as np

from yolokit.core.arrays import Floats, Pixels
from yolokit.core.boxes import Size

Resize: TypeAlias = Literal["stretch", "letterbox"]
Interpolation: TypeAlias = Literal["linear", "bicubic", "nearest"]
GREY = 128


@dataclass(frozen=True)
class Placement:
    """Where an image lies in the input. It holds the rounded pixels really used."""

    image_size: Size
    input_size: Size
    resized: Size
    left: int
    top: int

    @classmethod
    def plan(cls, image_size: Size, input_size: Size, resize: Resize) -> Self:
        """Fill the input (`stretch`), or centre the image in it undistorted (`letterbox`)."""
        if resize == "stretch":
            return cls(image_size, input_size, input_size, 0, 0)
        (image_w, image_h), (input_w, input_h) = image_size, input_size
        # Integers throughout: in floats, 330 * (416 / 330) floors to 415.
        resized = Size(
            max(1, min(input_w, image_w * input_h // image_h)),
            max(1, min(input_h, image_h * input_w // image_w)),
        )
        left, top = (input_w - resized.width) // 2, (input_h - resized.height) // 2
        return cls(image_size, input_size, resized, left, top)

    def apply(self, image: Pixels, fill: int = GREY) -> Pixels:
        """Resize and pad a [height, width, ...] image of `image_size`."""
        return self.pad(np.asarray(cv2.resize(image, self.resized)), fill)

    def pad(self, resized: Pixels, fill: int = GREY) -> Pixels:
        """Surround an image that already has the `resized` size."""
        if self.resized == self.input_size:
            return resized
        canvas = np.full((*self.input_size[::-1], *resized.shape[2:]), fill, np.uint8)
        width, height = self.resized
        canvas[self.top : self.top + height, self.left : self.left + width] = resized
        return canvas

    def to_input(self, image_xyxy: Floats) -> Floats:
        """[..., 4] corners in image pixels to input pixels."""
        scale, offset = self._scale_and_offset()
        return image_xyxy * scale + offset

    def to_image(self, input_xyxy: Floats) -> Floats:
        """[..., 4] corners in input pixels to image pixels, unclipped."""
        scale, offset = self._scale_and_offset()
        return (input_xyxy - offset) / scale

    def _scale_and_offset(self) -> tuple[Floats, Floats]:
        x = self.resized.width / self.image_size.width
        y = self.resized.height / self.image_size.height
        return np.array([x, y, x, y], np.float32), np.array([self.left, self.top] * 2, np.float32)


def size_of(image: Pixels) -> Size:
    """The size of a [height, width, ...] array."""
    return Size(image.shape[1], image.shape[0])


def letterbox(
    image: Pixels, size: int | tuple[int, int], resize: Resize = "letterbox", fill: int = GREY
) -> tuple[Pixels, Placement]:
    """Fit a [height, width, channels] image to `size`, a side or (width, height).

    Returns the network's input, and the placement whose `to_image` takes boxes back.
    """
    input_size = Size(size, size) if isinstance(size, int) else Size(*size)
    placement = Placement.plan(size_of(image), input_size, resize)
    return placement.apply(image, fill), placement

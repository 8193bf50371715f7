"""Fitting an image to the network's input, and the exact way back."""

from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import cv2
import numpy as np
from PIL import Image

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

    def apply(
        self, image: Pixels, fill: int = GREY, interpolation: Interpolation = "linear"
    ) -> Pixels:
        """Resize and pad a [height, width, ...] image of `image_size`."""
        if interpolation == "bicubic":  # Pillow's, which unlike OpenCV's averages as it shrinks
            resized = Image.fromarray(image).resize(self.resized, Image.Resampling.BICUBIC)
            return self.pad(np.array(resized), fill)
        method = cv2.INTER_NEAREST if interpolation == "nearest" else cv2.INTER_LINEAR
        return self.pad(np.asarray(cv2.resize(image, self.resized, interpolation=method)), fill)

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


class PaddedFirst(Placement):
    """PyTorch-YOLOv3's letterbox: pad at full resolution, then take the nearest pixels.

    Resizing first would pick other pixels, and without averaging that changes the scores.
    """

    def apply(
        self, image: Pixels, fill: int = GREY, interpolation: Interpolation = "nearest"
    ) -> Pixels:
        padded, margin = self._padded_and_margin()
        columns, rows = (
            # In float32, as torch does it: the rounding decides between neighbours.
            (np.arange(side, dtype=np.float32) * (np.float32(full) / side)).astype(int) - before
            for side, full, before in zip(self.input_size, padded, margin, strict=True)
        )
        fitted = image.take(rows, axis=0, mode="clip").take(columns, axis=1, mode="clip")
        fitted[(rows < 0) | (rows >= self.image_size.height)] = fill
        fitted[:, (columns < 0) | (columns >= self.image_size.width)] = fill
        return fitted

    def _padded_and_margin(self) -> tuple[Size, Size]:
        (image_w, image_h), (input_w, input_h) = self.image_size, self.input_size
        width = max(image_w, image_h * input_w // input_h)
        height = max(image_h, image_w * input_h // input_w)
        return Size(width, height), Size((width - image_w) // 2, (height - image_h) // 2)

    def _scale_and_offset(self) -> tuple[Floats, Floats]:
        padded, margin = self._padded_and_margin()
        scale = np.tile(np.divide(self.input_size, padded, dtype=np.float32), 2)
        return scale, scale * np.array([*margin, *margin], np.float32)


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

"""From whatever the user gives to the pixels that the network takes."""

import os
from typing import NamedTuple

import cv2
import numpy as np

from yolokit.core.arrays import Pixels
from yolokit.core.boxes import Size
from yolokit.core.letterbox import PaddedFirst, Placement, size_of
from yolokit.core.model import Model, Preprocessing
from yolokit.media.images import (
    EncodedImage,
    ImageLike,
    LazyImage,
    read_image,
    reduction_within,
    shrink,
)

_REDUCE_ABOVE_PIXELS = 4_000_000


class Picture(NamedTuple):
    """An upright RGB image, whose `pixels` may be `reduction` times smaller than its `size`."""

    pixels: Pixels
    size: Size
    reduction: int


def open_picture(image: ImageLike, preprocessing: Preprocessing) -> Picture:
    """Read an image, at reduced scale if it has far more pixels than the network can use.

    JPEGs and video frames skip most of their work that way. Other images are averaged down to
    match, so that a file and its array give the same boxes.
    """
    if isinstance(image, str | os.PathLike | bytes):
        image = EncodedImage(image)
    if isinstance(image, LazyImage):
        reduction = _reduction(image.size, preprocessing)
        return Picture(image.decode(reduction), image.size, reduction)
    pixels = read_image(image)
    reduction = _reduction(size_of(pixels), preprocessing)
    return Picture(shrink(pixels, reduction), size_of(pixels), reduction)


def _reduction(size: Size, preprocessing: Preprocessing) -> int:
    """The largest of JPEG's scales that leaves twice the resolution that the network sees."""
    if size.width * size.height <= _REDUCE_ABOVE_PIXELS or preprocessing.interpolation == "nearest":
        return 1  # a model that is used to single pixels gets no averaged ones
    seen = Placement.plan(size, preprocessing.size, preprocessing.resize).resized
    return reduction_within(min(size.width / seen.width, size.height / seen.height) / 2)


def fit_to_input(pixels: Pixels, model: Model) -> tuple[Pixels, Placement]:
    """RGB pixels as the model's [height, width, channels] input, and where they lie in it."""
    preprocessing = model.preprocessing
    pads_first = (preprocessing.resize, preprocessing.interpolation) == ("letterbox", "nearest")
    kind = PaddedFirst if pads_first else Placement
    placement = kind.plan(size_of(pixels), preprocessing.size, preprocessing.resize)
    fitted = placement.apply(pixels, preprocessing.fill, preprocessing.interpolation)
    if model.graph.channels == 1:
        fitted = np.asarray(cv2.cvtColor(fitted, cv2.COLOR_RGB2GRAY), np.uint8)[..., None]
    return fitted, placement

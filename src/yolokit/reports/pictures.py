"""Small copies of a dataset's images with boxes on them, embedded in the page."""

from base64 import b64encode
from collections.abc import Sequence

import cv2
import numpy as np

from yolokit.core.arrays import Floats, Integers, Pixels
from yolokit.core.errors import YolokitError
from yolokit.data.dataset import Sample
from yolokit.media.drawing import draw_boxes
from yolokit.media.images import EncodedImage, encode_image, reduction_within
from yolokit.reports.page import Html, tag

_LONGER_SIDE = 540
_MAX_CAPTIONS = 24  # more would hide the picture


class Thumbnail:
    """An image at page size."""

    def __init__(self, image: EncodedImage) -> None:
        self._scale = _LONGER_SIDE / max(image.size)
        reduction = reduction_within(min(1 / self._scale, *image.size))
        width, height = (max(1, round(side * self._scale)) for side in image.size)
        resized = cv2.resize(image.decode(reduction), (width, height), interpolation=cv2.INTER_AREA)
        self._pixels: Pixels = np.asarray(resized)

    def with_boxes(self, boxes: Floats, captions: Sequence[str], class_ids: Integers) -> Pixels:
        """A copy with [n, 4] corners, in pixels of the full image, drawn on it."""
        shown = [text[:40] if row < _MAX_CAPTIONS else "" for row, text in enumerate(captions)]
        corners = (boxes * self._scale).clip(0, self._pixels.shape[1::-1] * 2)
        canvas = self._pixels.copy()
        draw_boxes(canvas, corners, shown, class_ids)
        return canvas

    def with_labels(self, sample: Sample, names: Sequence[str]) -> Pixels:
        """A copy with the sample's own boxes."""
        marks = np.where(sample.crowd, " (crowd)", np.where(sample.difficult, " (difficult)", ""))
        captions = [names[c] + mark for c, mark in zip(sample.class_ids, marks, strict=True)]
        return self.with_boxes(sample.boxes, captions, sample.class_ids)


def open_thumbnail(sample: Sample) -> Thumbnail | None:
    """None for an image that is missing or damaged: that is reported elsewhere."""
    try:
        return Thumbnail(EncodedImage(sample.image))
    except YolokitError:
        return None


def picture(pixels: Pixels, caption: str) -> Html:
    """An image with a caption under it."""
    return tag("figure", embedded(pixels, alt=caption), tag("figcaption", caption))


def embedded(pixels: Pixels, **attributes: object) -> Html:
    """An `img` element that holds its pixels."""
    data = b64encode(encode_image(pixels)).decode()
    return tag("img", src=f"data:image/jpeg;base64,{data}", **attributes)

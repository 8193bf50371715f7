"""A video frame as codecs hold it: 4:2:0 YUV, in three planes.

A frame is drawn on and encoded again in this form. Only the network needs it in RGB, and for a
large frame at a fraction of the size.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from threading import local
from typing import TYPE_CHECKING, Any, Self

import cv2
import numpy as np

from yolokit.core.arrays import Pixels
from yolokit.core.boxes import Size
from yolokit.media.images import LazyImage, shrink, turn_upright

if TYPE_CHECKING:
    from av import VideoFrame

COLOR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
_FULL_RANGE = {"color_range": 2}  # FFmpeg's AVCOL_RANGE_JPEG
_AS_OPENCV_CONVERTS = {"colorspace": 6, "color_range": 1}  # BT.601, in the limited range
_per_thread = local()


@dataclass(eq=False)
class YuvImage(LazyImage):
    """An upright frame with even sides."""

    packed: Pixels  # [3 * height / 2, width]: all of Y, then of U, then of V
    tags: dict[str, int]  # those of `COLOR_TAGS` that are known, which say what the values mean

    def __post_init__(self) -> None:
        self.size = Size(self.packed.shape[1], len(self.packed) * 2 // 3)

    @classmethod
    def of_frame(cls, frame: "VideoFrame", orientation: int) -> Self | None:
        """A copy of a decoder's frame, turned upright; None if it has another form."""
        if frame.format.name not in ("yuv420p", "yuvj420p") or frame.width % 2 or frame.height % 2:
            return None
        planes = [
            np.asarray(memoryview(plane)).reshape(plane.height, -1)[:, : plane.width]
            for plane in frame.planes
        ]
        tags = {name: int(getattr(frame, name)) for name in COLOR_TAGS if hasattr(frame, name)}
        tags |= _FULL_RANGE if frame.format.name == "yuvj420p" else {}
        return cls(_pack([turn_upright(plane, orientation) for plane in planes]), tags)

    @classmethod
    def of_rgb(cls, pixels: Pixels) -> Self:
        """An odd side repeats its last line."""
        odd_rows, odd_columns = pixels.shape[0] % 2, pixels.shape[1] % 2
        if odd_rows or odd_columns:
            pixels = np.pad(pixels, ((0, odd_rows), (0, odd_columns), (0, 0)), mode="edge")
        return cls(np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)), _AS_OPENCV_CONVERTS)

    @property
    def planes(self) -> list[Pixels]:
        """Views of Y, [height, width], and of U and V at half that."""
        return _unpack(self.packed, self.size)

    def decode(self, reduction: int = 1) -> Pixels:
        frame = (self._reduced(reduction) if reduction > 1 else self).to_frame()
        return np.asarray(_converter().reformat(frame, format="rgb24").to_ndarray())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Pixels:
        return np.asarray(self.decode(), dtype)

    def to_frame(self) -> "VideoFrame":
        """The same memory, for FFmpeg."""
        import av

        frame = av.VideoFrame.from_numpy_buffer(self.packed, format="yuv420p")
        for name, value in self.tags.items():
            setattr(frame, name, value)
        return frame

    def _reduced(self, reduction: int) -> Self:
        luma, *chroma = (shrink(plane, reduction) for plane in self.planes)
        rows, columns = chroma[0].shape
        return replace(self, packed=_pack([luma[: 2 * rows, : 2 * columns], *chroma]))


def _pack(planes: Sequence[Pixels]) -> Pixels:
    height, width = planes[0].shape
    packed = np.empty((height * 3 // 2, width), np.uint8)
    for place, plane in zip(_unpack(packed, Size(width, height)), planes, strict=True):
        place[:] = plane
    return packed


def _unpack(packed: Pixels, size: Size) -> list[Pixels]:
    chroma = packed[size.height :].reshape(2, size.height // 2, size.width // 2)
    return [packed[: size.height], *chroma]


def _converter() -> Any:
    """This thread's own: one cannot be shared, and is slow to set up."""
    from av.video.reformatter import VideoReformatter

    if not hasattr(_per_thread, "converter"):
        _per_thread.converter = VideoReformatter()
    return _per_thread.converter

"""H.264 in MP4, as browsers play it."""

from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import cv2
import numpy as np

from yolokit.core.arrays import Pixels

if TYPE_CHECKING:
    from av import VideoFrame

_TICKS_A_SECOND = 90_000
_BT601 = 6  # FFmpeg's AVCOL_SPC_SMPTE170M, the matrix that OpenCV converts with
_LIMITED_RANGE = 1
# A constant quantiser looks as good as crf 23, and spares the analysis: a quarter of the time.
_ENCODER = {"preset": "ultrafast", "qp": "26"}


def to_video_frame(pixels: Pixels) -> "VideoFrame":
    """RGB as 4:2:0 YUV. That needs even sides, so an odd one repeats its last line."""
    import av

    odd_rows, odd_columns = pixels.shape[0] % 2, pixels.shape[1] % 2
    if odd_rows or odd_columns:
        pixels = np.pad(pixels, ((0, odd_rows), (0, odd_columns), (0, 0)), mode="edge")
    planes: Any = cv2.cvtColor(pixels, cv2.COLOR_RGB2YUV_I420)
    return av.VideoFrame.from_numpy_buffer(planes, format="yuv420p")


class VideoWriter:
    """Each frame is shown from its own time, so a variable frame rate is kept.

    `duration`, in seconds, says how long the last frame stays.
    """

    def __init__(self, path: Path, duration: float | None = None) -> None:
        import av

        self._container = av.open(f"file:{path}", "w", "mp4", {"movflags": "+faststart"})
        self._stream: Any = None
        self._end = round((duration or 0) * _TICKS_A_SECOND)
        self._tick, self._interval = -1, _TICKS_A_SECOND // 25
        self._held: Any = None  # a packet's length is known only when the next one comes

    def __enter__(self) -> Self:
        return self

    def write(self, frame: "VideoFrame", time: float) -> None:
        """Append a frame from `to_video_frame`."""
        if self._stream is None:
            self._stream = self._add_stream(frame)
        self._tick = max(round(time * _TICKS_A_SECOND), self._tick + 1)
        frame.pts, frame.time_base = self._tick, Fraction(1, _TICKS_A_SECOND)
        self._store(self._stream.encode(frame))

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None
    ) -> None:
        with self._container:
            if self._stream is not None and error is None:
                self._store(self._stream.encode(None))
                remaining = self._end - self._held.pts
                self._release(remaining if remaining > 0 else self._interval)

    def _add_stream(self, frame: "VideoFrame") -> Any:
        stream: Any = self._container.add_stream("libx264", options=_ENCODER)
        stream.width, stream.height, stream.pix_fmt = frame.width, frame.height, "yuv420p"
        stream.time_base = stream.codec_context.time_base = Fraction(1, _TICKS_A_SECOND)
        stream.codec_context.colorspace, stream.codec_context.color_range = _BT601, _LIMITED_RANGE
        stream.codec_context.max_b_frames = 0  # so packets come in the order shown
        stream.thread_type = "FRAME"
        return stream

    def _store(self, packets: list[Any]) -> None:
        for packet in packets:
            if self._held is not None:
                self._interval = packet.pts - self._held.pts
                self._release(self._interval)
            self._held = packet

    def _release(self, ticks: int) -> None:
        self._held.duration = ticks
        self._container.mux(self._held)

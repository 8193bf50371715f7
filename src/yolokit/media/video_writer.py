"""H.264 in MP4, as browsers play it."""

from fractions import Fraction
from pathlib import Path
from types import TracebackType
from typing import Any, Self

from yolokit.media.yuv import YuvImage

_TICKS_A_SECOND = 90_000
# A constant quantiser looks as good as crf 23, and spares the analysis: a quarter of the time.
_ENCODER = {"preset": "ultrafast", "qp": "26"}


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

    def write(self, image: YuvImage, time: float) -> None:
        """Append a frame."""
        if self._stream is None:
            self._stream = self._add_stream(image)
        frame = image.to_frame()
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

    def _add_stream(self, image: YuvImage) -> Any:
        stream: Any = self._container.add_stream("libx264", options=_ENCODER)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = *image.size, "yuv420p"
        stream.time_base = encoder.time_base = Fraction(1, _TICKS_A_SECOND)
        for name, value in image.tags.items():
            setattr(encoder, name, value)
        encoder.max_b_frames = 0  # so packets come in the order shown
        encoder.thread_type = "FRAME"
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

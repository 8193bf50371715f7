"""Reading video, upright and with its true timing."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from yolokit.core.arrays import Pixels
from yolokit.core.errors import YolokitError
from yolokit.media.frames import Frame
from yolokit.media.images import turn_upright
from yolokit.media.yuv import YuvImage

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video import VideoFrame

VIDEO_SUFFIXES = frozenset(
    (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm",
     ".mpg", ".mpeg", ".mts", ".wmv", ".flv", ".3gp")
)  # fmt: skip
MAX_FRAME_PIXELS = 8192 * 8192
_FALLBACK_RATE = 25
# Anticlockwise degrees in a video's display matrix, as the EXIF orientation that means the same.
_ORIENTATIONS = {90: 8, 180: 3, 270: 6}


@dataclass(frozen=True)
class VideoFile:
    """Iterating decodes its frames."""

    source: str

    def __iter__(self) -> Iterator[Frame]:
        import av

        try:
            with self._open() as container:
                yield from decode_frames(container, self.source)
        except av.FFmpegError as error:
            cause = f"the video cannot be read ({error.strerror})"
            raise YolokitError(cause, "Check that it plays", file=self.source) from error

    def measure(self) -> tuple[int | None, float | None]:
        """Its frames and its seconds, as far as its header tells."""
        import av

        try:
            with self._open(skip_frame="all") as container:  # opening would decode a frame
                stream = container.streams.video[0]
                ticks, tick = stream.duration, stream.time_base
                return stream.frames or None, float(ticks * tick) if ticks and tick else None
        except (av.FFmpegError, IndexError):
            return None, None

    def _open(self, **options: str) -> "InputContainer":
        import av

        # A playlist under a video's name could otherwise make FFmpeg fetch addresses.
        return av.open(f"file:{self.source}", options={"protocol_whitelist": "file", **options})


def decode_frames(
    container: "InputContainer", source: str, *, live: bool = False
) -> Iterator[Frame]:
    """The first video stream's frames, upright."""
    from av.video.reformatter import VideoReformatter

    if not container.streams.video:
        raise YolokitError("holds no video", "Check that it plays", file=source)
    stream = container.streams.video[0]
    decoder = stream.codec_context
    decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
    decoder.thread_type = "SLICE" if live else "AUTO"  # frame threads each hold a frame back
    interval = 1 / float(stream.average_rate or _FALLBACK_RATE)
    converter, start = VideoReformatter(), None
    for number, frame in enumerate(_decoded(container, stream, source, live)):
        time = number * interval if frame.time is None else frame.time
        start = time if start is None else start
        yield Frame(_upright(frame, converter), source, number, time - start)


def _decoded(
    container: "InputContainer", stream: Any, source: str, live: bool
) -> Iterator["VideoFrame"]:
    ends_damaged = False
    for packet in container.demux(stream):
        ends_damaged = packet.is_corrupt if packet.size else ends_damaged
        yield from packet.decode()
    if ends_damaged and not live:  # FFmpeg itself takes this for a normal end
        raise YolokitError("the video is cut short", "Copy it again", file=source)


def _upright(frame: "VideoFrame", converter: Any) -> YuvImage | Pixels:
    orientation = _ORIENTATIONS.get(frame.rotation % 360, 1)
    if image := YuvImage.of_frame(frame, orientation):
        return image
    pixels = np.asarray(converter.reformat(frame, format="rgb24").to_ndarray())
    return turn_upright(pixels, orientation)

"""A detector run over many frames, with reading, inference and the consumer overlapping."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from typing import TYPE_CHECKING

from yolokit.core.errors import YolokitError
from yolokit.core.parallel import ordered_map
from yolokit.infer.detections import Detections
from yolokit.media.frames import Frame
from yolokit.media.live import LiveSource
from yolokit.media.video import VideoFile

if TYPE_CHECKING:
    from yolokit.infer.detector import Detector

_SHORT_RUN = 12  # frames; fewer do not repay compiling the network a second time


def run_frames(
    detector: "Detector",
    frames: Iterable[Frame],
    on_error: Callable[[YolokitError], None] | None = None,
    *,
    keep_pixels: bool = False,
    track: bool = False,
) -> Iterator[Detections]:
    """Detect in each frame, in order. An unreadable one goes to `on_error`, or else is raised."""
    if not track:
        return _detect_all(detector, frames, on_error, keep_pixels)
    from yolokit.infer.tracks import WEAK_CONF, Tracker

    conf = detector.settings.conf
    keener = detector.with_settings(conf=min(conf, WEAK_CONF))
    return map(Tracker(conf).update, _detect_all(keener, frames, on_error, keep_pixels))


def _detect_all(
    detector: "Detector",
    frames: Iterable[Frame],
    on_error: Callable[[YolokitError], None] | None,
    keep_pixels: bool,
) -> Iterator[Detections]:
    def detect(frame: Frame | YolokitError) -> Detections | YolokitError:
        if isinstance(frame, YolokitError):
            return frame
        try:
            return detector.detect(frame, keep_pixels=keep_pixels)
        except YolokitError as error:
            return error

    items = _ending_in_error(frames)
    if isinstance(frames, LiveSource):
        results: Iterator[Detections | YolokitError] = map(detect, items)  # a queue would go stale
    else:
        is_video = isinstance(frames, VideoFile)  # long enough, and its frames are costly to hold
        first = deque(islice(items, 0 if is_video else _SHORT_RUN))
        if is_video or len(first) == _SHORT_RUN:
            detector = detector.for_throughput()
        taken = (first.popleft() for _ in range(len(first)))
        results = ordered_map(detect, chain(taken, items), workers_for(detector))
    for result in results:
        if isinstance(result, Detections):
            yield result
        elif on_error is None:
            raise result
        else:
            on_error(result)


def workers_for(detector: "Detector") -> int:
    """One more than the engine's threads, so that an image is always ready for it."""
    threads = detector.engine.threads
    if detector.settings.tile is not None:
        return min(threads, 2)  # one image's tiles fill the cores, and each image may be huge
    return threads + 1 if threads > 1 else 1


def _ending_in_error(frames: Iterable[Frame]) -> Iterator[Frame | YolokitError]:
    """The frames, followed by the error that ended them, so that it keeps its place."""
    try:
        yield from frames
    except YolokitError as error:
        yield error

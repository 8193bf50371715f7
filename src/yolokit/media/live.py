"""Cameras and network streams, which do not wait for the detector."""

import contextlib
import logging
import re
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from queue import Empty, Queue
from threading import Event, Thread

import cv2
import numpy as np

from yolokit.core.arrays import Pixels
from yolokit.core.errors import YolokitError
from yolokit.media.frames import Frame
from yolokit.media.images import ImageLike
from yolokit.media.video import decode_frames

log = logging.getLogger(__name__)

_SCHEMES = ("rtsp", "rtsps", "rtmp", "http", "https", "tcp", "udp")
_TIMEOUT_SECONDS = 10.0
_LONGEST_PAUSE_SECONDS = 5.0
_SECRETS = re.compile(r"(?<=://).*@|\?.*")  # a user and password, and the query


@dataclass(frozen=True)
class LiveSource:
    """A camera's number or a stream's address.

    Iterating gives the newest frame each time, so numbers skip when the consumer is slow.
    A lost connection is made again until it has been away for `patience` seconds.
    """

    address: int | str = field(repr=False)
    patience: float = 60.0

    @property
    def source(self) -> str:
        """The address without its credentials, for results and messages."""
        address = self.address
        return f"camera {address}" if isinstance(address, int) else _SECRETS.sub("", address)

    def __iter__(self) -> Iterator[Frame]:
        newest: Queue[Frame | Exception] = Queue(maxsize=1)
        stopped = Event()
        reader = Thread(target=self._keep_newest, args=(newest, stopped), daemon=True)
        reader.start()
        try:
            while isinstance(item := newest.get(), Frame):
                yield item
            raise item
        finally:
            stopped.set()
            _discard(newest)
            reader.join(1)  # lets it free the camera, without waiting out a dead connection

    def _keep_newest(self, newest: Queue[Frame | Exception], stopped: Event) -> None:
        start = None
        try:
            for number, image in enumerate(self._reconnecting(stopped)):
                start = start or time.monotonic()
                _discard(newest)
                newest.put(Frame(image, self.source, number, time.monotonic() - start))
        except Exception as error:  # handed to the consumer, which would otherwise wait for ever
            if not stopped.is_set():
                newest.put(error)

    def _reconnecting(self, stopped: Event) -> Iterator[ImageLike]:
        last_seen, pause = None, 0.0
        while not stopped.wait(pause):
            try:
                with contextlib.closing(self._connect()) as images:
                    for image in images:
                        if stopped.is_set():
                            return
                        last_seen, pause = time.monotonic(), 0.0
                        yield image
                reason = "it ended"
            except ConnectionError as error:
                reason = str(error)
            if last_seen is None or time.monotonic() - last_seen > self.patience:
                remedy = "Check its address, and that it is switched on and not in use"
                raise YolokitError(f"gives no picture ({reason})", remedy, file=self.source)
            if not pause:
                log.warning("%s was lost (%s): reconnecting.", self.source, reason)
            pause = min(2 * pause + 0.1, _LONGEST_PAUSE_SECONDS)

    def _connect(self) -> Generator[ImageLike, None, None]:
        if isinstance(self.address, int):
            return _camera_images(self.address)
        return _stream_images(self.address, self.source)


def _discard(queue: Queue[Frame | Exception]) -> None:
    with contextlib.suppress(Empty):
        queue.get_nowait()


def _camera_images(number: int) -> Generator[Pixels, None, None]:
    camera = cv2.VideoCapture(number)
    try:
        while (grabbed := camera.read())[0]:
            yield np.asarray(cv2.cvtColor(grabbed[1], cv2.COLOR_BGR2RGB))
        raise ConnectionError("the camera does not answer")
    finally:
        camera.release()


def _stream_images(address: str, name: str) -> Generator[ImageLike, None, None]:
    import av

    if address.partition(":")[0] not in _SCHEMES:
        raise ConnectionError(f"only {', '.join(_SCHEMES)} addresses are read")
    options = {"rtsp_flags": "prefer_tcp", "analyzeduration": "500000"}
    try:
        with av.open(address, options=options, timeout=_TIMEOUT_SECONDS) as container:
            if container.duration:
                remedy = "Download it, and pass the file"
                raise YolokitError("is a recording, not a live stream", remedy, file=name)
            for frame in decode_frames(container, name, live=True):
                yield frame.image
    except av.FFmpegError as error:
        # FFmpeg's own message quotes the address, with its password.
        raise ConnectionError(error.strerror) from None

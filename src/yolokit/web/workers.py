"""The threads that run the detector, and the bounded queue in front of them."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numpy as np
from starlette.exceptions import HTTPException
from starlette.requests import Request

from yolokit.infer.detector import Detector
from yolokit.infer.streaming import workers_for
from yolokit.media.frames import Frame
from yolokit.web.schemas import Question
from yolokit.web.settings import ServeOptions
from yolokit.web.uploads import Upload, check_image, read_upload

Job: TypeAlias = Callable[[Detector, Frame], str]


class Workers:
    """A lone request gets every core; several run side by side, which does more a second."""

    def __init__(self, detector: Detector, options: ServeOptions) -> None:
        self._alone, self._side_by_side = detector, detector.for_throughput()
        self._options = options
        self._pool = ThreadPoolExecutor(workers_for(detector), thread_name_prefix="yolokit")
        self.in_hand = 0  # uploading, waiting or running; only the event loop changes it
        for each in (self._alone, self._side_by_side):
            each(np.zeros((32, 32, 3), np.uint8))  # a first run is many times slower

    async def answer(self, request: Request, question: Question, job: Job) -> str:
        """Read a request's image, and give it to `job` on a worker's thread."""
        if self.in_hand >= self._options.max_queue:
            cause = f"the queue of {self._options.max_queue} requests is full. Try again shortly."
            raise HTTPException(503, cause, {"Retry-After": "1"})
        self.in_hand += 1
        try:
            upload = await read_upload(request, question, self._options.max_bytes)
            return await asyncio.wrap_future(self._pool.submit(self._run, job, upload))
        finally:
            self.in_hand -= 1

    def _run(self, job: Job, upload: Upload) -> str:
        check_image(upload.image, self._options.max_pixels)
        detector = self._alone if self.in_hand == 1 else self._side_by_side
        frame = Frame(upload.image, upload.question.name)
        return job(detector.with_settings(**upload.question.settings()), frame)

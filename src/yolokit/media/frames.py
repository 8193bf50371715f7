"""An image together with where it came from."""

import os
from typing import NamedTuple

from yolokit.media.images import ImageLike


class Frame(NamedTuple):
    image: ImageLike
    source: str | None = None
    number: int | None = None  # in its video, from 0
    time: float | None = None  # seconds from the video's start

    @classmethod
    def still(cls, image: ImageLike) -> "Frame":
        return cls(image, os.fspath(image) if isinstance(image, str | os.PathLike) else None)

"""Training images, decoded once and kept at the scale that the network sees."""

import logging
import tempfile
from pathlib import Path
from threading import Lock

import numpy as np

from yolokit.core.arrays import Pixels
from yolokit.core.errors import YolokitError
from yolokit.core.files import writing
from yolokit.core.letterbox import Placement, size_of
from yolokit.core.model import Preprocessing
from yolokit.data.dataset import Samples
from yolokit.infer.preparation import open_picture
from yolokit.media.images import encode_image, read_image

log = logging.getLogger(__name__)

_SPILL_ABOVE = 4  # a file with this many times the pixels needed is too slow to decode again


class ImageCache:
    """Holds all the images if they fit in `limit` bytes, and otherwise none.

    Then small files are decoded at each use, and large ones go, reduced, to a temporary
    file in `folder`. An image's pixels never depend on what was read before it.
    """

    def __init__(
        self, samples: Samples, preprocessing: Preprocessing, limit: float, folder: Path
    ) -> None:
        self._samples = samples
        self._preprocessing = preprocessing
        self._in_memory = 3 * np.prod(preprocessing.size) * len(samples) <= limit
        self._held: dict[int, Pixels | None] = {}
        self._spilled: dict[int, tuple[int, int]] = {}  # offset and length
        self._folder = folder
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115 - see close()
        self._file_in_use = Lock()

    def __getitem__(self, index: int) -> Pixels | None:
        """RGB pixels at their size within the input; None if the file turns out to be damaged."""
        if index in self._held:
            return self._held[index]
        if index in self._spilled:
            return self._unspill(index)
        record = self._samples.records[index]
        try:
            pixels = self._read(record.path)
        except YolokitError as error:
            log.warning("%s It is left out.", error)
            return self._held.setdefault(index, None)
        if self._in_memory:
            return self._held.setdefault(index, pixels)
        if np.prod(record.size) > _SPILL_ABOVE * np.prod(size_of(pixels)):
            self._spill(index, encode_image(pixels))
            return self._unspill(index)
        return pixels

    def close(self) -> None:
        self._file.close()

    def _read(self, path: str) -> Pixels:
        """Resized as the detector does it, so that training sees the same aliasing."""
        how = self._preprocessing
        pixels = open_picture(path, how).pixels
        resized = Placement.plan(size_of(pixels), how.size, how.resize).resized
        stretching = Placement.plan(size_of(pixels), resized, "stretch")
        return stretching.apply(pixels, interpolation=how.interpolation)

    def _spill(self, index: int, data: bytes) -> None:
        with self._file_in_use, writing(self._folder):
            offset = self._file.seek(0, 2)
            self._spilled[index] = offset, self._file.write(data)

    def _unspill(self, index: int) -> Pixels:
        offset, length = self._spilled[index]
        with self._file_in_use, writing(self._folder):
            self._file.seek(offset)
            data = self._file.read(length)
        return read_image(data)

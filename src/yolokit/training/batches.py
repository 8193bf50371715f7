"""Training batches. Each depends only on the seed and its number, so resuming is exact."""

import math
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from yolokit.core.arrays import Floats, Integers, Pixels
from yolokit.core.boxes import Size, xyxy_to_cxcywh
from yolokit.core.letterbox import size_of
from yolokit.core.model import Model
from yolokit.data.dataset import Samples
from yolokit.training import augmentation
from yolokit.training.augmentation import Paste
from yolokit.training.image_cache import ImageCache
from yolokit.training.settings import TrainSettings

_MOSAIC_UNTIL = 0.8  # of the run; the last part shows images as the detector will see them
_FLIP_UNTIL = 0.6  # by default; classes that mirror each other are told apart in the rest
_BATCHES_A_SIZE = 10
_SIZE_STEPS = 3
_ORDER, _SIZE, _IMAGE = range(3)  # separate random streams


class Batch(NamedTuple):
    images: Pixels  # [batch, height, width, channels]
    targets: Floats  # [boxes, 6] `image class cx cy w h`, in input pixels, in image order

    @property
    def size(self) -> Size:
        return size_of(self.images[0])


class Batches:
    """Makes any batch on demand, on any thread. Process `rank` of `world` gets its share."""

    def __init__(
        self,
        samples: Samples,
        images: ImageCache,
        model: Model,
        settings: TrainSettings,
        rank: int = 0,
        world: int = 1,
    ) -> None:
        assert settings.batch is not None
        self._samples, self._images, self._settings = samples, images, settings
        self._model, self._batch = model, settings.batch
        self._places = range(rank, settings.batch, world)
        self._order = lru_cache(maxsize=4)(self._shuffle)
        self._coarsest_stride = model.graph.coarsest_stride(model.size)
        self.per_epoch = math.ceil(len(samples) / settings.batch)

    def for_step(self, step: int, progress: float) -> list[Batch]:
        """The batches whose gradients make up a step."""
        count = self._settings.accumulate
        return [self.make(step * count + part, progress) for part in range(count)]

    def make(self, number: int, progress: float) -> Batch:
        """Batch `number`, for when the run is `progress` (0 to 1) done."""
        size, settings = self._size(number), self._settings
        shape = (len(self._places), size.height, size.width, 3)
        images = np.full(shape, self._model.preprocessing.fill, np.uint8)
        epoch, position = divmod(number, self.per_epoch)
        targets = []
        for image, place in enumerate(self._places):
            rng = np.random.default_rng([settings.seed, _IMAGE, number, place])
            # An epoch's last batch is filled up from its start, so that all are of one size.
            first = self._order(epoch)[(position * self._batch + place) % len(self._samples)]
            rows = self._compose(images[image], int(first), rng, progress)
            targets.append(np.column_stack([np.full(len(rows), image), rows]))
        if self._model.graph.channels == 1:
            grey = cv2.cvtColor(images.reshape(-1, size.width, 3), cv2.COLOR_RGB2GRAY)
            images = np.asarray(grey, np.uint8).reshape(*shape[:3], 1)
        return Batch(images, np.concatenate(targets, dtype=np.float32))

    def _shuffle(self, epoch: int) -> Integers:
        rng = np.random.default_rng([self._settings.seed, _ORDER, epoch])
        return rng.permutation(len(self._samples))

    def _size(self, number: int) -> Size:
        size, stride = self._model.size, self._coarsest_stride
        if not self._settings.multi_scale:
            return size
        rng = np.random.default_rng([self._settings.seed, _SIZE, number // _BATCHES_A_SIZE])
        scale = 1 + rng.integers(-_SIZE_STEPS, _SIZE_STEPS + 1) * stride / max(*size, 6 * stride)
        return Size(*(max(2, round(side * scale / stride)) * stride for side in size))

    def _compose(
        self, canvas: Pixels, first: int, rng: np.random.Generator, progress: float
    ) -> Floats:
        """Paint one training image, and return its rows of `class cx cy w h`."""
        settings, size = self._settings, size_of(canvas)
        if progress < _MOSAIC_UNTIL and rng.random() < settings.mosaic:
            indices = rng.permutation([first, *rng.integers(len(self._samples), size=3)]).tolist()
            windows = augmentation.draw_quarters(rng, size)
        else:
            indices, windows = [first], [(0, 0, *size)]
        flips = progress < _FLIP_UNTIL or settings.recipe != "default"
        rows = [
            self._paste(canvas, index, window, rng, flips and rng.random() < (settings.flip or 0))
            for index, window in zip(indices, windows, strict=True)
        ]
        if settings.color:
            cv2.transform(canvas, augmentation.draw_color_matrix(rng, settings.color), canvas)
        return np.concatenate(rows)

    def _paste(
        self,
        canvas: Pixels,
        index: int,
        window: tuple[int, int, int, int],
        rng: np.random.Generator,
        mirrored: bool,
    ) -> Floats:
        pixels, size, zoom = self._images[index], size_of(canvas), self._settings.zoom
        if pixels is None:
            return np.empty((0, 5))
        image_wh = np.divide(size, self._model.size) * size_of(pixels)
        if window == (0, 0, *size):
            corners = augmentation.draw_single(rng, image_wh, size, zoom)
        else:
            corners = augmentation.draw_in_window(rng, image_wh, window, zoom)
        paste = Paste(corners, window, mirrored)
        objects, rows = self._samples.objects, self._samples.rows_of(index)
        fractions = objects.boxes[rows] / np.tile(self._samples.sizes[index], 2)
        canvas_xyxy, visible = paste.apply(canvas, pixels, fractions)
        labelled = np.column_stack([objects.class_ids[rows], xyxy_to_cxcywh(canvas_xyxy)])
        return np.asarray(labelled[visible & ~objects.crowd[rows]], float)

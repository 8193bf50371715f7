"""The detector: one path from an image to its boxes, whichever engine computes the network."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, overload

import numpy as np

from yolokit.core.arrays import Floats, Integers
from yolokit.core.boxes import Size, area, clip_boxes
from yolokit.core.errors import YolokitError
from yolokit.core.letterbox import Placement, size_of
from yolokit.core.nms import nms
from yolokit.core.scoring import Proposals, Survivors, objectness_floor, propose
from yolokit.infer.detections import Detections
from yolokit.infer.engines.base import Engine
from yolokit.infer.preparation import Picture, fit_to_input, open_picture
from yolokit.infer.settings import DetectSettings
from yolokit.infer.streaming import run_frames
from yolokit.infer.tiles import find_in_tiles
from yolokit.media.frames import Frame
from yolokit.media.images import ImageLike, read_image
from yolokit.media.sources import Source, resolve_sources


class Detector:
    """Finds objects in images. Threads may share one, and it can be pickled.

    Every call takes the fields of `DetectSettings` as keywords, for that call only.
    """

    def __init__(self, engine: Engine, settings: DetectSettings) -> None:
        self.engine = engine
        self.settings = settings
        self.model = engine.model
        self.names = self.model.names
        self.priors = self.model.graph.priors(self.model.size)
        settings.class_ids(self.names)  # a misspelt class is reported now, not at the first image

    def __repr__(self) -> str:
        return (
            f"<Detector: {len(self.names)} classes, {self.model.size}, {self.engine.description}>"
        )

    @overload
    def __call__(self, images: ImageLike, **settings: Any) -> Detections: ...
    @overload
    def __call__(
        self, images: list[Any] | tuple[ImageLike, ...], **settings: Any
    ) -> list[Detections]: ...
    def __call__(self, images: Any, **settings: Any) -> Detections | list[Detections]:
        """Detect in a path, bytes, Pillow image or RGB uint8 array. A list gives a list."""
        detector = self.with_settings(**settings)
        if isinstance(images, list | tuple):
            return list(run_frames(detector, map(Frame.still, images)))
        return detector.detect(Frame.still(images))

    def stream(
        self,
        source: Source,
        *,
        on_error: Callable[[YolokitError], None] | None = None,
        track: bool = False,
        **settings: Any,
    ) -> Iterator[Detections]:
        """Detect in each image or frame of a source, in order and in constant memory.

        Args:
            source: an image, folder, glob, list file, video, camera number or stream address,
                or an iterable of these or of images.
            on_error: told of each input that cannot be read, which is then skipped.
                Without it, the error is raised.
            track: give the results `track_ids`. Each video is one sequence, and so is each
                unbroken run of images.
            settings: as for a single image.
        """
        detector = self.with_settings(**settings)
        return (
            found
            for frames in resolve_sources(source)
            for found in run_frames(detector, frames, on_error, track=track)
        )

    def with_settings(self, **settings: Any) -> "Detector":
        """A detector that shares this one's engine."""
        if not settings:
            return self
        return self._changed(settings=replace(self.settings, **settings))

    def for_throughput(self) -> "Detector":
        """A detector for many threads at once: more images a second, each of them later."""
        return self._changed(engine=self.engine.for_throughput())

    def _changed(self, **attributes: Any) -> "Detector":
        changed = object.__new__(Detector)
        vars(changed).update(vars(self), **attributes)
        return changed

    def detect(self, frame: Frame, *, keep_pixels: bool = False) -> Detections:
        """The whole path for one frame. `keep_pixels` spares a later drawing a second decode."""
        if self.settings.tile is None:
            picture = open_picture(frame.image, self.model.preprocessing)
            boxes, scores, class_ids = self.find(picture)
        else:
            pixels = read_image(frame.image)
            picture = Picture(pixels, size_of(pixels), 1)
            boxes, scores, class_ids = find_in_tiles(self, pixels, int(self.settings.tile))
            keep_pixels = False  # results wait in queues, and these images may be huge
        image = picture.pixels if keep_pixels and picture.reduction == 1 else frame.image
        place = frame.source, frame.number, frame.time
        return Detections(boxes, scores, class_ids, self.names, picture.size, *place, image)

    def find(self, picture: Picture) -> tuple[Floats, Floats, Integers]:
        """A picture's boxes, in pixels of its full size, with their scores and class ids."""
        pixels, placement = fit_to_input(picture.pixels, self.model)
        survivors = self.engine(pixels, objectness_floor(self.settings.conf))
        return self.select(self.propose(survivors), placement, picture)

    def propose(self, survivors: Survivors) -> Proposals:
        """Decode and score the engine's candidates."""
        settings, softmax = self.settings, self.model.graph.heads[0].softmax
        return propose(
            survivors,
            self.priors,
            softmax=softmax,
            conf=settings.conf,
            multi_label=settings.multi_label,
        )

    def select(
        self, proposals: Proposals, placement: Placement, picture: Picture
    ) -> tuple[Floats, Floats, Integers]:
        """Take proposals back to the image, suppress duplicates, and clip what is left."""
        image_xyxy = placement.to_image(proposals.input_xyxy) * picture.reduction
        clipped = clip_boxes(image_xyxy, picture.size)
        scores, class_ids = proposals.scores, proposals.class_ids
        rows = self.reportable(clipped, class_ids)
        kept = rows[self.suppress(image_xyxy[rows], scores[rows], class_ids[rows], picture.size)]
        return clipped[kept], scores[kept], class_ids[kept]

    def reportable(self, clipped_xyxy: Floats, class_ids: Integers) -> Integers:
        """The rows that show in the image and are of a wanted class."""
        passing = area(clipped_xyxy) > 0
        if (wanted := self.settings.class_ids(self.names)) is not None:
            passing &= np.isin(class_ids, wanted)
        return passing.nonzero()[0]

    def suppress(self, boxes: Floats, scores: Floats, class_ids: Integers, size: Size) -> Integers:
        """The rows that the model's kind of NMS keeps, best first, in an image of `size`."""
        settings, beta = self.settings, self.model.graph.nms_beta
        fractions = in_fractions(boxes, size)
        limit = settings.max_detections
        return nms(fractions, scores, class_ids, settings.iou, beta=beta, limit=limit)


def in_fractions(boxes: Floats, size: Size) -> Floats:
    """[..., 4] corners in fractions of the image, which is how Darknet's NMS measures distance."""
    return np.divide(boxes, [*size, *size], dtype=np.float32)

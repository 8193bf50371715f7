"""The objects found in one image."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from yolokit.core.arrays import Floats, Integers, Pixels
from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError, require
from yolokit.core.files import write_atomically
from yolokit.media.drawing import Canvas, draw_boxes
from yolokit.media.images import ImageLike, encode_image, read_image

if TYPE_CHECKING:
    import supervision


@dataclass(frozen=True, eq=False)
class Detections:
    """Boxes with their scores and classes, best first. Index it as an array to select some.

    Attributes:
        boxes: [n, 4] float32 `x1 y1 x2 y2`, in pixels of the upright image and inside it.
        scores: [n] float32.
        class_ids: [n] integers.
        names: all of the model's class names.
        size: the upright image's width and height.
        source: the file or stream that the image came from, if any.
        frame: its number in a video, from 0.
        time: its time in a video, in seconds.
        image: what `draw` and `crops` read. A file is read again, so results stay small.
        track_ids: [n] integers from 1 that follow each object through a video, if it is tracked.
    """

    boxes: Floats
    scores: Floats
    class_ids: Integers
    names: Sequence[str]
    size: Size
    source: str | None = None
    frame: int | None = None
    time: float | None = None
    image: ImageLike | None = field(default=None, repr=False)
    track_ids: Integers | None = None

    def __post_init__(self) -> None:
        shapes = self.boxes.shape, self.scores.shape, self.class_ids.shape
        count = len(self.boxes)
        require(shapes == ((count, 4), (count,), (count,)), "boxes, scores and ids do not align")

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, which: Any) -> Self:
        rows = np.atleast_1d(np.arange(len(self))[which])
        return replace(
            self,
            boxes=self.boxes[rows],
            scores=self.scores[rows],
            class_ids=self.class_ids[rows],
            track_ids=None if self.track_ids is None else self.track_ids[rows],
        )

    def __repr__(self) -> str:
        return f"<Detections in {self.source or 'image'} ({self.size}): {describe(self.counts())}>"

    @property
    def labels(self) -> list[str]:
        """Each box's class name."""
        return [self.names[class_id] for class_id in self.class_ids.tolist()]

    def counts(self) -> Counter[str]:
        """The number of boxes of each class."""
        return Counter(self.labels)

    def to_dict(self) -> dict[str, Any]:
        """The record that `yolokit detect --json` prints."""
        boxes = self.boxes.astype(float).round(2).tolist()
        scores = self.scores.astype(float).round(5).tolist()
        class_ids = self.class_ids.tolist()
        columns = {"box": boxes, "score": scores, "class_id": class_ids, "label": self.labels}
        if self.track_ids is not None:
            columns["track_id"] = self.track_ids.tolist()
        rows = zip(*columns.values(), strict=True)
        return {
            "source": self.source,
            "frame": self.frame,
            "width": self.size.width,
            "height": self.size.height,
            "detections": [dict(zip(columns, row, strict=True)) for row in rows],
        }

    def to_supervision(self) -> "supervision.Detections":
        """The same boxes for the supervision library, which must be installed."""
        import supervision

        return supervision.Detections(
            xyxy=self.boxes.copy(),
            confidence=self.scores.copy(),
            class_id=self.class_ids.copy(),
            tracker_id=None if self.track_ids is None else self.track_ids.copy(),
            data={"class_name": np.array(self.labels, dtype=str)},
        )

    def pixels(self) -> Pixels:
        """The upright RGB image, at full resolution."""
        if self.image is None:
            raise YolokitError("these detections have no image", "Set their `image`")
        return read_image(self.image)

    def draw(self, canvas: Pixels | None = None) -> Pixels:
        """A copy of the image with the boxes on it; or, given a canvas, that, painted in place."""
        canvas = self.pixels().copy() if canvas is None else canvas
        self.paint(canvas)
        return canvas

    def paint(self, canvas: Canvas) -> None:
        """Draw the boxes on RGB pixels or a video frame, with their scores or their tracks."""
        if self.track_ids is None:
            color_ids, tags = self.class_ids, [f"{score:.2f}" for score in self.scores.tolist()]
        else:
            color_ids, tags = self.track_ids, [f"#{number}" for number in self.track_ids.tolist()]
        captions = [f"{label} {tag}" for label, tag in zip(self.labels, tags, strict=True)]
        draw_boxes(canvas, self.boxes, captions, color_ids)

    def crops(self) -> list[Pixels]:
        """A copy of the pixels that each box touches."""
        pixels = self.pixels()
        corners = np.hstack([np.floor(self.boxes[:, :2]), np.ceil(self.boxes[:, 2:])]).astype(int)
        return [pixels[y1:y2, x1:x2].copy() for x1, y1, x2, y2 in corners]

    def save(self, path: str | Path) -> None:
        """Write the drawn image, in the format of the path's suffix."""
        write_atomically(Path(path), encode_image(self.draw(), Path(path).suffix))

    def _repr_jpeg_(self) -> bytes | None:
        return None if self.image is None else encode_image(self.draw())


def describe(counts: Counter[str]) -> str:
    """Counts as text, such as `2 car, 1 dog`."""
    return ", ".join(f"{count} {label}" for label, count in counts.most_common()) or "nothing"

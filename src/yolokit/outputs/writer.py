"""Annotated images and video, label files and crops, made as the results stream past."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolokit.core.files import safe_name
from yolokit.core.parallel import ordered_map
from yolokit.formats.label_rows import label_rows
from yolokit.infer.detections import Detections
from yolokit.infer.settings import Line
from yolokit.media.drawing import Canvas, draw_lines
from yolokit.media.images import encode_image
from yolokit.media.video_writer import VideoWriter
from yolokit.media.yuv import YuvImage
from yolokit.outputs.folder import RUN, OutputFolder
from yolokit.outputs.settings import Outputs

_KEPT_SUFFIXES = (".jpg", ".jpeg", ".png")  # other formats are annotated as JPEG


class ResultWriter:
    """Its methods pass results on once their files are written. Results must own their pixels."""

    def __init__(
        self,
        folder: OutputFolder,
        outputs: Outputs,
        stems: Mapping[str, str],
        workers: int,
        lines: Sequence[Line] = (),
    ) -> None:
        self.folder = folder
        self.outputs = outputs
        self._stems = stems
        self._workers = workers
        self._lines = lines

    def write_names(self, names: Sequence[str]) -> None:
        if self.outputs.labels:
            self.folder.write("labels/classes", ".txt", RUN, "\n".join([*names, ""]).encode())

    def stills(self, results: Iterable[Detections]) -> Iterator[Detections]:
        """Write each result's own files."""
        return ordered_map(self._write_still, results, self._workers)

    def video(
        self, results: Iterable[Detections], source: str, duration: float | None, *, live: bool
    ) -> Iterator[Detections]:
        """Write one video of all the results. There is no file if there is no frame."""
        self.folder.discard(owner_of(source), "crops")
        if live:  # a queue would hold results back
            painted: Iterator[tuple[Detections, YuvImage | None]] = map(self._paint_frame, results)
        else:  # painting is a small part of the work, and each painter holds two frames
            painted = ordered_map(self._paint_frame, results, min(1 + self._workers // 4, 3))
        with ExitStack() as stack:
            video = None
            for found, picture in painted:
                if picture is not None:
                    video = video or self._open_video(stack, source, duration)
                    video.write(picture, found.time or 0)
                yield found

    def _open_video(self, stack: ExitStack, source: str, duration: float | None) -> VideoWriter:
        path = self.folder.creating(self._stems[source], ".mp4", owner_of(source))
        return stack.enter_context(VideoWriter(stack.enter_context(path), duration))

    def _write_still(self, found: Detections) -> Detections:
        source, outputs = str(found.source), self.outputs
        self.folder.discard(owner_of(source), "crops")
        # Decoded once, for the crops and the drawing.
        opened = replace(found, image=found.pixels()) if outputs.crops or outputs.draw else found
        self._write_parts(opened, self._stems[source])
        if outputs.draw:
            canvas, suffix = np.require(opened.pixels(), requirements="W"), Path(source).suffix
            self._paint(found, canvas)
            suffix = suffix if suffix.lower() in _KEPT_SUFFIXES else ".jpg"
            content = encode_image(canvas, suffix)
            self.folder.write(self._stems[source], suffix, owner_of(source), content)
        return found

    def _paint_frame(self, found: Detections) -> tuple[Detections, YuvImage | None]:
        self._write_parts(found, f"{self._stems[str(found.source)]}_{found.frame:06d}")
        if not self.outputs.draw:
            return found, None
        image = found.image
        canvas = image if isinstance(image, YuvImage) else YuvImage.of_rgb(found.pixels())
        self._paint(found, canvas)
        return found, canvas

    def _paint(self, found: Detections, canvas: Canvas) -> None:
        draw_lines(canvas, self._lines)
        found.paint(canvas)

    def _write_parts(self, found: Detections, stem: str) -> None:
        """Write the labels and the crops."""
        owner = owner_of(str(found.source))
        if self.outputs.labels:
            rows = label_rows(found.class_ids.tolist(), found.boxes, found.size)
            self.folder.write(f"labels/{stem}", ".txt", owner, rows.encode())
        if self.outputs.crops and len(found):
            for number, (label, crop) in enumerate(
                zip(found.labels, found.crops(), strict=True), 1
            ):
                name = f"crops/{safe_name(label)}/{stem}_{number}"
                self.folder.write(name, ".jpg", owner, encode_image(crop))


def owner_of(source: str) -> str:
    """One spelling for an input, from whichever folder it was named."""
    return os.path.abspath(source)  # noqa: PTH100 - resolve() would touch the disk

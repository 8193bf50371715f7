"""A dataset in memory. Labels are held in columns, so a million boxes are a few arrays."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from yolokit.core.arrays import Floats, Integers, expand_ranges
from yolokit.core.boxes import Size, area
from yolokit.core.errors import YolokitError
from yolokit.data.findings import Finding, summarise
from yolokit.data.options import Format

log = logging.getLogger(__name__)

Flags: TypeAlias = NDArray[np.bool_]
Details: TypeAlias = dict[str, Any]
"""What a format says beyond boxes and classes, such as polygons. Only conversion reads it."""


@dataclass(frozen=True, eq=False)
class Objects:
    """The labelled objects of many images, a row each."""

    image_index: Integers
    boxes: Floats
    """[n, 4] float64 corners, in pixels of the upright image."""
    class_ids: Integers
    crowd: Flags
    difficult: Flags
    stated_areas: Floats
    """COCO's `area`, which is that of the outline; NaN where the label gives none."""
    lines: Integers
    """The line of the label file; 0 where there is none to give."""
    ids: NDArray[np.object_]
    details: NDArray[np.object_]

    @classmethod
    def of(cls, image_index: Any, boxes: Any, class_ids: Any, **columns: Any) -> Self:
        """Build from sequences. The columns that are not given get neutral values."""
        count = len(image_index)

        def column(name: str, neutral: Any, dtype: type) -> Any:
            values: NDArray[Any] = np.full(count, neutral, dtype)
            values[:] = columns.get(name, neutral)
            return values

        return cls(
            np.asarray(image_index, np.intp),
            np.asarray(boxes, np.float64).reshape(count, 4),
            np.asarray(class_ids, np.intp),
            column("crowd", False, bool),
            column("difficult", False, bool),
            column("stated_areas", np.nan, float),
            column("lines", 0, int),
            column("ids", None, object),
            column("details", None, object),
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """The rows of all parts, in order."""
        parts = parts or [cls.of([], [], [])]
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    @property
    def areas(self) -> Floats:
        """[n] areas by which COCO calls an object small, medium or large."""
        return np.where(np.isnan(self.stated_areas), area(self.boxes), self.stated_areas)

    def __len__(self) -> int:
        return len(self.image_index)

    def __getitem__(self, rows: Integers | Flags | slice) -> Self:
        return type(self)(*(getattr(self, f.name)[rows] for f in fields(self)))


@dataclass(slots=True)
class ImageRecord:
    """What is known of one image, apart from its objects."""

    path: str
    label_file: str | None = None
    size: Size = Size(0, 0)  # noqa: RUF009 (a tuple)
    id: int | str | None = None
    """The id that COCO files know the image by."""
    split: str | None = None
    found: bool = True
    details: Details | None = None


@dataclass(frozen=True, eq=False)
class Sample:
    """One image and its objects."""

    image: Path
    size: Size
    boxes: Floats
    """[n, 4] float32 corners, in pixels of the upright image."""
    class_ids: Integers
    crowd: Flags
    difficult: Flags


@dataclass(frozen=True, eq=False, repr=False)
class Samples(Sequence[Sample]):
    """A sequence of samples, such as a split. `objects` is ordered by image."""

    records: Sequence[ImageRecord]
    objects: Objects
    names: tuple[str, ...]
    category_ids: tuple[int | str, ...]
    """The id that COCO files know each class by."""

    @cached_property
    def starts(self) -> Integers:
        """[images + 1] the row of `objects` at which each image begins."""
        return self.objects.image_index.searchsorted(np.arange(len(self) + 1))

    @cached_property
    def sizes(self) -> Integers:
        """[images, 2] upright widths and heights."""
        return np.array([record.size for record in self.records], np.intp).reshape(-1, 2)

    @property
    def class_counts(self) -> Integers:
        """[classes] the number of objects."""
        return np.bincount(self.objects.class_ids, minlength=len(self.names))

    def rows_of(self, index: int) -> slice:
        """The rows of `objects` that belong to an image."""
        return slice(self.starts[index], self.starts[index + 1])

    def select(self, indices: Sequence[int] | Integers) -> Self:
        """The samples at `indices`, in that order."""
        chosen = np.arange(len(self))[np.asarray(indices, np.intp)]
        owners, rows = expand_ranges(self.starts[chosen], self.starts[chosen + 1])
        objects = replace(self.objects[rows], image_index=owners)
        return replace(self, records=[self.records[i] for i in chosen.tolist()], objects=objects)

    def __len__(self) -> int:
        return len(self.records)

    def __iter__(self) -> Iterator[Sample]:
        return (self[index] for index in range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Sample | Self:
        if isinstance(index, slice):
            return self.select(range(len(self))[index])
        record, objects = self.records[index], self.objects
        rows = self.rows_of(index % len(self))
        boxes = objects.boxes[rows].astype(np.float32)
        flags = objects.crowd[rows].copy(), objects.difficult[rows].copy()
        return Sample(Path(record.path), record.size, boxes, objects.class_ids[rows].copy(), *flags)

    def __repr__(self) -> str:
        return f"<{len(self)} images, {len(self.objects)} boxes>"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Labelled images in splits, with what was found wrong while reading them."""

    path: Path
    format: Format
    names: tuple[str, ...]
    splits: Mapping[str, Samples]
    """Some of `train`, `val`, `test` and `unlisted`; or `all` alone. None is empty."""
    findings: Sequence[Finding] = field(repr=False)
    details: Details = field(default_factory=dict, repr=False)

    def require_usable(self) -> None:
        """Raise on the first blocking finding; otherwise mention the harmless ones."""
        if blocking := [finding for finding in self.findings if finding.blocking]:
            first = blocking[0]
            remedy = f"`yolokit check` lists all {len(blocking):,} such problems"
            raise YolokitError(
                first.message, remedy if blocking[1:] else None, file=first.file, line=first.line
            )
        if self.findings:
            log.info("In the dataset: %s. `yolokit check` says where.", summarise(self.findings))

"""The totals of a `detect` run."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from yolokit.core.errors import YolokitError
from yolokit.infer.counting import TrackCounts
from yolokit.infer.detections import Detections
from yolokit.infer.settings import Line

log = logging.getLogger(__name__)

Record: TypeAlias = dict[str, Any]
"""An image's `Detections.to_dict()`."""


@dataclass
class Summary:
    """What a run found, and what it could not read."""

    images: int = 0  # video frames included
    counts: Counter[str] = field(default_factory=Counter)
    failures: list[YolokitError] = field(default_factory=list)
    tracks: list[tuple[str, TrackCounts]] = field(default_factory=list)  # by sequence's source

    def count(self, record: Record) -> None:
        self.images += 1
        self.counts.update(found["label"] for found in record["detections"])

    def count_tracks(
        self, results: Iterator[Detections], lines: list[Line]
    ) -> Iterator[Detections]:
        """Pass one sequence's results on. A run of images goes by the name of its first."""
        counts = TrackCounts(lines)
        for number, found in enumerate(results):
            if number == 0:
                self.tracks.append((str(found.source), counts))
                _warn_of_useless(lines, found)
            counts.add(found)
            yield found

    def fail(self, error: YolokitError) -> None:
        log.error("%s", error)
        self.failures.append(error.with_traceback(None))


def _warn_of_useless(lines: list[Line], found: Detections) -> None:
    width, height = found.size
    for line in lines:
        xs, ys = line[0::2], line[1::2]
        if min(xs) >= width or min(ys) >= height or max(xs) <= 1 or max(ys) <= 1:
            message = "No box can cross the line %s in %s. Give pixels within its %s."
            log.warning(message, line, found.source, found.size)

"""Why each labelled object was missed, and which setting finds it. Every remedy has been run."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeAlias

import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.boxes import area, iou, sides
from yolokit.explanation.funnel import PAST_LIMIT, Funnel
from yolokit.explanation.labels import MATCH_IOU, Labels
from yolokit.infer.settings import MIN_TILE

Cause: TypeAlias = Literal[
    "found",
    "unknown class",
    "filtered out",
    "suppressed",
    "wrong class",
    "poor box",
    "too small",
    "score too low",
]
Settings: TypeAlias = dict[str, Any]

_NEAR_IOU = 0.1
_USEFUL_SCORE = 0.01  # a lower threshold would bury the object in false boxes
_FAINT_SCORE = 0.05


@dataclass(frozen=True)
class Verdict:
    """What became of one labelled object."""

    label: str
    box: list[float]
    cause: Cause
    sentence: str
    remedy: Settings | None = None  # keywords with which the detector finds it

    @property
    def flags(self) -> str:
        """The remedy as it is typed on a command line."""
        flags = ((f"--{name.replace('_', '-')}", v) for name, v in (self.remedy or {}).items())
        return " ".join(flag if value is True else f"{flag} {value}" for flag, value in flags)


class Examiner:
    """Holds a trace against an image's labels."""

    def __init__(self, funnel: Funnel, labels: Labels) -> None:
        self._funnel, self._trace, self._labels = funnel, funnel.trace, labels
        self._settings, self._names = self._trace.detector.settings, self._trace.detector.names
        self._found = self._trace.detect()
        self._matches = labels.match(self._found)
        self._fates, self._overlaps = funnel.fates(self._settings.iou)
        self._matches_with = cache(lambda **changes: labels.match(self._trace.detect(**changes)))

    def verdict(self, index: int) -> Verdict:
        label, box = self._labels.names[index], self._labels.boxes[index]
        if settled := self._without_need_of_trials(index):
            return Verdict(label, box.tolist(), *settled)
        fits = self._fitting(index)
        cause, sentence = (
            self._suppression(index) or self._near_miss(index, fits) or self._faintness(index, fits)
        )
        trials = self._trials(index, fits)
        remedy = next((trial for trial in trials if self._matches_with(**trial)[index] >= 0), None)
        return Verdict(label, box.tolist(), cause, sentence, remedy)

    def _without_need_of_trials(self, index: int) -> tuple[Cause, str] | None:
        class_id, row = self._labels.class_ids[index], self._matches[index]
        if row >= 0:
            fit = iou(self._found.boxes[row], self._labels.boxes[index])
            return "found", f"Found with score {self._found.scores[row]:.2f} and IoU {fit:.2f}."
        if class_id < 0:
            return "unknown class", "The model has no such class: it has to be trained on it."
        wanted = self._settings.class_ids(self._names)
        if wanted is not None and class_id not in wanted:
            return "filtered out", "--classes leaves this class out."
        return None

    def _fitting(self, index: int) -> list[tuple[float, int]]:
        """The candidates that fit an object, with their scores for its class, best first."""
        trace, class_id = self._trace, self._labels.class_ids[index]
        (fits,) = (iou(trace.boxes, self._labels.boxes[index]) >= MATCH_IOU).nonzero()
        scores = trace.objectness[fits] * trace.class_probabilities[fits, class_id]
        return sorted(zip(scores.tolist(), fits.tolist(), strict=True), reverse=True)

    def _suppression(self, index: int) -> tuple[Cause, str] | None:
        _, scores, class_ids, candidates = self._funnel.proposals
        boxes = self._trace.boxes[candidates]
        good = (class_ids == self._labels.class_ids[index]) & (scores > self._settings.conf)
        good &= iou(boxes, self._labels.boxes[index]) >= MATCH_IOU
        for row in np.flatnonzero(good & ((self._fates >= 0) | (self._fates == PAST_LIMIT))):
            start, rival = f"A box with score {scores[row]:.2f} fits it, but", self._fates[row]
            if rival == PAST_LIMIT:
                return "filtered out", f"{start} comes after the limit of --max-detections."
            name = f"{self._names[class_ids[rival]]} {scores[rival]:.2f} at {_text(boxes[rival])}"
            overlap = f"{self._overlaps[row]:.2f}, above {self._settings.iou:g}"
            return "suppressed", f"{start} was suppressed by {name}: their overlap is {overlap}."
        if good.any():
            return "poor box", "One box covers both it and a neighbour, and counts for that one."
        return None

    def _near_miss(self, index: int, fits: list[tuple[float, int]]) -> tuple[Cause, str] | None:
        """Blame a detection on the object, unless it has found another."""
        found = self._found
        ious = iou(found.boxes, self._labels.boxes[index])
        ious[self._matches[self._matches >= 0]] = 0
        is_own = found.class_ids == self._labels.class_ids[index]
        if (ious * ~is_own).max(initial=0) >= MATCH_IOU:
            row = (ious * ~is_own).argmax()
            taken = f"It was taken for {found.labels[row]} with score {found.scores[row]:.2f}"
            return "wrong class", f"{taken}; its own class scored {fits[0][0]:.2g}."
        if (fit := (ious * is_own).max(initial=0)) >= _NEAR_IOU:
            box = _text(found.boxes[(ious * is_own).argmax()])
            return (
                "poor box",
                f"The box at {box} has the right class, but IoU {fit:.2f}, under 0.5.",
            )
        return None

    def _faintness(self, index: int, fits: list[tuple[float, int]]) -> tuple[Cause, str]:
        trace, conf = self._trace, self._settings.conf
        input_xyxy = trace.to_input(self._labels.boxes[index])
        cell = trace.detector.priors.stride_xy.min()
        score, candidate = fits[0] if fits else (0.0, -1)
        if score <= min(conf, _FAINT_SCORE) and area(input_xyxy) < (2 * cell) ** 2:
            size = "At this input size it is {:.0f}×{:.0f} pixels".format(*sides(input_xyxy))
            return "too small", f"{size}, and the finest grid's cells are {cell:g} wide."
        if not fits:
            best = iou(trace.boxes, self._labels.boxes[index]).max()
            return "poor box", f"No candidate fits it: the best has IoU {best:.2f}, under 0.5."
        probabilities = trace.class_probabilities[candidate]
        if score > conf:
            rival = self._names[probabilities.argmax()]
            return "wrong class", f"Its class scored {score:.2f}, but {rival} scored higher."
        own = probabilities[self._labels.class_ids[index]]
        product = f"objectness {trace.objectness[candidate]:.2g} × class {own:.2g} = {score:.2g}"
        return "score too low", f"The best box that fits it has {product}, not above {conf:g}."

    def _trials(self, index: int, fits: list[tuple[float, int]]) -> Iterator[Settings]:
        """Changes that might find an object, the least drastic first."""
        score, candidate = fits[0] if fits else (0.0, -1)
        if score >= min(_FAINT_SCORE, self._settings.conf) and fits:
            yield from self._threshold_trials(index, score, candidate)
        longer_side = max(self._trace.picture.size)
        tiles = [side // MIN_TILE * MIN_TILE for side in (longer_side // 2, longer_side // 4)]
        lower = [{"conf": _FAINT_SCORE}] if self._settings.conf > _FAINT_SCORE else []
        for change in [{}, *lower]:
            yield from ({"tile": tile, **change} for tile in tiles if tile)
        if _USEFUL_SCORE < score < _FAINT_SCORE:
            yield from self._threshold_trials(index, score, candidate)

    def _threshold_trials(self, index: int, score: float, candidate: int) -> Iterator[Settings]:
        settings = self._settings
        change: Settings = {}
        if score <= settings.conf:
            change["conf"] = (math.ceil(score * 100) - 1) / 100
        best_class = self._trace.class_probabilities[candidate].argmax()
        if best_class != self._labels.class_ids[index] and not settings.multi_label:
            change["multi_label"] = True
        yield change
        looser = [tenths / 10 for tenths in range(1, 11) if tenths / 10 > settings.iou]
        yield from ({**change, "iou": value} for value in looser)
        if settings.max_detections:
            unlimited = self._trace.detect(**change, max_detections=None)
            yield {**change, "max_detections": max(1, len(unlimited))}


def _text(xyxy: Floats) -> str:
    return "({:.0f}, {:.0f})–({:.0f}, {:.0f})".format(*xyxy)

"""How many distinct objects a sequence showed, and how many crossed each line."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from yolokit.core.errors import require
from yolokit.infer.detections import Detections
from yolokit.infer.settings import Line, LineLike

Point: TypeAlias = tuple[float, float]

MIN_FRAMES = 3  # a track seen less often is a flicker, not an object
_CLEARANCE = 0.1  # of a box's extent; a centre that trembles on a line crosses nothing


@dataclass(slots=True)
class _Track:
    votes: Counter[str] = field(default_factory=Counter)  # frames, by label
    last_clear: dict[Line, Point] = field(default_factory=dict)  # its centre, when clear of a line
    crossings: list[tuple[Line, str]] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.votes.most_common(1)[0][0]


class TrackCounts:
    """Counts over one tracked sequence. An object's class is the one it had most often."""

    def __init__(self, lines: Iterable[LineLike] = ()) -> None:
        self.lines = list(dict.fromkeys(map(Line.parse, lines)))
        self._tracks: defaultdict[int, _Track] = defaultdict(_Track)

    def add(self, found: Detections) -> None:
        """Count the next frame."""
        require(found.track_ids is not None, "these boxes have no ids", "Stream with track=True")
        track_ids = [] if found.track_ids is None else found.track_ids.tolist()
        for track_id, label, box in zip(track_ids, found.labels, found.boxes.tolist(), strict=True):
            track = self._tracks[track_id]
            track.votes[label] += 1
            for line in self.lines:
                _follow(track, line, box)

    @property
    def objects(self) -> Counter[str]:
        """The distinct objects of each class."""
        return Counter(track.label for track in self._real_tracks())

    @property
    def crossings(self) -> dict[Line, dict[str, Counter[str]]]:
        """For each line and each of its two directions, the crossings by class."""
        counts: dict[Line, dict[str, Counter[str]]] = {
            line: {direction: Counter() for direction in _directions(line)} for line in self.lines
        }
        for track in self._real_tracks():
            for line, direction in track.crossings:
                counts[line][direction][track.label] += 1
        return counts

    def to_dict(self) -> dict[str, Any]:
        """The counts as `tracks.json` holds them."""
        lines = [{"line": list(line), **counts} for line, counts in self.crossings.items()]
        return {"objects": self.objects, "lines": lines}

    def _real_tracks(self) -> list[_Track]:
        return [track for track in self._tracks.values() if track.votes.total() >= MIN_FRAMES]


def _follow(track: _Track, line: Line, xyxy: Sequence[float]) -> None:
    """Record a crossing if the box is now clear of the line, on the other side from before."""
    x1, y1, x2, y2 = xyxy
    centre, start, end = ((x1 + x2) / 2, (y1 + y2) / 2), line[:2], line[2:]
    extent = (x2 - x1) * abs(line.y2 - line.y1) + (y2 - y1) * abs(line.x2 - line.x1)
    side = _side(start, end, centre)  # like `extent`, in pixels times the line's length
    if abs(side) < _CLEARANCE * extent:
        return
    before = track.last_clear.get(line, centre)
    track.last_clear[line] = centre
    between_ends = _side(before, centre, start) * _side(before, centre, end) <= 0
    if side * _side(start, end, before) < 0 and between_ends:
        track.crossings.append((line, _directions(line)[side < 0]))


def _side(start: Sequence[float], end: Sequence[float], point: Sequence[float]) -> float:
    """Positive on the right hand of someone who walks over the image from `start` to `end`."""
    along_x, along_y = end[0] - start[0], end[1] - start[1]
    return along_x * (point[1] - start[1]) - along_y * (point[0] - start[0])


def _directions(line: Line) -> tuple[str, str]:
    """What to call a move to the line's positive side, and one to its negative side."""
    along_x, along_y = line.x2 - line.x1, line.y2 - line.y1
    if abs(along_x) >= abs(along_y):
        return ("down", "up") if along_x > 0 else ("up", "down")
    return ("left", "right") if along_y > 0 else ("right", "left")

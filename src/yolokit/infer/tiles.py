"""Small objects in a large image: the network looks at overlapping tiles, and at the whole."""

import math
from typing import TYPE_CHECKING

import numpy as np

from yolokit.core.arrays import Integers, Pixels
from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError
from yolokit.core.letterbox import size_of
from yolokit.core.parallel import ordered_map
from yolokit.infer.preparation import open_picture
from yolokit.infer.seams import Boxes, join_views

if TYPE_CHECKING:
    from yolokit.infer.detector import Detector

OVERLAP = 0.1  # the least share of a tile that its neighbour sees too: enough to stitch by
MAX_TILES = 20_000


def plan_views(size: Size, tile: int) -> Integers:
    """[views, 4] corners: the whole image, and then its tiles by rows, if it takes several."""
    columns, rows = (_spans(length, tile) for length in size)
    if len(columns) * len(rows) > MAX_TILES:
        cause = f"a {size} image has over {MAX_TILES:,} tiles of {tile} pixels"
        raise YolokitError(cause, "Use larger tiles")
    tiles = [(x1, y1, x2, y2) for y1, y2 in rows for x1, x2 in columns]
    return np.array([(0, 0, *size), *tiles] if len(tiles) > 1 else tiles)


def _spans(length: int, tile: int) -> list[tuple[int, int]]:
    """The fewest tiles that cover a side, evenly spread."""
    if length <= tile:
        return [(0, length)]
    steps = math.ceil((length - tile) / (tile * (1 - OVERLAP)))
    starts = ((length - tile) * step // steps for step in range(steps + 1))
    return [(start, start + tile) for start in starts]


def find_in_tiles(detector: "Detector", pixels: Pixels, tile: int) -> Boxes:
    """The boxes in a full-resolution RGB image. Only a few tiles are in memory at a time."""
    views = plan_views(size_of(pixels), tile)
    if len(views) == 1:
        return Boxes(*detector.find(open_picture(pixels, detector.model.preprocessing)))
    detector = detector.for_throughput()

    def find(view: list[int]) -> Boxes:
        x1, y1, x2, y2 = view
        picture = open_picture(pixels[y1:y2, x1:x2], detector.model.preprocessing)
        return Boxes(*detector.find(picture))

    found = list(ordered_map(find, views.tolist(), detector.engine.threads))
    joined = join_views(views.astype(np.float32), found)
    passing = joined.rows(joined.scores > detector.settings.conf)
    return passing.rows(detector.suppress(*passing, size_of(pixels)))

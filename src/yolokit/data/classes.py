"""Matching two lists of classes, such as a model's and a dataset's, by name."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from yolokit.core.arrays import Integers

# Darknet's coco.names keeps Pascal VOC's words for the classes that the two share.
_SYNONYMS = {
    "aeroplane": "airplane",
    "motorbike": "motorcycle",
    "sofa": "couch",
    "tvmonitor": "tv",
    "hairdrier": "hairdryer",
    "doughnut": "donut",
}


def plain_spelling(name: str) -> str:
    """A name without case or separators: `Potted plant` is `pottedplant`."""
    return re.sub(r"(?<=\w)[\s_/-]+(?=[^\W\d])", "", name.strip().casefold())


def _meaning(name: str) -> str:
    plain = plain_spelling(name)
    return _SYNONYMS.get(plain, plain)


def numbered_names(count: int) -> list[str]:
    """The names of classes that have none."""
    return [str(class_id) for class_id in range(count)]


def is_unnamed(names: Sequence[str]) -> bool:
    """Whether classes are known by their numbers only."""
    return list(names) == numbered_names(len(names))


def match_names(names: Sequence[str], targets: Sequence[str]) -> Integers:
    """[len(names)] the position of each name among `targets`, or -1.

    The same spelling wins over another case or separator, and that over a known synonym.
    No target is matched twice.
    """
    matches = np.full(len(names), -1, np.intp)
    spellings: tuple[Callable[[str], str], ...] = (str, plain_spelling, _meaning)
    for spell in spellings:
        free: dict[str, list[int]] = {}
        for position in sorted(set(range(len(targets))) - set(matches.tolist())):
            free.setdefault(spell(targets[position]), []).append(position)
        for index in np.flatnonzero(matches < 0).tolist():
            if positions := free.get(spell(names[index])):
                matches[index] = positions.pop(0)
    return matches

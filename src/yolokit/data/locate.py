"""Finding the image that a label means, when its path was written on another computer."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import takewhile

from yolokit.data.splits import split_in
from yolokit.data.tree import folder_of, kind_of, name_of, stem_of

IMAGE_FOLDER = re.compile(r"image|img|jpe?g|photo|pic|frame", re.IGNORECASE)
_TWINS = dict.fromkeys(("labels", "Annotations", "annotations"), ("images", "JPEGImages"))
_FEW = 4

Rank = tuple[int, ...]


def parts_of(reference: str) -> list[str]:
    """The names in a path from any system, without `.` and `..`."""
    parts = reference.replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")]


def key_of(path: str) -> str:
    """A stem as Windows and macOS compare it: without case, and with accents composed."""
    return unicodedata.normalize("NFC", stem_of(path)).casefold()


def _swap_last(folder: str, old: str, new: str) -> str | None:
    """`folder` with its last part called `old` renamed, if it has one."""
    before, found, after = (folder + os.sep).rpartition(os.sep + old + os.sep)
    return f"{before}{os.sep}{new}{os.sep}{after}"[:-1] if found else None


def label_twins(image_folder: str) -> list[str]:
    """Where convention puts the labels of a folder of images."""
    twins = (_swap_last(image_folder, old, new) for new, olds in _TWINS.items() for old in olds)
    return [twin for twin in twins if twin]


@lru_cache(maxsize=4096)
def image_twins(label_folder: str) -> list[str]:
    """Where convention puts the images of a folder of labels, itself included."""
    twins = (_swap_last(label_folder, old, new) for old, news in _TWINS.items() for new in news)
    return [label_folder, *filter(None, twins)]


def _shared_length(a: Iterable[str], b: Iterable[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(a, b, strict=False)))


@lru_cache(maxsize=2**16)
def _rank(folder: str, near: str, written: tuple[str, ...], split: str | None) -> Rank | None:
    """How well `folder` suits a path with the folders `written`, in a file in the folder `near`.

    None if they belong to different splits, whose files often have the same names.
    """
    parts, near_parts = parts_of(folder.casefold()), parts_of(near.casefold())
    common = _shared_length(parts, near_parts)
    own, near_own = parts[common:], near_parts[common:]
    wanted, actual = split_in(written[-2:]) or split or split_in(near_own), split_in(own)
    if wanted and actual and wanted != actual:
        return None
    return (
        _shared_length(reversed(parts), (part.casefold() for part in reversed(written))),
        folder in image_twins(near),
        common,
        bool(wanted and actual),
        len(set(own) & set(near_own)),
        any(IMAGE_FOLDER.search(part) for part in own),
        -len(own),
    )


class ImageFinder:
    """Looks images up by the tail of their path."""

    def __init__(self, images: Sequence[str]) -> None:
        self.images = images
        self._by_key: dict[str, list[str]] = defaultdict(list)
        for path in images:
            self._by_key[key_of(path)].append(path)

    def knows(self, reference: str) -> bool:
        """Whether any image has the stem that `reference` ends in."""
        return key_of(reference.replace("\\", "/").rpartition("/")[2]) in self._by_key

    def find(self, reference: str, near: str, split: str | None = None) -> str | None:
        """The image that a file in the folder `near` means; None if none or several fit."""
        match = self._best(reference, near, split)
        return match[1] if match else None

    def find_all(self, references: Sequence[str], index: str) -> list[str | None]:
        """The images that the file `index` lists. Its name tells which split's folder to prefer."""
        near, split = folder_of(index), split_in([stem_of(index)])
        found = [self._listed(reference, near, split) for reference in references]
        if split and not any(found):  # a validation list cut from the folder `train`
            return [self._listed(reference, near, None) for reference in references]
        return found

    def pair(self, label_files: Iterable[str]) -> dict[str, str]:
        """Image to label file, for files named after their image. The nearest claim wins."""
        claims: dict[str, tuple[Rank, str]] = {}
        for label in label_files:
            if match := self._best(name_of(label), folder_of(label), None):
                rank, image = match
                if image not in claims or rank > claims[image][0]:
                    claims[image] = rank, label
        return {image: label for image, (_, label) in claims.items()}

    def _listed(self, reference: str, near: str, split: str | None) -> str | None:
        """A path that exists as written wins, unless the dataset holds its folder and name too."""
        match = self._best(reference, near, split)
        if match and (match[0][0] or not ("/" in reference or "\\" in reference)):
            return match[1]
        written = os.path.normpath(os.path.join(near, reference.replace("\\", "/")))
        if kind_of(written) == "image" and os.path.isfile(written):
            return written
        return match[1] if match else None

    def _best(self, reference: str, near: str, split: str | None) -> tuple[Rank, str] | None:
        *folders, name = parts_of(reference) or [""]
        written = tuple(folders)
        ranked = [
            ((*rank, name_of(path) == name, stem_of(path) == stem_of(name)), path)
            for path in self._candidates(key_of(name), written, near)
            if (rank := _rank(folder_of(path), near, written, split))
        ]
        if len(ranked) < 2:
            return ranked[0] if ranked else None
        best = max(ranked, key=lambda match: match[0])
        rivals = {folder_of(path) for rank, path in ranked if rank == best[0]}
        return best if len(rivals) == 1 else None

    def _candidates(self, key: str, written: tuple[str, ...], near: str) -> Sequence[str]:
        """Every clip of a video dataset has a `0001.jpg`: those are narrowed by folder first."""
        candidates = self._by_key.get(key, ())
        if len(candidates) <= _FEW:
            return candidates
        folders = ["/".join(written)] if written else image_twins(near)
        for tail in (tuple(parts_of(folder)[-depth:]) for depth in (2, 1) for folder in folders):
            if narrowed := self._by_tail.get((*tail, key)):
                return narrowed
        return candidates

    @cached_property
    def _by_tail(self) -> dict[tuple[str, ...], list[str]]:
        index = defaultdict(list)
        for path in self.images:
            parts, key = parts_of(folder_of(path)), key_of(path)
            for depth in (1, 2):
                index[(*parts[-depth:], key)].append(path)
        return index

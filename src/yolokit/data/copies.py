"""Decoding every image of a dataset, to find those that are damaged and those that recur."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import xxhash

from yolokit.core.arrays import Pixels
from yolokit.core.errors import YolokitError
from yolokit.core.files import read_bytes
from yolokit.core.parallel import available_cores, ordered_map
from yolokit.core.progress import progress_bar
from yolokit.data.dataset import Dataset
from yolokit.data.findings import Finding
from yolokit.media.images import MAX_IMAGE_BYTES, EncodedImage, reduction_within

_SIDE = 16
_LIKENESS = 6  # grey levels by which no cell of two thumbnails of one picture differs
_MIN_CONTRAST = 10  # thumbnails flatter than this look alike whatever they show
_MAX_RIVALS = 16  # comparisons a key, so that a fixed camera's frames cost linear time


class _Fingerprint(NamedTuple):
    digest: bytes
    thumbnail: Pixels


class _Seen(NamedTuple):
    split: str
    path: str
    thumbnail: Pixels


def inspect_images(dataset: Dataset) -> list[Finding]:
    """Unreadable images, copies within a split, and pictures that two splits share."""
    members = [(split, r.path) for split, s in dataset.splits.items() for r in s.records if r.found]
    findings, earlier = [], _EarlierImages()
    prints = ordered_map(_fingerprint, (path for _, path in members), available_cores())
    with progress_bar("Decoding images", len(members)) as advance:
        for (split, path), result in zip(members, prints, strict=True):
            if isinstance(result, YolokitError):
                findings.append(Finding.from_error("unreadable_image", result, path))
            else:
                findings += earlier.add(_Seen(split, path, result.thumbnail), result.digest)
            advance(1)
    return findings


def _fingerprint(path: str) -> _Fingerprint | YolokitError:
    try:
        data = read_bytes(Path(path), MAX_IMAGE_BYTES)
        image = EncodedImage(data)
        reduction = reduction_within(min(image.size) / (4 * _SIDE))
        grey = cv2.cvtColor(image.decode(reduction), cv2.COLOR_RGB2GRAY)
    except YolokitError as error:
        return error
    thumbnail = cv2.resize(grey, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    return _Fingerprint(xxhash.xxh3_128_digest(data), np.asarray(thumbnail))


class _EarlierImages:
    """The images so far, indexed by their bytes and by their looks."""

    def __init__(self) -> None:
        self._by_digest: dict[bytes, dict[str, str]] = {}
        self._by_looks: dict[tuple[int, bytes], list[_Seen]] = {}

    def add(self, image: _Seen, digest: bytes) -> Iterator[Finding]:
        """Note an image, and yield what is wrong with its being there."""
        copies = self._by_digest.setdefault(digest, {})
        if image.split in copies:
            yield Finding("duplicate_image", f"is a copy of {copies[image.split]}", image.path)
        elif copies:
            yield _leak(image, "is the same image as", *next(iter(copies.items())))
        elif twin := self._lookalike(image):
            yield _leak(image, "looks the same as", twin.split, twin.path)
        copies.setdefault(image.split, image.path)

    def _lookalike(self, image: _Seen) -> _Seen | None:
        """Resizing or saving again may flip a few bits, but seldom some in every quarter."""
        if image.thumbnail.std() < _MIN_CONTRAST:
            return None
        bright = image.thumbnail > np.median(image.thumbnail)
        twin = None
        for quarter in range(4):
            key = quarter, np.packbits(bright[quarter::4]).tobytes()
            rivals = self._by_looks.setdefault(key, [])
            twin = twin or next((rival for rival in rivals if _is_leaked(image, rival)), None)
            if len(rivals) < _MAX_RIVALS:
                rivals.append(image)
        return twin


def _is_leaked(a: _Seen, b: _Seen) -> bool:
    return a.split != b.split and cv2.absdiff(a.thumbnail, b.thumbnail).max() <= _LIKENESS


def _leak(image: _Seen, relation: str, other_split: str, other: str) -> Finding:
    message = (
        f"in {image.split} {relation} {other} in {other_split}, which flatters the scores. "
        "Keep it in one split"
    )
    return Finding("leak", message, image.path)

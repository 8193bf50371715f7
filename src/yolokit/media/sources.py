"""What a user names as a source, resolved into runs of frames."""

import glob
import os
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from yolokit.core.errors import YolokitError
from yolokit.core.text import read_text
from yolokit.media.frames import Frame
from yolokit.media.images import IMAGE_SUFFIXES, ImageLike
from yolokit.media.live import LiveSource
from yolokit.media.video import VIDEO_SUFFIXES, VideoFile

Source: TypeAlias = ImageLike | int | Iterable[Any]
Input: TypeAlias = Frame | VideoFile | LiveSource

_LIST_SUFFIXES = (".txt", ".list", ".lst")
_MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES


def resolve_sources(source: Source) -> Iterator[Iterable[Frame]]:
    """The frames of a source, as `group_runs` groups them."""
    return group_runs(list_inputs(source))


def group_runs(inputs: Iterable[Input]) -> Iterator[Iterable[Frame]]:
    """Each video, each live source, and each unbroken run of still images."""
    for are_stills, run in groupby(inputs, key=lambda item: isinstance(item, Frame)):
        members: Any = run
        yield from [members] if are_stills else members


def list_inputs(source: Source) -> Iterator[Input]:
    """Every still image, video and live source in `source`. None of them is opened."""
    if isinstance(source, int):
        yield LiveSource(source)
    elif isinstance(source, str | os.PathLike):
        yield from _named_inputs(os.fspath(source))
    elif isinstance(source, Iterable) and not isinstance(source, bytes | np.ndarray):
        for item in source:
            yield from list_inputs(item)
    else:
        yield Frame(source)


def names_in(source: Source) -> set[str]:
    """The paths that a source spells out, as against those that a folder or a pattern gives."""
    items = source if isinstance(source, list | tuple) else [source]
    return {os.fspath(item) for item in items if isinstance(item, str | os.PathLike)}


def _named_inputs(name: str) -> Iterable[Input]:
    if "://" in name:
        return [LiveSource(name)]
    if os.path.isdir(name):  # noqa: PTH112 - unlike Path's, it takes an empty or overlong name
        return _some(_media_under(name), name, "holds no images or videos")
    if os.path.lexists(name):
        is_list = name.lower().endswith(_LIST_SUFFIXES)
        return _some(_listed(Path(name)), name, "lists nothing") if is_list else [_file(name)]
    if name.isdecimal():
        return [LiveSource(int(name))]
    if any(wildcard in name for wildcard in "*?["):
        matches = glob.glob(os.path.expanduser(name), recursive=True)  # noqa: PTH111, PTH207
        return _some(sorted(filter(_is_media, matches)), name, "matches no images or videos")
    return [_file(name)]  # it fails when read, in its turn, like any other unreadable file


def _some(paths: list[str], name: str, complaint: str) -> Iterable[Input]:
    if not paths:
        remedy = f"These are read: {' '.join(sorted(_MEDIA_SUFFIXES))}"
        raise YolokitError(complaint, remedy, file=name)
    return map(_file, paths)


def _file(path: str) -> Input:
    is_video = path[path.rfind(".") :].lower() in VIDEO_SUFFIXES
    return VideoFile(path) if is_video else Frame.still(path)


def _is_media(path: str) -> bool:
    return path[path.rfind(".") :].lower() in _MEDIA_SUFFIXES


def _media_under(folder: str) -> list[str]:
    """In name order, subfolders too. Hidden files, such as macOS's `._x.jpg`, are no media."""
    paths: list[str] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        shown = (name for name in sorted(files) if not name.startswith(".") and _is_media(name))
        paths += (os.path.join(parent, name) for name in shown)  # noqa: PTH118
    return paths


def _listed(list_file: Path) -> list[str]:
    """A path a line, relative to the list's folder or else, as in Darknet, the working one."""
    paths = []
    for line in read_text(list_file).splitlines():
        entry = line.strip().strip('"')
        if entry and not entry.startswith("#"):
            slashed = entry.replace("\\", "/")
            places = [str(list_file.parent / slashed), slashed, entry]
            paths.append(next(filter(os.path.exists, places), places[0]))
    return paths

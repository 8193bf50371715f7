"""What the writers share: the files they ask for, and names that neither clash nor escape."""

import os
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from yolokit.core.files import safe_name
from yolokit.data.dataset import ImageRecord
from yolokit.data.locate import key_of
from yolokit.data.tree import kind_of, name_of


class Output(NamedTuple):
    """A file to create, relative to the new dataset: its content, or the image to copy."""

    path: str
    content: str | bytes | ImageRecord


def unique_names(records: Iterable[ImageRecord]) -> dict[str, str]:
    """Image path to a safe file name. The stems differ too, since label files are named by them."""
    names: dict[str, str] = {}
    copies: dict[str, int] = {}
    for path in dict.fromkeys(record.path for record in records):
        stem, suffix = os.path.splitext(name_of(path))
        suffix = suffix if kind_of(suffix) == "image" else ".jpg"
        name = safe_name(stem) + suffix
        first = key_of(name)
        while key_of(name) in copies:
            copies[first] += 1
            name = f"{safe_name(stem)}_{copies[first]}{suffix}"
        copies[key_of(name)] = 1
        names[path] = name
    return names


def class_list_text(names: Sequence[str]) -> str:
    """A name on each line."""
    return "".join(" ".join(name.splitlines()) + "\n" for name in names)

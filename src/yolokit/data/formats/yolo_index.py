"""The files that index a YOLO dataset: `data.yaml`, and Darknet's `.data`."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yolokit.core.errors import YolokitError
from yolokit.core.text import read_text
from yolokit.data.class_lists import ClassList, enclosing_trees, read_class_list
from yolokit.data.classes import numbered_names
from yolokit.data.documents import read_yaml
from yolokit.data.draft import Draft
from yolokit.data.locate import parts_of
from yolokit.data.source import Source, is_split_name
from yolokit.data.splits import UNLISTED, split_in
from yolokit.data.tree import Tree, folder_of, head_of, is_within, kind_of, name_of, stem_of

_SPLIT_KEYS = ("train", "val", "valid", "validation", "test", UNLISTED)
_INDEX_KEY = re.compile(rb"(?<![\w.-])(names[\"']?[ \t]*[:=]|train[\"']?[ \t]*[:=][ \t]*[^\s#])")
_USUAL_STEMS = ("data", "dataset", "obj")

Test = Callable[[str], bool]


@dataclass
class Index:
    """What an index says, with its paths as written."""

    file: str
    splits: dict[str, list[str]] = field(default_factory=dict)
    classes: ClassList | None = None
    class_count: int | None = None
    base: str = ""
    has_keypoints: bool = False
    text: str = ""

    def line_of(self, written: str) -> int | None:
        """The first line that holds a value."""
        position = self.text.find(written)
        return self.text.count("\n", 0, position) + 1 if position >= 0 else None


def find_index(source: Source, draft: Draft) -> Index | None:
    """The index that was given, or the topmost in the folder. One above it lends only its names."""
    if source.index and kind_of(source.index) in ("yaml", "data"):
        return _read(source, source.index, draft)
    if path := _topmost(source.tree):
        return _read(source, path, draft)
    if is_split_name(name_of(source.root)) or name_of(source.root) in ("images", "labels"):
        for path in filter(None, map(_topmost, enclosing_trees(source))):
            return Index(path, classes=_read(source, path, draft).classes)
    return None


def _topmost(tree: Tree) -> str | None:
    def rank(path: str) -> tuple[int, bool, bool]:
        return path.count(os.sep), kind_of(path) != "yaml", stem_of(path) not in _USUAL_STEMS

    paths = (*tree["yaml"], *tree["data"])
    ranked = sorted((p for p in paths if _INDEX_KEY.search(head_of(p))), key=rank)
    if ranked[1:] and rank(ranked[0]) == rank(ranked[1]):
        cause = f"and {ranked[1]} both describe a dataset"
        raise YolokitError(cause, "Name the one you mean instead of the folder", file=ranked[0])
    return ranked[0] if ranked else None


def _read(source: Source, path: str, draft: Draft) -> Index:
    values = read_yaml(path) if kind_of(path) == "yaml" else _darknet_values(path)
    if not isinstance(values, dict):
        raise YolokitError("is no index: it needs keys such as `train` and `names`", file=path)
    index = Index(path, has_keypoints="kpt_shape" in values, text=read_text(Path(path)))
    index.base = "".join(_strings(values.get("path"))[:1])
    for key in _SPLIT_KEYS:
        if written := _strings(values.get(key)):
            index.splits.setdefault(split_in([key]) or key, []).extend(written)
    index.classes = _classes(source, index, values.get("names"), draft)
    stated = "".join(_strings(values.get("nc") or values.get("classes"))[:1])
    if index.classes and stated and stated != str(len(index.classes.names)):
        message = f"states {stated} classes but names {len(index.classes.names)}; the names win"
        draft.report("names_mismatch", message, path)
    index.class_count = int(stated) if re.fullmatch(r"\d{1,5}", stated) else None
    return index


def _darknet_values(path: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for line in read_text(Path(path)).splitlines():
        key, _, value = line.partition("=")
        values.setdefault(key.strip().lower(), re.sub(r"\s#.*", "", value).strip().strip("\"'"))
    return values


def _strings(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [i.strip() for i in items if isinstance(i, str) and i.strip() not in ("", "null", "~")]


def _classes(source: Source, index: Index, value: Any, draft: Draft) -> ClassList | None:
    if not value:
        return None
    if isinstance(value, str):
        if path := resolve(source, index, value.strip(), os.path.isfile):
            return read_class_list(path)
        message = f"the names file {value!r} was not found"
        draft.report("names_mismatch", message, index.file, index.line_of(value))
        return None
    numbered = value if isinstance(value, dict) else {str(i): name for i, name in enumerate(value)}
    if not all(
        re.fullmatch(r"\d{1,5}", key) and isinstance(name, str) for key, name in numbered.items()
    ):
        cause = "`names` must be a list of names, or map class numbers to names"
        raise YolokitError(cause, file=index.file, line=index.line_of("names"))
    names = numbered_names(max(map(int, numbered)) + 1)
    for key, name in numbered.items():
        names[int(key)] = name.strip()
    return ClassList(names, index.file)


def resolve(
    source: Source, index: Index, written: str, exists: Test = os.path.exists
) -> str | None:
    """The file or folder that an index means, perhaps by a path from another computer.

    The dataset's own folder comes first, so that a copy never reads the original's files.
    """
    home, parts = folder_of(index.file), parts_of(written)
    base, relative = index.base.replace("\\", "/"), written.replace("\\", "/")
    starts = [os.path.join(home, base), home, os.path.abspath(base)]
    starts += [folder_of(home), folder_of(folder_of(home))] if kind_of(index.file) == "data" else []
    as_written = [os.path.normpath(os.path.join(start, relative)) for start in starts]
    inside = [path for path in as_written if path == home or is_within(path, home)]
    for path in (*inside, *_tails(home, parts, 2), *as_written, *_tails(home, parts, 1)):
        if exists(path):
            return path
    return _unique_ending(source, parts, exists)


def _tails(home: str, parts: list[str], shortest: int) -> list[str]:
    """`home` joined with ever shorter tails of `parts`, none of which loses the split's name."""
    tails = (parts[start:] for start in range(len(parts) - shortest + 1))
    return [os.path.join(home, *t) for t in tails if split_in(t[-2:]) == split_in(parts[-2:])]


def _unique_ending(source: Source, parts: list[str], exists: Test) -> str | None:
    """The one place in the dataset that ends like `parts`, if `valid` may stand for `val`."""

    def spelt(names: list[str]) -> list[str | None]:
        return [split_in([name]) if is_split_name(name) else name.casefold() for name in names]

    tree = source.tree
    places = [*tree.folders, *tree[kind_of(parts[-1]) or ""]] if parts else []
    for length in (3, 2, 1):
        tail = parts[-length:]
        if split_in(tail[-2:]) == split_in(parts[-2:]):
            last = spelt(tail[-1:])
            found = [p for p in places if spelt([name_of(p)]) == last]
            found = [p for p in found if spelt(parts_of(p)[-len(tail) :]) == spelt(tail)]
            if len(found) == 1 and exists(found[0]):
                return found[0]
    return None

"""Files of class names that lie near the labels, and how far to trust them."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolokit.core.errors import YolokitError
from yolokit.core.files import Place
from yolokit.data.classes import plain_spelling
from yolokit.data.draft import Draft
from yolokit.data.locate import IMAGE_FOLDER
from yolokit.data.source import Source, is_split_name
from yolokit.data.tree import Tree, folder_of, is_within, name_of
from yolokit.formats.names import read_names

_LIST_NAME = re.compile(
    r"(?!predefined)(.*[_.-])?(class(es|[_-]?names?|[_-]?list)|labels|label_list|names)\.txt", re.I
)
_USUAL_NAMES = ("classes.txt", "obj.names")


class ClassList(NamedTuple):
    """Class names, and the file that gives them."""

    names: list[str]
    file: str


def read_class_list(path: Place) -> ClassList:
    """Read a file of names, one a line."""
    return ClassList(list(read_names(Path(path))), str(path))


def is_class_list(path: str) -> bool:
    """Whether a `.txt` file is named like a list of classes."""
    return _LIST_NAME.fullmatch(name_of(path)) is not None


def enclosing_trees(source: Source) -> Iterator[Tree]:
    """The files directly in the folders above the root that may still belong to the dataset."""
    parent, grandparent = source.parents
    yield Tree(parent, os.path.join(parent, "model_data"), recursive=False)
    name = name_of(parent)
    if is_split_name(name) or name == "labels" or IMAGE_FOLDER.match(name):
        yield Tree(grandparent, recursive=False)


class NearbyLists:
    """The lists of classes that no index names, but that lie in or just above a dataset."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @cached_property
    def _by_folder(self) -> dict[str, list[ClassList]]:
        lists: dict[str, list[ClassList]] = {}
        for tree in (self._source.tree, *enclosing_trees(self._source)):
            for path in (*tree["names"], *filter(is_class_list, tree["txt"])):
                try:
                    if (found := read_class_list(path)).names:
                        lists.setdefault(folder_of(path), []).append(found)
                except YolokitError:
                    if is_within(path, self._source.root):
                        raise
        return lists

    def closest(self, folder: str) -> list[ClassList]:
        """The lists in `folder`, or in the first folder above it with any; failing that, all."""
        root = self._source.root
        inside = [f for f in self._by_folder if f == root or is_within(f, root)]
        for folders in (inside, list(self._by_folder)):
            if above := [f for f in folders if f == folder or is_within(folder, f)]:
                return self._by_folder[max(above, key=len)]
            if folders:
                return [found for f in folders for found in self._by_folder[f]]
        return []

    def for_numbers(self, folder: str, needed: int) -> ClassList | None:
        """The list for labels in `folder` that number `needed` classes: the tightest that fits."""

        def misfit(found: ClassList) -> tuple[bool, bool, int]:
            spare = len(found.names) - needed
            return name_of(found.file) not in _USUAL_NAMES, spare < 0, abs(spare)

        ranked = sorted(self.closest(folder), key=misfit)
        for rival in ranked[1:]:
            if misfit(rival) == misfit(ranked[0]) and rival.names != ranked[0].names:
                cause = f"and {rival.file} could both name the classes"
                raise YolokitError(cause, "Choose one with --class-list", file=ranked[0].file)
        return ranked[0] if ranked else None


def settle_names(source: Source, draft: Draft) -> None:
    """Order the classes of labels that call them by name.

    A list that the user gave is binding. One that was only found nearby lends its order, and
    where it disagrees with the labels, the labels win.
    """
    used = list(draft.names)
    if source.options.class_list:
        given = read_class_list(source.options.class_list)
        _report_unlisted(draft, given)
        _reorder(draft, given.names)
        return
    first_label = next((record.label_file for record in draft.records if record.label_file), "")
    lists = NearbyLists(source).closest(folder_of(first_label))
    found = min(lists, key=lambda c: (len(set(used) - set(c.names)), len(c.names)), default=None)
    _report_spellings(draft, found)
    if found is None:
        return
    listed, extra = list(dict.fromkeys(found.names)), sorted(set(used) - set(found.names))
    if extra:
        message = f"lacks {some_names(extra)}, which the labels use; the labels win"
        draft.report("names_mismatch", message, found.file)
    trusted = not extra and is_within(found.file, source.root)
    _reorder(draft, listed if trusted else [name for name in listed if name in used] + extra)


def some_names(names: Sequence[str], limit: int = 8) -> str:
    """A few names for a message."""
    rest = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(map(repr, names[:limit])) + rest


def _reorder(draft: Draft, names: list[str]) -> None:
    """Renumber the classes after `names`; objects of other classes go."""
    position = {name: class_id for class_id, name in enumerate(names)}
    new_ids = np.array([position.get(name, -1) for name in draft.names], np.intp)
    objects = replace(draft.objects, class_ids=new_ids[draft.objects.class_ids])
    draft.objects, draft.names = objects[objects.class_ids >= 0], names
    draft.category_ids = {
        split: {int(new_ids[old]): category for old, category in ids.items() if new_ids[old] >= 0}
        for split, ids in draft.category_ids.items()
    }


def _report_unlisted(draft: Draft, given: ClassList) -> None:
    unlisted = ~np.isin(draft.names, given.names)
    for row in np.flatnonzero(unlisted[draft.objects.class_ids]).tolist():
        name = draft.names[draft.objects.class_ids[row]]
        message = f"class {name!r} is not in {given.file}. Correct the label or add the class"
        draft.report_row("unknown_class", message, row)


def _report_spellings(draft: Draft, found: ClassList | None) -> None:
    """`Dog` among `dog`s would become a class of its own. With a list, that is surely a slip."""
    listed = set(found.names if found else ())
    counts = np.bincount(draft.objects.class_ids, minlength=len(draft.names))
    usual: dict[str, str] = {}
    ranked = sorted(enumerate(draft.names), key=lambda c: (c[1] not in listed, -counts[c[0]]))
    for class_id, name in ranked:
        other = usual.setdefault(plain_spelling(name), name)
        if other == name or name in listed:
            continue
        rows = np.flatnonzero(draft.objects.class_ids == class_id).tolist()
        if found and other in listed:
            message = f"class {name!r} is spelt {other!r} in {found.file}. Use one spelling"
            for row in rows:
                draft.report_row("unknown_class", message, row)
        elif rows:
            message = (
                f"{name!r} and {other!r} are read as two classes. If they are one, spell it so"
            )
            draft.report_row("names_mismatch", message, rows[0])

"""The place that a dataset is read from: its files, and those around it."""

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from yolokit.core.errors import YolokitError
from yolokit.data.locate import IMAGE_FOLDER, ImageFinder, label_twins, parts_of
from yolokit.data.options import DataOptions
from yolokit.data.splits import split_in
from yolokit.data.tree import Tree, entries_of, folder_of, is_within, kind_of


class Source:
    """A dataset's folder, or its index file and the folder that holds it."""

    def __init__(self, path: Path, options: DataOptions, *, details: bool = False) -> None:
        for given in filter(None, (path, options.images)):
            if not os.path.exists(given):
                raise YolokitError("does not exist", "Check the path", file=given)
        self.path, self.options, self.details = path, options, details
        absolute = os.path.abspath(path)
        self.index = None if os.path.isdir(absolute) else absolute
        self.root = folder_of(absolute) if self.index else absolute
        self._borrowed: dict[str, ImageFinder] = {}

    @cached_property
    def tree(self) -> Tree:
        """Everything below the root; and if the root is `x/images`, below `x/labels` too."""
        return Tree(self.root, *filter(os.path.isdir, label_twins(self.root)))

    @property
    def parents(self) -> list[str]:
        """The two folders above the root: as far as a dataset's other parts are looked for."""
        return [folder_of(self.root), folder_of(folder_of(self.root))]

    def files(self, kind: str) -> list[str]:
        """The label files of a kind: the index alone, if one was given."""
        if self.index:
            return [self.index] if kind_of(self.index) == kind else []
        return self.tree[kind]

    def relative_parts(self, path: str) -> list[str]:
        """The names that lead from the root to `path`; none if it lies elsewhere."""
        return parts_of(path[len(self.root) :]) if is_within(path, self.root) else []

    def images_for(self, references: Sequence[str]) -> ImageFinder:
        """The images to look for `references` among: the dataset's own, or else its neighbours."""
        if self.options.images or not references or any(map(self._own_images.knows, references)):
            return self._own_images
        for parent in self.parents:
            if parent not in self._borrowed:
                self._borrowed[parent] = ImageFinder(self._neighbours(parent))
            if 2 * sum(map(self._borrowed[parent].knows, references)) >= len(references):
                return self._borrowed[parent]
        return self._own_images

    def is_borrowed(self, image: str) -> bool:
        """Whether an image was found by looking around the dataset."""
        return not is_within(image, self.root) and any(
            finder.knows(image) for finder in self._borrowed.values()
        )

    @cached_property
    def _own_images(self) -> ImageFinder:
        given = self.options.images
        return ImageFinder((Tree(os.path.abspath(given)) if given else self.tree)["image"])

    def _neighbours(self, parent: str) -> list[str]:
        """Images in sibling folders. Only folders named for images or a split are searched deep."""
        tree = Tree()
        for entry in sorted(entries_of(parent), key=lambda entry: entry.name):
            if entry.is_dir():
                promising = bool(IMAGE_FOLDER.search(entry.name) or is_split_name(entry.name))
                if promising or parent == self.parents[0]:
                    tree.add(entry.path, recursive=promising)
        tree.add(parent, recursive=False)
        return tree["image"]


def is_split_name(name: str) -> bool:
    """Whether a folder is called `train`, `val2017` or the like, and nothing more."""
    return name.isalnum() and split_in([name]) is not None

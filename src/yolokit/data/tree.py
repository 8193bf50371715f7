"""One pass over a folder, which sorts its files by kind without opening any.

Paths are plain strings throughout `data`: building 200,000 `Path` objects would take longer
than listing the files.
"""

import os
from collections import defaultdict
from collections.abc import Iterator

from yolokit.core.errors import YolokitError
from yolokit.core.files import first_bytes
from yolokit.media.images import IMAGE_SUFFIXES

MAX_FILES = 10_000_000
_SKIPPED = frozenset({"__MACOSX", "__pycache__", "node_modules", "site-packages", "@eaDir"})
_KINDS = {
    **dict.fromkeys(IMAGE_SUFFIXES, "image"),
    **{f".{kind}": kind for kind in ("txt", "xml", "json", "yaml", "data", "names")},
    ".yml": "yaml",
    ".labels": "names",
}
_HEAD_BYTES = 2**16


def folder_of(path: str) -> str:
    """The folder of an absolute path."""
    return path.rpartition(os.sep)[0] or os.sep


def name_of(path: str) -> str:
    """The last part of a path."""
    return path.rpartition(os.sep)[2]


def kind_of(name: str) -> str | None:
    """`image`, `txt`, `xml`, `json`, `yaml`, `data` or `names`, by the suffix."""
    return _KINDS.get(name[name.rfind(".") :].lower())


def stem_of(path: str) -> str:
    """The name without its suffix. Other dots stay, as in Roboflow's `a_jpg.rf.1f2e`."""
    name = name_of(path)
    return name.rpartition(".")[0] if kind_of(name) else name


def is_within(path: str, folder: str) -> bool:
    """Whether an absolute path lies below a folder."""
    return path.startswith(folder.rstrip(os.sep) + os.sep)


def head_of(path: str) -> bytes:
    """A file's first bytes, to look for ASCII keywords in."""
    return (first_bytes(path, _HEAD_BYTES) or b"").replace(b"\0", b"")


def entries_of(folder: str) -> Iterator[os.DirEntry[str]]:
    """A folder's entries, less hidden ones and those that tools leave behind."""
    try:
        with os.scandir(folder) as entries:
            yield from (e for e in entries if e.name[0] != "." and e.name not in _SKIPPED)
    except OSError:
        return


class Tree:
    """The files below some folders: `tree["xml"]` lists those of a kind, in order."""

    def __init__(self, *folders: str, recursive: bool = True) -> None:
        self._files: dict[str, list[str]] = defaultdict(list)
        self._listed: set[str] = set()
        self._count = 0
        for folder in folders:
            self.add(folder, recursive=recursive)

    def __getitem__(self, kind: str) -> list[str]:
        return self._files[kind]

    @property
    def folders(self) -> set[str]:
        """Every folder that was listed."""
        return self._listed

    def add(self, folder: str, *, recursive: bool = True) -> None:
        """Take in another folder. Links are followed, unless they lead back up."""
        waiting: list[tuple[str, tuple[str, ...]]] = [(folder, (os.path.realpath(folder),))]
        while waiting:
            current, trail = waiting.pop()
            subfolders = [] if current in self._listed else self._list(current)
            for path in reversed(subfolders if recursive else []):
                real = os.path.realpath(path)
                if not any(seen == real or is_within(seen, real) for seen in trail):
                    waiting.append((path, (*trail, real)))

    def _list(self, folder: str) -> list[str]:
        """Record a folder's files and return its subfolders."""
        self._listed.add(folder)
        files, subfolders = [], []
        for entry in entries_of(folder):
            if entry.is_dir():
                subfolders.append(entry.path)
            elif entry.is_file() or not os.path.exists(entry.path):  # a pipe would never end
                files.append(entry.path)
        self._count += len(files) + len(subfolders)
        if self._count > MAX_FILES:
            cause = f"holds more than {MAX_FILES:,} files"
            raise YolokitError(cause, "Name the dataset's own folder", file=folder)
        for path in sorted(files):
            if kind := kind_of(path):
                self._files[kind].append(path)
        return sorted(subfolders)

"""An output folder in which nothing is overwritten but an input's own earlier results."""

import contextlib
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path
from threading import Lock

from yolokit.core.files import atomic_path, write_atomically
from yolokit.core.locks import sole_writer

_LEDGER = ".yolokit-written.jsonl"
RUN = ""  # the owner of files that describe a whole run


@contextlib.contextmanager
def open_output_folder(root: Path, wait_seconds: float = 0) -> Iterator["OutputFolder"]:
    """The folder, for this run alone."""
    with sole_writer(root, wait_seconds):
        yield OutputFolder(root)


class OutputFolder:
    """A ledger records each file's *owner*, the input that it was made from, and its stamp.

    A file that is not in the ledger, or was edited since, is the user's. Then the new file
    takes another name, as it does when the old one has another owner.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        entries = self._entries_still_true()
        write_atomically(root / _LEDGER, "".join(json.dumps(entry) + "\n" for entry in entries))
        self._owners: dict[str, str] = {name: owner for name, owner, _ in entries}
        self._earlier = defaultdict(list)
        for name, owner in self._owners.items():
            self._earlier[owner].append(name)
        self._claimed: set[str] = set()
        self._lock = Lock()

    def made_from(self, owner: str) -> list[Path]:
        """The files that earlier runs made from an input."""
        return [self.root / name for name in self._earlier.get(owner, ())]

    def discard(self, owner: str, subfolder: str) -> None:
        """Remove an input's earlier files in a subfolder, where stale ones would mislead."""
        for name in self._earlier.get(owner, ()):
            if name.startswith(f"{subfolder}/") and name not in self._claimed:
                (self.root / name).unlink(missing_ok=True)

    def write(self, stem: str, suffix: str, owner: str, content: bytes) -> Path:
        """Write `stem + suffix`, or the next free name, and return its path."""
        name = self._claim(stem, suffix, owner)
        with self._recorded(name, owner) as temporary:
            temporary.write_bytes(content)
        return self.root / name

    def creating(self, stem: str, suffix: str, owner: str) -> AbstractContextManager[Path]:
        """Yield a temporary path that becomes `stem + suffix`, or the next free name."""
        return self._recorded(self._claim(stem, suffix, owner), owner)

    @contextlib.contextmanager
    def _recorded(self, name: str, owner: str) -> Iterator[Path]:
        with atomic_path(self.root / name) as temporary:
            yield temporary
            # Recorded before the rename, so that a kill cannot leave a file of ours unknown.
            with self._lock, (self.root / _LEDGER).open("a") as ledger:
                ledger.write(json.dumps([name, owner, stamp(temporary)]) + "\n")

    def _claim(self, stem: str, suffix: str, owner: str) -> str:
        with self._lock:
            for number in count(1):
                name = f"{stem}{suffix}" if number == 1 else f"{stem}-{number}{suffix}"
                replaceable = self._owners.get(name) == owner
                free = replaceable or not os.path.lexists(self.root / name)
                if free and name not in self._claimed:
                    break
            self._claimed.add(name)
        return name

    def _entries_still_true(self) -> list[tuple[str, str, list[int]]]:
        entries = {}
        with contextlib.suppress(OSError), (self.root / _LEDGER).open("rb") as ledger:
            for line in ledger:
                with contextlib.suppress(ValueError, TypeError):  # a kill can cut a line short
                    name, owner, recorded = json.loads(line)
                    inside = ".." not in Path(name).parts and not Path(name).anchor
                    if inside and recorded and stamp(self.root / name) == recorded:
                        entries[name] = (name, str(owner), recorded)
        return list(entries.values())


def stamp(path: str | Path) -> list[int]:
    """A file's size and time of change; empty if it is missing."""
    try:
        status = os.stat(path)  # noqa: PTH116 - called per input, and a Path costs more than it
    except (OSError, ValueError):
        return []
    return [status.st_size, status.st_mtime_ns]

"""Files that belong together: written aside, and put in place only once all of them are good."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from yolokit.core.errors import YolokitError
from yolokit.core.files import scratch_folder, writing


@contextmanager
def staged(path: Path) -> Iterator[Path]:
    """Yield a stand-in for `path`. If the block succeeds, it and all beside it move into place."""
    with writing(path), scratch_folder(path.parent) as folder:
        yield folder / path.name
        # The main file goes last, so that it never appears without its companions.
        files = sorted(folder.iterdir(), key=lambda file: file.name == path.name)
        _refuse_strangers(files, path)
        _move_all(files, path.parent, folder / "replaced")


def _refuse_strangers(files: list[Path], path: Path) -> None:
    """An earlier export is replaced. A cfg or names file that stands alone is someone's work."""
    for file in files:
        old = path.with_name(file.name)
        if old.is_dir() or (old.exists() and not path.exists() and not filecmp.cmp(old, file)):
            cause = f"is in the way, and does not belong to an earlier {path.name}"
            raise YolokitError(cause, "Choose another --out, or remove it", file=old)


def _move_all(files: list[Path], destination: Path, replaced: Path) -> None:
    """Move every file, or leave the destination as it was."""
    replaced.mkdir()
    for file in files:
        with file.open("rb+") as content:
            os.fsync(content.fileno())
    for old in (destination / file.name for file in files[:-1]):
        if old.exists():
            shutil.copy2(old, replaced)
    try:
        for file in files:
            file.replace(destination / file.name)
    except BaseException:
        for file in files[:-1] if files[-1].exists() else ():
            if (replaced / file.name).exists():
                (replaced / file.name).replace(destination / file.name)
            else:
                (destination / file.name).unlink(missing_ok=True)
        raise

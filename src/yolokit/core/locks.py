"""One run at a time in an output folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from yolokit.core.errors import YolokitError
from yolokit.core.files import writing

_LOCK = ".yolokit-lock"


@contextmanager
def sole_writer(folder: Path, wait_seconds: float = 0) -> Iterator[None]:
    """Make the folder, and keep other runs out. The system frees it if the process is killed."""
    from filelock import FileLock, Timeout

    is_new = not folder.exists()
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(folder / _LOCK).acquire(wait_seconds)
        except Timeout as error:
            remedy = "Wait for it, or choose another --out"
            raise YolokitError("another run is writing here", remedy, file=folder) from error
    try:
        yield
    finally:
        with held, suppress(OSError):  # removed while still held, so that no other run has it
            (folder / _LOCK).unlink()
            if is_new:
                folder.rmdir()  # only if the run failed before it wrote anything

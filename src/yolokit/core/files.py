"""Reading within a limit, writing all or nothing, and names that are safe on disk."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

from yolokit.core.errors import YolokitError

Place: TypeAlias = str | os.PathLike[str]
"""A file or a folder, as a caller may name it."""

_UNSAFE_IN_NAMES = re.compile(r'[\x00-\x1f\x7f<>:"/\\|?*]')
_WINDOWS_DEVICES = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_MAX_NAME_BYTES = 120


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report the system's failure to read `path` as bad input."""
    try:
        yield
    except OSError as error:
        cause = f"cannot be read ({error.strerror or error})"
        raise YolokitError(cause, "Check the path and its permissions", file=path) from error


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report the system's failure to write `path` as an error that users can act on."""
    try:
        yield
    except BrokenPipeError:
        raise  # it is standard output that closed, whatever file was open at the time
    except OSError as error:
        cause = f"cannot be written ({error.strerror or error})"
        remedy = "Check the free space and the folder's permissions"
        raise YolokitError(cause, remedy, file=path) from error


def read_bytes(path: Path, max_bytes: int) -> bytes:
    """Return a file's content; one larger than `max_bytes` is refused unread."""
    with reading(path), path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        # Pipes and devices report no size, so their limit is found by reading.
        data = b"" if size > max_bytes else file.read(size or max_bytes + 1)
    if max(size, len(data)) > max_bytes:
        cause = f"is larger than the {max_bytes / 2**20:g} MiB limit for this kind of file"
        raise YolokitError(cause, "Check that it is the right file", file=path)
    return data


def first_bytes(path: str, count: int) -> bytes | None:
    """The start of a file in three system calls, half of what `open` makes; None if unreadable."""
    try:
        descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            return os.read(descriptor, count)
        finally:
            os.close(descriptor)
    except OSError:
        return None


@contextmanager
def atomic_path(path: Path, *, durable: bool = False) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` if the block succeeds, and vanishes if not.

    The temporary path keeps the suffix, for libraries that choose a format by it. `durable`
    waits for the disk before the swap, so that the file also survives a power cut.
    """
    temporary = path.with_name(_partial_name() + path.suffix)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            if durable:
                with temporary.open("rb+") as file:
                    os.fsync(file.fileno())
            temporary.replace(path)
        finally:
            temporary.unlink(missing_ok=True)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Yield a hidden folder in `parent`, from which finished files can be moved into place."""
    folder = parent / _partial_name()
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _partial_name() -> str:
    return f".{secrets.token_hex(6)}.partial"


def write_atomically(
    path: Path, content: bytes | memoryview | str, *, durable: bool = False
) -> None:
    """Write a whole file or leave the old one. Text is written as UTF-8."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    with atomic_path(path, durable=durable) as temporary:
        temporary.write_bytes(data)


def safe_name(text: str) -> str:
    """Return `text` as one path component that is valid on Linux, macOS and Windows."""
    name = _UNSAFE_IN_NAMES.sub("_", text).encode(errors="replace")[:_MAX_NAME_BYTES]
    cleaned = name.decode(errors="ignore").replace("?", "_").strip(". ")
    return f"_{cleaned}" if not cleaned or _WINDOWS_DEVICES.match(cleaned) else cleaned

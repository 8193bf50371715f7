"""Published files: found on disk or downloaded once, and trusted only by checksum."""

import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from yolokit.core.cache import cache_folder
from yolokit.core.errors import YolokitError
from yolokit.core.files import atomic_path, reading
from yolokit.core.progress import progress_bar

log = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 20
_WRONG_FILE = "answered with another file (wrong size or checksum)"


@dataclass(frozen=True)
class Published:
    """A file, and the addresses of the folders that offer it."""

    name: str
    size: int
    sha256: str
    folders: tuple[str, ...]

    def is_at(self, path: Path) -> bool:
        """Whether `path` holds exactly this file."""
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        with reading(path), path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.sha256


def find_offline(published: Published) -> Path | None:
    """The file, if it is anywhere under the folder that `YOLOKIT_MODELS` names."""
    if offline := os.environ.get("YOLOKIT_MODELS"):
        for path in sorted(Path(offline).expanduser().rglob(published.name)):
            if published.is_at(path):
                return path
            log.warning("%s is not the published file (its checksum differs): skipped.", path)
    return None


def fetch(published: Published) -> Path:
    """Look under `YOLOKIT_MODELS`, then in the cache, then download to the cache."""
    if offline := find_offline(published):
        return offline
    cached = cache_folder("models") / published.name
    if not published.is_at(cached):
        with atomic_path(cached) as temporary:
            temporary.touch()  # an unwritable cache is not to be mistaken for a dead address
            _download(published, temporary, cached.parent)
    return cached


def _download(published: Published, target: Path, cache: Path) -> None:
    import pooch

    download = pooch.HTTPDownloader(chunk_size=2**18, timeout=_TIMEOUT_SECONDS)
    failures = []
    for address in (folder + published.name for folder in published.folders):
        log.info("Downloading %s", address)
        try:
            with (
                progress_bar(published.name, published.size, in_bytes=True) as advance,
                target.open("wb") as file,
            ):
                download(address, _MeteredFile(file, published.size, advance), None)
        except OSError as error:  # requests' errors are among these
            failures.append(f"{address}: {_describe(error)}")
            continue
        if published.is_at(target):
            return
        failures.append(f"{address}: {_WRONG_FILE}")
    raise YolokitError(
        "\n  ".join([f"{published.name} could not be downloaded:", *failures]),
        f"\nPut {published.name} (SHA-256 {published.sha256}) in {cache}, "
        "or anywhere under a folder that YOLOKIT_MODELS names",
    )


def _describe(error: OSError) -> str:
    response = getattr(error, "response", None)
    if response is not None:
        return f"status {response.status_code}"
    return error.strerror or f"the connection failed ({type(error).__name__})"


@dataclass
class _MeteredFile:
    """Takes a download, shows its progress, and stops an answer that runs too long."""

    file: BinaryIO
    room: int
    advance: Callable[[float], None]

    def write(self, chunk: bytes) -> None:
        self.room -= len(chunk)
        if self.room < 0:
            raise OSError(0, _WRONG_FILE)
        self.advance(self.file.write(chunk))

    def flush(self) -> None:
        self.file.flush()

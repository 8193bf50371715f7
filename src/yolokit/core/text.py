"""Text files as users save them."""

from pathlib import Path

from charset_normalizer import from_bytes

from yolokit.core.errors import YolokitError
from yolokit.core.files import read_bytes

MAX_TEXT_BYTES = 256 * 2**20
_ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]


def read_text(path: Path, max_bytes: int = MAX_TEXT_BYTES) -> str:
    """Return a file's text, without its byte order mark."""
    return decode_text(read_bytes(path, max_bytes), path)


def decode_text(data: bytes, path: Path) -> str:
    """Return the text in `data`, which was read from `path`."""
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0).best()
    if match is None:
        raise YolokitError("this is not a text file", "Save it as UTF-8", file=path)
    return str(match)

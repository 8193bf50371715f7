"""Image sizes for a whole dataset. With Pillow, they would take most of the time to open it."""

import struct
from pathlib import Path

from yolokit.core.boxes import Size
from yolokit.core.files import first_bytes
from yolokit.media.images import MAX_PIXELS, image_size

_HEADER_BYTES = 8192
_PNG_START = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
_PNG_METADATA = (b"eXIf", b"tEXt", b"zTXt", b"iTXt")
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2)
_JPEG_METADATA = 0xE1  # APP1 holds EXIF and XMP, either of which may turn the image
_JPEG_SCAN = 0xDA


def quick_size(path: str) -> Size:
    """The same as `image_size`, which is called for all but JPEGs and PNGs with no orientation."""
    head = first_bytes(path, _HEADER_BYTES) or b""
    size = _jpeg_size(head) if head.startswith(b"\xff\xd8") else _png_size(head)
    return size if size and 0 < size.width * size.height <= MAX_PIXELS else image_size(Path(path))


def _jpeg_size(head: bytes) -> Size | None:
    size, position = None, 2
    while position + 9 <= len(head) and head[position] == 0xFF:
        marker = head[position + 1]
        if marker == _JPEG_SCAN:
            return size
        if marker == _JPEG_METADATA:
            break
        if marker in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", head, position + 5)
            size = Size(width, height)
        position += 2 + (head[position + 2] << 8 | head[position + 3])
    return None


def _png_size(head: bytes) -> Size | None:
    before_pixels, found, _ = head.partition(b"IDAT")
    if not (found and head.startswith(_PNG_START)) or len(before_pixels) < 33:
        return None
    if any(chunk in before_pixels for chunk in _PNG_METADATA):
        return None
    return Size(*struct.unpack_from(">II", head, len(_PNG_START)))

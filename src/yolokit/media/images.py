"""Images in any common form, as upright RGB arrays."""

import io
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import cv2
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from yolokit.core.arrays import Pixels
from yolokit.core.boxes import Size
from yolokit.core.errors import YolokitError
from yolokit.core.files import Place, read_bytes, reading

IMAGE_SUFFIXES = frozenset(
    (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".ppm", ".pgm", ".avif")
)
MAX_PIXELS = 178_000_000  # just under Pillow's own refusal
MAX_IMAGE_BYTES = 2**30

# Pillow's other readers include ones that start outside programs, such as EPS's.
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF", "PPM", "GIF", "AVIF")
_JPEG_FORMATS = ("JPEG", "MPO")  # MPO is a phone's JPEG with further pictures appended
_REDUCED_DECODING = {
    1: 0,
    2: cv2.IMREAD_REDUCED_GRAYSCALE_2,  # these are the bare scale bits
    4: cv2.IMREAD_REDUCED_GRAYSCALE_4,
    8: cv2.IMREAD_REDUCED_GRAYSCALE_8,
}
# EXIF orientation: whether to transpose, and then OpenCV's flip code.
_UPRIGHTING = {
    2: (False, 1), 3: (False, -1), 4: (False, 0),
    5: (True, None), 6: (True, 1), 7: (True, -1), 8: (True, 0),
}  # fmt: skip


class LazyImage(ABC):
    """An image whose upright `size` is known, and whose RGB pixels are made on demand."""

    size: Size

    @abstractmethod
    def decode(self, reduction: int = 1) -> Pixels:
        """Upright RGB pixels, as `shrink` would give them for a `reduction` of 1, 2, 4 or 8."""


ImageLike: TypeAlias = Place | bytes | Image.Image | Pixels | LazyImage


class TooManyPixelsError(YolokitError):
    """An image's header promises more than `MAX_PIXELS`."""


class EncodedImage(LazyImage):
    """An image file whose header has been read, and whose pixels have not."""

    def __init__(self, source: Place | bytes) -> None:
        self._path = None if isinstance(source, bytes) else Path(source)
        self._data = (
            source if isinstance(source, bytes) else read_bytes(Path(source), MAX_IMAGE_BYTES)
        )
        with _decoding(self._path):
            self._header = _open(io.BytesIO(self._data), self._path)
            self._orientation = _orientation(self._header)
        self.size = _upright_size(self._header)

    def decode(self, reduction: int = 1) -> Pixels:
        header = self._header
        is_jpeg = header.format in _JPEG_FORMATS
        if header.mode == "CMYK" or not (is_jpeg or header.format in ("PNG", "WEBP", "BMP")):
            return shrink(_from_pillow(header, self._path), reduction)
        # OpenCV decodes the common formats faster, and straight into an array.
        scale = reduction if is_jpeg else 1
        flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_IGNORE_ORIENTATION | _REDUCED_DECODING[scale]
        with _decoding(self._path):
            pixels = cv2.imdecode(np.frombuffer(self._data, np.uint8), flags)
            if pixels is None:
                raise OSError("it is cut short or damaged")
        whole_cells = np.asarray(pixels, np.uint8)[
            : header.height // scale, : header.width // scale
        ]
        return shrink(turn_upright(whole_cells, self._orientation), reduction // scale)


def read_image(image: ImageLike) -> Pixels:
    """A path, an encoded file's bytes, a Pillow image or an array, as upright [h, w, 3] RGB."""
    if isinstance(image, np.ndarray):
        return _from_array(image)
    if isinstance(image, Image.Image):
        return _from_pillow(image, None)
    if isinstance(image, LazyImage):
        return image.decode()
    if isinstance(image, str | os.PathLike | bytes):
        return EncodedImage(image).decode()
    remedy = "Pass a path, bytes, a Pillow image or an RGB uint8 array"
    raise YolokitError(f"a {type(image).__name__} is not an image", remedy)


def image_size(path: Path) -> Size:
    """The upright size, from the file's header alone."""
    with reading(path), path.open("rb") as file, _decoding(path):
        return _upright_size(_open(file, path))


def reduction_within(factor: float) -> int:
    """The largest of JPEG's scales that reduces an image by no more than `factor`."""
    return max(scale for scale in _REDUCED_DECODING if scale <= max(factor, 1))


def shrink(pixels: Pixels, reduction: int) -> Pixels:
    """Average blocks of `reduction` squared pixels, a power of two. Partial blocks are dropped."""
    while reduction > 1:
        # Halving has a vectorised path in OpenCV; larger factors do not.
        height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
        even = pixels[: 2 * height, : 2 * width]
        pixels = np.asarray(cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA))
        reduction //= 2
    return pixels


def encode_image(pixels: Pixels, suffix: str = ".jpg") -> bytes:
    """RGB pixels as the bytes of a file with this suffix."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 90] if suffix.lower() in (".jpg", ".jpeg") else []
    if not cv2.haveImageWriter(f"image{suffix}"):
        raise YolokitError(f"images cannot be stored as {suffix!r}", "Use .jpg or .png")
    done, data = cv2.imencode(suffix, cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR), options)
    if not done:
        raise YolokitError(f"an image of shape {pixels.shape} cannot be stored as {suffix}")
    return data.tobytes()


@contextmanager
def _decoding(path: Path | None) -> Iterator[None]:
    try:
        yield
    except YolokitError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(path) from error
    except Exception as error:  # the decoders raise many unrelated types on damaged data
        unknown = isinstance(error, UnidentifiedImageError)
        reason = f"it is not {', '.join(_FORMATS)}" if unknown else str(error).strip()
        remedy = "Replace it, or save it again as JPEG or PNG"
        raise YolokitError(f"the image cannot be read: {reason}", remedy, file=path) from error


def _too_large(path: Path | None) -> TooManyPixelsError:
    cause = f"the image has over {MAX_PIXELS:,} pixels"
    return TooManyPixelsError(cause, "Scale it down or cut it into parts", file=path)


def _open(file: io.BufferedIOBase, path: Path | None) -> Image.Image:
    header = Image.open(file, formats=_FORMATS)  # type: ignore[arg-type]
    if header.width * header.height > MAX_PIXELS:
        raise _too_large(path)
    return header


def _orientation(image: Image.Image) -> int:
    if image.format == "TIFF":
        return 1  # Pillow turns these upright by itself
    # The base method, since PNG's own decodes all the pixels to look for a late EXIF chunk.
    orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
    return orientation if orientation in _UPRIGHTING else 1


def _upright_size(image: Image.Image) -> Size:
    return Size(image.height, image.width) if _orientation(image) > 4 else Size(*image.size)


def turn_upright(pixels: Pixels, orientation: int) -> Pixels:
    """Undo an EXIF orientation, 1 to 8."""
    transposed, flip = _UPRIGHTING.get(orientation, (False, None))
    turned = cv2.transpose(pixels) if transposed else pixels
    return np.asarray(turned if flip is None else cv2.flip(turned, flip))


def _from_pillow(image: Image.Image, path: Path | None) -> Pixels:
    with _decoding(path):
        orientation = _orientation(image)
        if image.mode == "F":
            raise ValueError("its pixels are floats, whose range is unknown")
        if image.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scale
            pixels = (np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8)
        else:
            pixels = np.asarray(image if image.mode == "RGB" else image.convert("RGB"))
    return turn_upright(_from_array(pixels), orientation)


def _from_array(array: np.ndarray) -> Pixels:
    channels = array.shape[2] if array.ndim == 3 else 1
    is_image = array.ndim in (2, 3) and channels in (1, 3, 4) and array.size
    if array.dtype != np.uint8 or not is_image:
        cause = f"a {array.dtype} array of shape {array.shape} is not an image"
        raise YolokitError(cause, "Pass uint8 [height, width, 3] in RGB order, or a list of them")
    if channels == 3:
        return array
    conversion = cv2.COLOR_GRAY2RGB if channels == 1 else cv2.COLOR_RGBA2RGB
    return np.asarray(cv2.cvtColor(array, conversion))

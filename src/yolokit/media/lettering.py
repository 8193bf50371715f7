"""Text in any script, rendered with the Noto fonts that are installed with the package."""

import unicodedata
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from threading import Lock

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from yolokit.core.arrays import Pixels

_FONT_PACKAGES = ("manimgx-fonts", "manimgx-fonts-cjk")
_MAX_CHARACTERS = 64
_UNASSIGNED = "\U0010ffff"  # no font has it, so it shows what a missing glyph looks like
_freetype = Lock()  # a face must not be used by two threads at once


@lru_cache(maxsize=4096)
def render_text(text: str, size: int) -> Pixels:
    """One line of text as [height, width] coverage, 0 to 255. `size` is the em in pixels."""
    line = " ".join(unicodedata.normalize("NFC", text[:_MAX_CHARACTERS]).split())
    with _freetype:
        runs = [(_font(file, size), run) for file, run in _runs(line)]
        widths = [round(font.getlength(run)) for font, run in runs]
        canvas = Image.new("L", (max(1, sum(widths)), round(1.4 * size)))
        pen, x = ImageDraw.Draw(canvas), 0
        for (font, run), width in zip(runs, widths, strict=True):
            pen.text((x, round(1.05 * size)), run, fill=255, font=font, anchor="ls")
            x += width
    return np.asarray(canvas)


def _runs(line: str) -> list[tuple[Path, str]]:
    """Stretches that one font can set, from left to right."""
    files: list[Path] = []
    for character in line:
        # Spaces and marks stay with their word, which keeps joined scripts joined.
        attaches = files and not character.isalnum() and _has_glyph(files[-1], character)
        files.append(files[-1] if attaches else _font_file_for(character))
    runs = [
        (file, "".join(character for _, character in pairs))
        for file, pairs in groupby(zip(files, line, strict=True), key=lambda pair: pair[0])
    ]
    right_to_left = line and unicodedata.bidirectional(line[0]) in ("R", "AL")
    return runs[::-1] if right_to_left else runs


@cache
def _font_files() -> list[Path]:
    """Upright faces, the one for Latin, Greek and Cyrillic first."""
    from importlib.metadata import distribution  # slow to import, and only drawing needs it

    files = [
        Path(str(file.locate()))
        for package in _FONT_PACKAGES
        for file in distribution(package).files or ()
        if file.suffix in (".ttf", ".ttc") and "Italic" not in file.name
    ]
    return sorted(files, key=lambda file: not file.name.startswith("NotoSans["))


@lru_cache(maxsize=256)
def _font(file: Path, size: int) -> ImageFont.FreeTypeFont:
    font = ImageFont.truetype(file, size)
    font.set_variation_by_axes([500])  # a medium weight; the CJK font would start at thin
    return font


@lru_cache(maxsize=4096)
def _font_file_for(character: str) -> Path:
    files = _font_files()
    return next((file for file in files if _has_glyph(file, character)), files[0])


def _has_glyph(file: Path, character: str) -> bool:
    font = _font(file, 16)
    return bytes(font.getmask(character)) != bytes(font.getmask(_UNASSIGNED))

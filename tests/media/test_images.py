import struct
import zlib

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from tests.support.pictures import scene
from yolokit.core.errors import YolokitError
from yolokit.media.drawing import draw_boxes
from yolokit.media.images import EncodedImage, encode_image, image_size, read_image, shrink
from yolokit.media.lettering import render_text

RGB = scene(96, 64)
GREY = RGB[..., [0, 0, 0]]


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif"])
def test_orientation_matches_pillow(tmp_path, suffix, orientation):
    path, exif = tmp_path / f"x{suffix}", Image.Exif()
    exif[274] = orientation
    Image.fromarray(RGB).save(path, exif=exif)
    with Image.open(path) as stored:
        expected = np.asarray(ImageOps.exif_transpose(stored))
    assert expected.shape[:2] == ((96, 64) if orientation > 4 else (64, 96))
    np.testing.assert_allclose(read_image(path), expected, atol=2)
    with Image.open(path) as stored:
        np.testing.assert_allclose(read_image(stored), expected, atol=2)
    assert image_size(path) == expected.shape[1::-1]


@pytest.mark.parametrize(
    ("name", "mode", "expected"),
    [
        ("x.png", "RGBA", RGB), ("x.png", "P", RGB), ("x.png", "L", GREY), ("x.png", "LA", GREY),
        ("x.JPG", "CMYK", RGB), ("x.jpg", "L", GREY), ("x.tif", "CMYK", RGB), ("x.webp", "RGBA", RGB),
        ("x.bmp", "RGB", RGB), ("x.tif", "RGBA", RGB),
    ],
)  # fmt: skip
def test_colour_modes(tmp_path, name, mode, expected):
    stored = Image.fromarray(expected).convert(mode, palette=Image.Palette.ADAPTIVE)
    stored.save(tmp_path / name, quality=98, lossless=True) if "tif" not in name else stored.save(
        tmp_path / name
    )
    assert np.abs(read_image(tmp_path / name).astype(int) - expected).mean() < 7


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize(("stored", "expected"), [(RGB[..., ::-1], RGB), (RGB[..., 0], GREY)])
def test_sixteen_bits(tmp_path, suffix, stored, expected):
    cv2.imwrite(tmp_path / f"x{suffix}", stored.astype(np.uint16) * 257)
    np.testing.assert_equal(read_image(tmp_path / f"x{suffix}"), expected)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".bmp", ".tif"])
def test_a_cut_file_is_named(tmp_path, suffix):
    data = encode_image(scene(320, 240), suffix)
    (tmp_path / f"cut{suffix}").write_bytes(data[: len(data) * 2 // 3])
    with pytest.raises(YolokitError, match=f"cut{suffix}: the image cannot be read"):
        read_image(tmp_path / f"cut{suffix}")


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_360, 60_000])
def test_a_decompression_bomb_is_refused_by_its_header(side):
    header = b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0)
    png = encode_image(RGB, ".png")
    with pytest.raises(YolokitError, match="over 178,000,000 pixels"):
        read_image(png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:])


@pytest.mark.parametrize("reduction", [2, 4, 8])
def test_reduced_decoding_matches_shrinking(reduction):
    encoded = EncodedImage(encode_image(scene(1003, 757)))
    reduced, shrunk = encoded.decode(reduction), shrink(encoded.decode(), reduction)
    assert reduced.shape == shrunk.shape == (757 // reduction, 1003 // reduction, 3)
    assert np.abs(reduced.astype(int) - shrunk).mean() < 2


@pytest.mark.parametrize(
    "letters", ["猫狗", "ねこ", "고양", "ЖЯ", "Ωλ", "قط", "חת", "कल", "แม", "éß"]
)
def test_letters_of_any_script_have_their_own_shapes(letters):
    first, second, missing = (render_text(letter, 24) for letter in [*letters, "\U0010fffd"])
    assert first.any() and not np.array_equal(first, second) and not np.array_equal(first, missing)


def test_a_caption_at_the_corner_stays_in_the_picture():
    blank, box = np.zeros((100, 200, 3), np.uint8), np.array([[190.0, 0, 200, 50]])
    draw_boxes(blank, box, [""], [0])
    assert not blank[:, :190].any()
    draw_boxes(blank, box, ["a long name 0.50"], [0])
    assert blank[:15, 120:190].mean() > 100

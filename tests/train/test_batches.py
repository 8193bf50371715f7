from dataclasses import replace

import cv2
import numpy as np
import pytest

import yolokit
from tests.support.models import SMALL_CFG
from yolokit.core.boxes import cxcywh_to_xyxy
from yolokit.formats.translate import translate_cfg
from yolokit.training.batches import Batches
from yolokit.training.image_cache import ImageCache
from yolokit.training.settings import TrainSettings


@pytest.fixture
def batches_of(tmp_path):
    """Three black 800x600 images: a white box in 0 and 2, and no label file for 1."""
    for name in "012":
        image = np.zeros((600, 800, 3), np.uint8)
        if name != "1":
            image[100:400, 80:320] = 255
            (tmp_path / f"{name}.txt").write_text(f"0 0.25 {250 / 600} 0.3 0.5\n")
        cv2.imwrite(tmp_path / f"{name}.png", image)
    samples, caches = yolokit.open_dataset(tmp_path).splits["all"], []

    def build(resize="stretch", limit=1e9, rank=0, world=1, **settings):
        model = translate_cfg(
            SMALL_CFG.replace("width=96", "width=192").replace("height=64", "height=128")
        )
        model = replace(model, preprocessing=replace(model.preprocessing, resize=resize, fill=0))
        caches.append(ImageCache(samples, model.preprocessing, limit, tmp_path))
        return Batches(
            samples,
            caches[-1],
            model,
            TrainSettings(**{"batch": 4, "color": 0} | settings),
            rank,
            world,
        )

    yield build
    for cache in caches:
        cache.close()


@pytest.mark.parametrize("resize", ["stretch", "letterbox"])
@pytest.mark.parametrize("mosaic", [0, 1])
def test_boxes_follow_their_pixels(batches_of, resize, mosaic):
    batches, checked = batches_of(resize, mosaic=mosaic, flip=0.5, zoom=0.6, multi_scale=True), 0
    for batch in (batches.make(number, 0) for number in range(0, 150, 5)):
        for row in batch.targets:
            white = batch.images[int(row[0]), ..., 0] > 127
            x1, y1, x2, y2 = cxcywh_to_xyxy(row[2:]).round().astype(int)
            assert white[y1 + 1 : y2 - 1, x1 + 1 : x2 - 1].all()
            assert mosaic or white.sum() <= (x2 - x1 + 2) * (y2 - y1 + 2)
            checked += 1
    assert checked > 40


def test_an_epoch_shows_each_image_once_and_unlabelled_ones_keep_their_number(batches_of):
    batch = batches_of(batch=3, mosaic=0, flip=0, zoom=0).make(0, 0)
    assert [n for n, image in enumerate(batch.images) if image.any()] == batch.targets[
        :, 0
    ].tolist()
    np.testing.assert_allclose(
        batch.targets[:, 2:], [[48, 128 * 250 / 600, 57.6, 64]] * 2, rtol=1e-5
    )


def test_without_flip_nothing_is_mirrored(batches_of):
    for flip, sides in [(0, {False}), (0.5, {False, True})]:
        batches = batches_of(mosaic=0, flip=flip, zoom=0)
        assert {
            x > 96 for n in range(9) for x in batches.make(n, 0).targets[:, 2].tolist()
        } == sides


def test_the_size_changes_every_ten_batches(batches_of):
    batches = batches_of(batch=1, multi_scale=True)
    sizes = [batches.make(number, 0).size for number in range(60)]
    assert all(size == sizes[n - n % 10] for n, size in enumerate(sizes)) and len(set(sizes)) > 2


def test_processes_share_the_batch_that_one_would_make(batches_of):
    whole = batches_of().make(5, 0)
    for rank in range(2):
        np.testing.assert_equal(
            batches_of(rank=rank, world=2).make(5, 0).images, whole.images[rank::2]
        )


def test_data_past_the_memory_limit_is_decoded_once_all_the_same(batches_of, tmp_path):
    batches = batches_of(limit=0)
    first = batches.make(0, 0)
    assert np.abs(first.images.astype(int) - batches_of().make(0, 0).images).mean() < 1
    for path in tmp_path.glob("*.png"):
        path.unlink()
    np.testing.assert_equal(batches.make(0, 0).images, first.images)


def test_an_image_damaged_past_its_header_is_named_and_left_out(batches_of, tmp_path, caplog):
    (tmp_path / "0.png").write_bytes((tmp_path / "0.png").read_bytes()[:500])
    assert len(batches_of(batch=3, mosaic=0, zoom=0).make(0, 0).targets) == 1
    assert "0.png" in caplog.text

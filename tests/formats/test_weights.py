import hashlib
import pickle
import shutil
import struct
from dataclasses import replace

import numpy as np
import pytest

import yolokit
from tests.support.models import SMALL_CFG, conv, head, net, write_model
from yolokit.formats import architectures, catalog, weights
from yolokit.formats.darknet import read_darknet
from yolokit.formats.translate import translate_cfg


@pytest.fixture
def copied(small_model, tmp_path):
    return shutil.copytree(small_model.parent, tmp_path / "copy") / small_model.name


@pytest.mark.parametrize("change", [-4, 4])
def test_a_wrong_length_names_both_sizes(copied, change):
    size = copied.stat().st_size
    copied.write_bytes((copied.read_bytes() + bytes(4))[: size + change])
    with pytest.raises(yolokit.YolokitError, match=f"{size + change:,} bytes.*{size:,}"):
        yolokit.load(copied)


def test_weights_for_another_class_count_name_it(copied):
    one_class = SMALL_CFG.replace("classes=3", "classes=1").replace(
        "filters=16\nsize=1\nact", "filters=12\nsize=1\nact"
    )
    copied.with_suffix(".cfg").write_text(one_class)
    with pytest.raises(yolokit.YolokitError, match="would fit 3 classes, and the cfg has 1"):
        yolokit.load(copied)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b"\n<!DOCTYPE html>", "web page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS"),
        (b"", "0 bytes"),
    ],
)
def test_other_things_saved_as_weights(copied, content, named):
    copied.write_bytes(content)
    with pytest.raises(yolokit.YolokitError, match=named):
        yolokit.load(copied)


@pytest.mark.parametrize("header", [bytes(20), bytes(16), struct.pack("<4i", 0, 1, 0, 9)])
def test_every_header_loads_and_is_written_back(small_model, copied, tmp_path, header):
    copied.write_bytes(header + copied.read_bytes()[20:])
    model = read_darknet(copied)
    np.testing.assert_equal(model.weights, read_darknet(small_model).weights)
    weights.write_weights(tmp_path / "again", model)
    assert (tmp_path / "again").read_bytes() == copied.read_bytes()


def test_a_flipped_kernel_is_stored_transposed(tmp_path):
    path = write_model(tmp_path / "x.weights", net() + conv(4, more="flipped=1") + head())
    stored = np.fromfile(path, np.float32, 4 * 27, offset=20 + 4 * 16).reshape(27, 4)
    np.testing.assert_equal(read_darknet(path).weights["0.kernel"].reshape(4, 27), stored.T)


def test_diverged_weights_are_refused(copied):
    copied.write_bytes(copied.read_bytes()[:-4] + struct.pack("<f", float("nan")))
    with pytest.raises(yolokit.YolokitError, match="not finite"):
        yolokit.load(copied)


def test_a_partial_file_does_not_detect(copied):
    partial = copied.with_name("small.conv.1")
    partial.write_bytes(copied.read_bytes()[: 20 + 4 * 8 * (4 + 27)])
    assert {name.split(".")[0] for name in read_darknet(partial).weights} == {"0"}
    with pytest.raises(yolokit.YolokitError, match="no weights from layer 2"):
        yolokit.load(partial)


def test_weights_read_late_are_the_ones_that_were_opened(copied, monkeypatch):
    monkeypatch.setattr(weights, "_READ_LATER_ABOVE", 0)
    pickled, stale = pickle.dumps(read_darknet(copied)), read_darknet(copied)
    copied.write_bytes(copied.read_bytes()[:-4] + bytes(4))
    assert pickle.loads(pickled).weights["0.kernel"].shape == (8, 3, 3, 3)
    with pytest.raises(yolokit.YolokitError, match="has changed"):
        stale.weights["0.kernel"]


def test_names_must_be_one_a_class(copied):
    copied.with_suffix(".names").write_text("cat\ndog\n\n")
    with pytest.raises(yolokit.YolokitError, match=r"small\.names: 2 names.*3 classes"):
        yolokit.load(copied)


def test_companions_are_found_without_flags(copied):
    backup = copied.rename(copied.with_name("small_best.weights"))
    copied.with_name("other.cfg").write_text("")
    copied.with_suffix(".names").rename(copied.with_name("obj.names"))
    assert yolokit.info(backup)["names"] == ["cat", "dog", "bird"]
    with pytest.raises(yolokit.YolokitError, match="--cfg"):
        yolokit.info(backup.rename(copied.with_name("third.weights")))


def test_the_official_tiny_weights_get_the_mask_they_were_trained_with(tmp_path, monkeypatch, run):
    path, cfg = tmp_path / "tiny.weights", architectures.yolov3_tiny()
    path.with_suffix(".cfg").write_text(cfg)
    path.write_bytes(bytes(20 + 4 * translate_cfg(cfg).graph.stored_values()))
    assert "10x14 23x27 37x58" in run("info", path).out
    entry = catalog.CATALOG["yolov3-tiny"]
    official = replace(entry.weights, sha256=hashlib.sha256(path.read_bytes()).hexdigest())
    monkeypatch.setitem(catalog.CATALOG, "yolov3-tiny", replace(entry, weights=official))
    outcome = run("info", path)
    assert "23x27 37x58 81x82" in outcome.out and "mask=1,2,3" in outcome.err


def test_a_header_that_darknet_misreads_is_not_exported(small_model, tmp_path):
    values = small_model.read_bytes()[20:]
    (tmp_path / "x.weights").write_bytes(bytes(20) + values)
    cfg, out = small_model.with_suffix(".cfg"), tmp_path / "out" / "x.weights"
    yolokit.export(tmp_path / "x.weights", out=out, cfg=cfg)
    assert out.read_bytes() == struct.pack("<3iQ", 0, 2, 5, 0) + values

import gc
import itertools
import os
import subprocess
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest

import yolokit
from tests.support.models import conv, head, net, write_model
from tests.support.pictures import scene
from tests.support.references import darknet_rows, our_rows
from yolokit.formats.onnx_emitter import engine_onnx
from yolokit.infer.engines import openvino
from yolokit.infer.engines.compile_cache import without_cache

# Each thread's first call comes at the same moment, in a process that has made no tensor yet.
FIRST_CALLS = """
import sys, threading, numpy, yolokit
detector = yolokit.load(sys.argv[1], engine="openvino", threads=2).for_throughput()
sys.setswitchinterval(1e-6)
together = threading.Barrier(8)
def call():
    together.wait()
    detector(numpy.zeros((64, 96, 3), "uint8"))
threads = [threading.Thread(target=call) for _ in range(8)]
[thread.start() for thread in threads]
[thread.join() for thread in threads]
print(detector.engine.description)
"""


def first_calls(weights, cache, **environment):
    environment = {**os.environ, "YOLOKIT_CACHE": str(cache), **environment}
    command = [sys.executable, "-c", FIRST_CALLS, weights]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
    return done.stdout


def test_a_limited_instruction_set_gets_float32_and_its_own_cache_entries(small_model, tmp_path):
    first_calls(small_model, tmp_path)
    assert "float32" in first_calls(small_model, tmp_path, ONEDNN_MAX_CPU_ISA="AVX2")
    assert len(list((tmp_path / "compiled").iterdir())) == 4


def test_without_cache_neither_reads_nor_writes(small_model, tmp_path, monkeypatch):
    monkeypatch.setenv("YOLOKIT_CACHE", str(tmp_path))
    yolokit.load(small_model, engine="openvino", threads=2)
    (entry,) = (tmp_path / "compiled").iterdir()
    entry.write_bytes(b"damaged, which a reader would remove")
    with without_cache():
        yolokit.load(small_model, engine="openvino", threads=2).for_throughput()
    assert [path.read_bytes()[:7] for path in entry.parent.iterdir()] == [b"damaged"]
    yolokit.load(small_model, engine="openvino", threads=2)
    assert b"damaged" not in [path.read_bytes()[:7] for path in entry.parent.iterdir()]


@pytest.mark.parametrize("failing", [1, 3, 5, 9, 14, 20])
def test_a_write_that_fails_once_leaves_no_entry_that_is_used(
    small_model, tmp_path, monkeypatch, failing
):
    def export_badly(compiled, file):
        def write(data):
            if next(calls) == failing:
                raise OSError("the disk is full")
            return file.write(data)

        export(compiled, SimpleNamespace(write=write, seek=file.seek))

    export, calls, pixels = openvino._export, itertools.count(1), scene(96, 64)
    monkeypatch.setenv("YOLOKIT_CACHE", str(tmp_path))
    monkeypatch.setattr(openvino, "_export", export_badly)
    first = yolokit.load(small_model, engine="openvino")
    (entry,) = (tmp_path / "compiled").iterdir()
    cut_size = entry.stat().st_size
    second = yolokit.load(small_model, engine="openvino")
    assert entry.stat().st_size > cut_size
    np.testing.assert_array_equal(our_rows(second, pixels), our_rows(first, pixels))


def test_engines_are_freed_without_the_cycle_collector(small_model):
    gc.disable()
    try:
        engine = yolokit.load(small_model, engine="openvino", threads=2).engine
        references = weakref.ref(engine), weakref.ref(engine.for_throughput().for_throughput())
        del engine
        assert [reference() for reference in references] == [None, None]
    finally:
        gc.enable()


# Tiles of 4, whole and cut short; then a map so small that it gets tiles of 2.
@pytest.mark.parametrize(("width", "height"), [(32, 32), (52, 26), (30, 46), (22, 14)])
def test_winograd_convolutions_and_the_layers_between_match_darknet(tmp_path, width, height):
    block = conv(136, size=1) + conv(128) + "[shortcut]\nfrom=-4\n[route]\nlayers=-1,-3,0\n"
    cfg = net(width, height) + conv(128, stride=2) + conv(136) + block + head()
    weights, pixels = write_model(tmp_path / "x.weights", cfg), scene(width, height)
    detector = yolokit.load(weights, engine="openvino", precision="float32")
    graph = engine_onnx(detector.model, winograd=True).graph
    assert sum(node.op_type == "Conv" for node in graph.node) == 1  # the first
    expected = darknet_rows(weights, pixels)
    np.testing.assert_allclose(our_rows(detector, pixels), expected, rtol=5e-3, atol=5e-3)


def test_openvinos_converter_is_imported_only_when_asked_for():
    script = """
import sys, yolokit.infer.engines.openvino
assert "openvino.tools.ovc" not in sys.modules
from openvino import convert_model
assert convert_model is sys.modules["openvino.tools.ovc"].convert_model
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)

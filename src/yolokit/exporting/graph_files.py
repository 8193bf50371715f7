"""ONNX and OpenVINO files: writing them, and running them as another program would."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeAlias

import onnx

from yolokit.core.arrays import Floats
from yolokit.formats.exported import OPENVINO_SECTION, open_openvino
from yolokit.formats.runtimes import import_openvino, onnx_session

Runner: TypeAlias = Callable[[Floats], dict[str, Floats]]
"""From [batch, channels, height, width] images to a graph's outputs, by name."""


def write_onnx(path: Path, proto: onnx.ModelProto) -> None:
    """Write a graph that passes ONNX's own checker."""
    path.write_bytes(proto.SerializeToString())
    onnx.checker.check_model(path, full_check=True)


def write_openvino(path: Path, proto: onnx.ModelProto) -> None:
    """Write the graph as `path` and a .bin beside it, with the same metadata."""
    openvino = import_openvino()
    network = openvino.Core().read_model(proto.SerializeToString())
    for entry in proto.metadata_props:
        network.set_rt_info(entry.value, [OPENVINO_SECTION, entry.key])
    try:
        openvino.save_model(network, path, compress_to_fp16=False)
    except RuntimeError as error:  # which is how it reports a full disk
        raise OSError(str(error).strip().splitlines()[-1]) from error


def onnx_runner(content: bytes, threads: int) -> Runner:
    """A serialised graph in ONNX Runtime."""
    session = onnx_session(content, threads)
    names = [output.name for output in session.get_outputs()]
    return lambda images: dict(zip(names, session.run(None, {"images": images}), strict=True))


def file_runner(path: Path, threads: int, inner: Sequence[str] = ()) -> Runner:
    """A written file in its own runtime, in float32. It also gives the `inner` values."""
    if path.suffix.lower() == ".onnx":
        # Protobuf merges messages that are joined, so the file itself is run as it is.
        more = onnx.GraphProto(output=[onnx.ValueInfoProto(name=name) for name in inner])
        return onnx_runner(
            path.read_bytes() + onnx.ModelProto(graph=more).SerializeToString(), threads
        )
    network = open_openvino(path)
    network.add_outputs(list(inner))
    config = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    compiled = import_openvino().Core().compile_model(network, "CPU", config)
    return lambda images: {
        name: values for port, values in compiled(images).items() for name in port.names
    }

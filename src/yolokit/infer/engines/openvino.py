"""The default engine on a CPU."""

import contextlib
import io
import os
import re
from collections import deque
from functools import cache, partial
from threading import Lock, RLock
from typing import Any, BinaryIO

from yolokit.core.arrays import Pixels
from yolokit.core.errors import YolokitError
from yolokit.core.model import Model
from yolokit.core.scoring import Survivors, select_survivors
from yolokit.formats.runtimes import import_openvino
from yolokit.infer.engines.base import Engine, EngineOptions
from yolokit.infer.engines.compile_cache import cache_key, read_cached, write_cached

ov = import_openvino()

_TYPES = {"float32": "f32", "bfloat16": "bf16", "float16": "f16"}
_CAPABILITIES = {"float32": "FP32", "bfloat16": "BF16", "float16": "FP16"}
# These hold the CPU to an older instruction set. OpenVINO's capabilities reflect only the last.
_ISA_LIMITS = ("ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "OV_CPU_MAX_ISA")
_WITHOUT_16_BITS = re.compile("SSE41|AVX|AVX2.*|AVX512_CORE(_VNNI)?", re.IGNORECASE)
# OpenVINO's bindings fill C++ statics on first use, and let go of the GIL meanwhile. A second
# thread would then wait for the static while holding the GIL, and neither would ever go on.
_first_use = RLock()


@cache
def _core() -> Any:
    return ov.Core()


class OpenVinoEngine(Engine):
    """Compiled for one image at a time on all threads, or with `streams` side by side."""

    def __init__(self, model: Model, options: EngineOptions, streams: int = 1) -> None:
        super().__init__(model, options)
        precision = _choose_precision(options.precision)
        self.description = f"openvino, cpu, {self._arithmetic(precision)}"
        config = {
            "INFERENCE_PRECISION_HINT": _TYPES[precision],
            "NUM_STREAMS": streams,
            "INFERENCE_NUM_THREADS": options.threads or 0,
            "ENABLE_CPU_PINNING": False,  # our own threads and other programs share the cores
        }
        self._compiled, self._backing = _compile(model, config)
        self._idle_requests = deque([self._new_request()])
        self._has_run = False
        self._is_final = streams == self.threads  # nothing is left to compile for throughput
        self._side_by_side: Engine | None = None
        self._compiling = Lock()

    def __call__(self, pixels: Pixels, floor: float) -> Survivors:
        if not self._has_run:
            with _first_use:
                if not self._has_run:
                    survivors, self._has_run = self._run(pixels, floor), True
                    return survivors
        return self._run(pixels, floor)

    def for_throughput(self) -> Engine:
        with self._compiling:
            if not self._is_final:
                with contextlib.suppress(YolokitError):  # the weights file has gone or changed
                    self._side_by_side = OpenVinoEngine(self.model, self.options, self.threads)
                self._is_final = True
        return self._side_by_side or self

    def _run(self, pixels: Pixels, floor: float) -> Survivors:
        try:
            request, input_buffer, output_buffer = lent = self._idle_requests.pop()
        except IndexError:
            request, input_buffer, output_buffer = lent = self._new_request()
        input_buffer[:] = pixels
        request.infer(share_outputs=True)
        survivors = select_survivors(output_buffer, floor)
        self._idle_requests.append(lent)
        return survivors

    def _new_request(self) -> tuple[Any, Pixels, Any]:
        with _first_use:
            request = self._compiled.create_infer_request()
            return request, request.get_input_tensor().data[0], request.get_output_tensor().data[0]


def _isa_limits() -> list[str]:
    return [os.environ.get(name, "") for name in _ISA_LIMITS]


def _choose_precision(asked: str) -> str:
    is_held_back = any(map(_WITHOUT_16_BITS.fullmatch, _isa_limits()))
    native = ["FP32"] if is_held_back else _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
    if asked == "auto":
        return "bfloat16" if "BF16" in native else "float32"
    if _CAPABILITIES[asked] not in native:
        raise YolokitError(f"this CPU has no {asked} arithmetic", "Use --precision auto")
    return asked


def _compile(model: Model, config: dict[str, Any]) -> tuple[Any, object]:
    """The compiled model, and the memory that it reads from but does not keep alive."""
    core = _core()
    cpu = [
        core.get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    ]
    key = cache_key(model, config, ov.get_version(), cpu, _isa_limits())
    if key and (blob := read_cached(key)) is not None:
        with _first_use:
            tensor = ov.Tensor(blob, shared_memory=True)
        with contextlib.suppress(RuntimeError):
            return core.import_model(tensor, "CPU", config), blob
    in_float32 = config["INFERENCE_PRECISION_HINT"] == _TYPES["float32"] and not model.int8
    compiled = core.compile_model(_network(model, winograd=in_float32), "CPU", config)
    if key:
        write_cached(key, partial(_export, compiled))
    return compiled, None


def _export(compiled: Any, file: BinaryIO) -> None:
    """OpenVINO writes only to a BytesIO, which for yolov3 would cost a second and 500 MB.

    It hides a failed write, but then leaves its header empty, so that the import fails.
    """
    stream = io.BytesIO()
    vars(stream).update(write=file.write, seek=file.seek)
    compiled.export_model(stream)


def _network(model: Model, *, winograd: bool) -> Any:
    # Imported only now: loading onnx takes longer than all the rest of a warm start.
    from yolokit.formats.onnx_emitter import KernelsApart, engine_onnx

    builder = KernelsApart()
    graph = engine_onnx(model, builder, winograd=winograd)
    network = _core().read_model(graph.SerializeToString())
    pixels, *kernels = network.get_parameters()
    with _first_use:
        for kernel in kernels:
            values = builder.kernels.pop(kernel.get_friendly_name())
            kernel.output(0).replace(ov.op.Constant(values).output(0))
    return ov.Model(network.get_results(), [pixels])

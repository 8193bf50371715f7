"""`yolokit.load`: picks the engine for a model, and hands it to a detector."""

from ctypes import CDLL
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from yolokit.api.models import open_model, require_weights
from yolokit.api.options import LoadOptions, take_fields
from yolokit.core.errors import require, require_installed
from yolokit.core.files import Place
from yolokit.core.model import Model
from yolokit.infer.detector import Detector
from yolokit.infer.engines.base import Engine, EngineOptions
from yolokit.infer.settings import DetectSettings

# In order of preference on a CPU. The keys are also the libraries' import names.
_ENGINES = {
    "openvino": ("yolokit.infer.engines.openvino", "OpenVinoEngine"),
    "onnxruntime": ("yolokit.infer.engines.onnxruntime", "OnnxRuntimeEngine"),
    "torch": ("yolokit.nn.engine", "TorchEngine"),
}


def load(model: Place, **options: Any) -> Detector:
    """Open a model for detection.

    Args:
        model: a model file, or the name of a published one, which is downloaded once.
        options: `cfg`, `names`, `anchor_file`, `size`, `resize`, `engine`, `precision`,
            `device` and `threads` (see `LoadOptions`); and defaults for `conf`, `iou`,
            `multi_label`, `classes` and `max_detections` (see `DetectSettings`).
    """
    loading = take_fields(LoadOptions, options)
    settings = DetectSettings(**options)
    opened = require_weights(open_model(model, loading, int8=True), model)
    return Detector(open_engine(opened, loading), settings)


def as_detector(model: Place | Detector, options: dict[str, Any]) -> Detector:
    """`load` a model, or apply the options to a detector that is already loaded."""
    if isinstance(model, Detector):
        return model.with_settings(**options)
    return load(model, **options)


def open_engine(model: Model, options: EngineOptions) -> Engine:
    """The engine that the options name, or the fastest one installed."""
    device = "cpu" if model.int8 and options.device == "auto" else options.device
    name = _fastest_engine(device) if options.engine == "auto" else options.engine
    require(
        name != "torch" or model.int8 is None,
        "an INT8 model runs on the CPU only, in OpenVINO or ONNX Runtime",
        "Give the model that it was made from",
    )
    require(
        name == "torch" or options.device in ("auto", "cpu"),
        f"the {name} engine runs on the CPU only, not on {options.device!r}",
        "Use --engine torch",
    )
    require_installed(name, "this engine")
    module, kind = _ENGINES[name]
    return getattr(import_module(module), kind)(model, options)


def _fastest_engine(device: str) -> str:
    if device not in ("auto", "cpu") or (device == "auto" and _has_cuda()):
        return "torch"
    return next(filter(find_spec, _ENGINES), "openvino")


def _has_cuda() -> bool:
    """Importing torch takes seconds, so it is asked only where NVIDIA's driver is present."""
    for driver in ("libcuda.so.1", "nvcuda.dll"):
        try:
            CDLL(driver)
        except OSError:
            continue
        return bool(find_spec("torch")) and import_module("torch").cuda.is_available()
    return False

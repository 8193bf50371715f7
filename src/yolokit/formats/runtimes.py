"""The two libraries that read ONNX, set up alike for the engines and for export."""

import sys
from importlib import import_module
from typing import Any

from yolokit.core.errors import require_installed

_CONVERTER = "openvino.tools.ovc"
_ERRORS_ONLY = 3


def onnx_session(content: bytes, threads: int) -> Any:
    """A serialised graph in ONNX Runtime, on the CPU."""
    import onnxruntime

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = threads, _ERRORS_ONLY
    # Between runs, spinning workers would take the cores that decode the next image.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(content, settings, providers=["CPUExecutionProvider"])


def import_openvino() -> Any:
    """The module without its model converter, which would take a tenth of a warm start.

    Its `convert_model` is still there for others, on first use.
    """
    require_installed("openvino", "an OpenVINO model")  # some processors have no wheel
    if "openvino" in sys.modules:
        return import_module("openvino")
    # OpenVINO takes this to mean that it is not installed.
    sys.modules[_CONVERTER] = None  # type: ignore[assignment]
    try:
        openvino = import_module("openvino")
    finally:
        del sys.modules[_CONVERTER]
    vars(openvino).setdefault("__getattr__", _late_attribute)
    return openvino


def _late_attribute(name: str) -> Any:
    if name != "convert_model":
        raise AttributeError(f"module 'openvino' has no attribute {name!r}")
    return import_module(_CONVERTER).convert_model

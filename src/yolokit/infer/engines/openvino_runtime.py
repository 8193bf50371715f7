"""OpenVINO, imported without its model converter, which would take a tenth of a warm start."""

import sys
from importlib import import_module
from typing import Any

_CONVERTER = "openvino.tools.ovc"


def import_openvino() -> Any:
    """The `openvino` module. Its `convert_model` is still there for others, on first use."""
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

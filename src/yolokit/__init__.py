"""YOLOv3 and its Darknet family: check a dataset, train, evaluate, detect, explain, export."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from yolokit.core.telemetry import turn_off_telemetry

turn_off_telemetry()

# Each public name and its module, which is imported on first use: `import yolokit` stays instant.
_PUBLIC = {
    "load": "api.loading",
    "info": "api.inspection",
    "bench": "api.inspection",
    "detect": "api.detection",
    "train": "api.training",
    "demo": "api.demo",
    "build_targets": "training.classic",
    "evaluate": "api.evaluation",
    "explain": "api.explanation",
    "serve": "web.server",
    "open_dataset": "api.datasets",
    "check": "api.datasets",
    "convert": "api.datasets",
    "anchors": "api.datasets",
    "export": "api.exporting",
    "Detector": "infer.detector",
    "Detections": "infer.detections",
    "TrackCounts": "infer.counting",
    "YolokitError": "core.errors",
    "Head": "core.heads",
    "decode": "core.scoring",
    "letterbox": "core.letterbox",
    "nms": "core.nms",
}
__all__ = list(_PUBLIC)

if TYPE_CHECKING:
    from yolokit.api.datasets import anchors as anchors
    from yolokit.api.datasets import check as check
    from yolokit.api.datasets import convert as convert
    from yolokit.api.datasets import open_dataset as open_dataset
    from yolokit.api.demo import demo as demo
    from yolokit.api.detection import detect as detect
    from yolokit.api.evaluation import evaluate as evaluate
    from yolokit.api.explanation import explain as explain
    from yolokit.api.exporting import export as export
    from yolokit.api.inspection import bench as bench
    from yolokit.api.inspection import info as info
    from yolokit.api.loading import load as load
    from yolokit.api.training import train as train
    from yolokit.core.errors import YolokitError as YolokitError
    from yolokit.core.heads import Head as Head
    from yolokit.core.letterbox import letterbox as letterbox
    from yolokit.core.nms import nms as nms
    from yolokit.core.scoring import decode as decode
    from yolokit.infer.counting import TrackCounts as TrackCounts
    from yolokit.infer.detections import Detections as Detections
    from yolokit.infer.detector import Detector as Detector
    from yolokit.training.classic import build_targets as build_targets
    from yolokit.web.server import serve as serve


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module 'yolokit' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"yolokit.{_PUBLIC[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *_PUBLIC})

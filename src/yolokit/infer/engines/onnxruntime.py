"""The engine for CPUs that OpenVINO does not serve."""

import onnxruntime

from yolokit.core.arrays import Pixels
from yolokit.core.errors import require
from yolokit.core.model import Model
from yolokit.core.scoring import Survivors, select_survivors
from yolokit.formats.onnx_emitter import engine_onnx
from yolokit.infer.engines.base import Engine, EngineOptions

_ERRORS_ONLY = 3


class OnnxRuntimeEngine(Engine):
    def __init__(self, model: Model, options: EngineOptions) -> None:
        super().__init__(model, options)
        self.description = f"onnxruntime, cpu, {self._arithmetic('float32')}"
        require(
            options.precision in ("auto", "float32"),
            f"ONNX Runtime has no {options.precision} convolutions on a CPU",
            "Use --precision auto, or another engine",
        )
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = self.threads
        settings.log_severity_level = _ERRORS_ONLY
        # Between runs, spinning workers would take the cores that decode the next image.
        settings.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            engine_onnx(model).SerializeToString(), settings, providers=["CPUExecutionProvider"]
        )

    def __call__(self, pixels: Pixels, floor: float) -> Survivors:
        (logits,) = self._session.run(None, {"pixels": pixels[None]})
        return select_survivors(logits[0], floor)

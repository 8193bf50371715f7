"""The engine for CPUs that OpenVINO does not serve."""

from yolokit.core.arrays import Pixels
from yolokit.core.errors import require
from yolokit.core.model import Model
from yolokit.core.scoring import Survivors, select_survivors
from yolokit.formats.onnx_emitter import engine_onnx
from yolokit.formats.runtimes import onnx_session
from yolokit.infer.engines.base import Engine, EngineOptions


class OnnxRuntimeEngine(Engine):
    def __init__(self, model: Model, options: EngineOptions) -> None:
        super().__init__(model, options)
        self.description = f"onnxruntime, cpu, {self._arithmetic('float32')}"
        require(
            options.precision in ("auto", "float32"),
            f"ONNX Runtime has no {options.precision} convolutions on a CPU",
            "Use --precision auto, or another engine",
        )
        self._session = onnx_session(engine_onnx(model).SerializeToString(), self.threads)

    def __call__(self, pixels: Pixels, floor: float) -> Survivors:
        (logits,) = self._session.run(None, {"pixels": pixels[None]})
        return select_survivors(logits[0], floor)

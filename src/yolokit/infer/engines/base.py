"""What every engine offers: prepared pixels in, the raw logits of likely candidates out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

from yolokit.core.arrays import Pixels
from yolokit.core.errors import require
from yolokit.core.model import Model
from yolokit.core.parallel import available_cores
from yolokit.core.scoring import Survivors

EngineName: TypeAlias = Literal["auto", "openvino", "onnxruntime", "torch"]
Precision: TypeAlias = Literal["auto", "float32", "bfloat16", "float16"]


@dataclass(frozen=True, kw_only=True)
class EngineOptions:
    """Where and how the network is computed.

    Attributes:
        engine: The runtime. auto is OpenVINO on a CPU and torch on a GPU.
        precision: auto is bfloat16 on a CPU that has it, float16 on CUDA, and else float32.
        device: cpu, cuda, cuda:N or mps. auto is a CUDA GPU if torch can use one.
        threads: CPU threads to use. The default is every core.
    """

    engine: EngineName = "auto"
    precision: Precision = "auto"
    device: str = "auto"
    threads: int | None = None

    def __post_init__(self) -> None:
        for value, choices in [(self.engine, EngineName), (self.precision, Precision)]:
            require(value in get_args(choices), f"{value!r} is not one of {get_args(choices)}")
        require(self.threads is None or 0 < self.threads <= 1024, "threads must be 1 to 1024")


class Engine(ABC):
    """A model made ready to run. Threads may share one; a pickled one is built anew."""

    description: str  # the runtime, device and precision really used

    def __init__(self, model: Model, options: EngineOptions) -> None:
        self.model = model
        self.options = options
        self.threads = options.threads or available_cores()

    @abstractmethod
    def __call__(self, pixels: Pixels, floor: float) -> Survivors:
        """Run [height, width, channels] pixels of the model's size.

        Returns float32 numpy logits for the candidates whose objectness logit exceeds `floor`.
        """

    def _arithmetic(self, floats: str) -> str:
        """For `description`: the number formats that the layers compute in."""
        return f"int8 and {floats}" if self.model.int8 else floats

    def for_throughput(self) -> "Engine":
        """The same network, arranged for many calls at once instead of the quickest single one."""
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.options)

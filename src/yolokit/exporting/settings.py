"""What an export makes. Importing this is light."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, get_args

from yolokit.core.errors import UsageError, require

Target: TypeAlias = Literal["onnx", "openvino", "darknet", "safetensors"]
Outputs: TypeAlias = Literal["raw", "decoded", "nms"]

SUFFIXES: dict[Target, str] = {
    "onnx": ".onnx",
    "openvino": ".xml",
    "darknet": ".weights",
    "safetensors": ".safetensors",
}
_MAX_BATCH = 1024


@dataclass(frozen=True, kw_only=True)
class GraphForm:
    """The inputs and outputs of an ONNX or OpenVINO file.

    Attributes:
        outputs: raw is each head's logits, decoded is all boxes and scores, nms is detections.
        batch: The images that the file takes at once.
        dynamic_batch: Take any number of images at once.
        dynamic_size: Take any width and height that fit the network.
        conf: With --outputs nms, the score to exceed.
        iou: With --outputs nms, the overlap above which the worse box goes.
        multi_label: With --outputs nms, keep every class of a box that passes.
    """

    outputs: Outputs = "decoded"
    batch: int = 1
    dynamic_batch: bool = False
    dynamic_size: bool = False
    conf: float = 0.25
    iou: float = 0.45
    multi_label: bool = False

    def __post_init__(self) -> None:
        choices = get_args(Outputs)
        require(self.outputs in choices, f"outputs={self.outputs!r} is not one of {choices}")
        require(0 < self.batch <= _MAX_BATCH, f"batch must be 1 to {_MAX_BATCH}")
        require(self.batch == 1 or not self.dynamic_batch, "a batch is either fixed or dynamic")
        require(0 <= self.conf <= 1 and 0 <= self.iou <= 1, "conf and iou must be 0 to 1")
        defaults = GraphForm.conf, GraphForm.iou, GraphForm.multi_label
        require(
            self.outputs == "nms" or (self.conf, self.iou, self.multi_label) == defaults,
            "conf, iou and multi_label are built only into a file that has NMS inside",
            "Add --outputs nms",
        )


def choose_target(to: Target | None, out: Path) -> Target:
    """The format asked for, or else the one that the file's suffix names. They must agree."""
    by_suffix = {suffix: target for target, suffix in SUFFIXES.items()}.get(out.suffix.lower())
    target = to or by_suffix
    if target is None or target not in SUFFIXES:
        raise UsageError("no known format is named", f"Give --to {'|'.join(SUFFIXES)}")
    remedy = f"Give --out a name that ends in {SUFFIXES[target]}"
    require(target == by_suffix, f"{out} is no name for the {target} format's main file", remedy)
    return target

"""bubbliiiing/yolo3-pytorch's checkpoints: YOLOv3 under that project's names."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from yolokit.core.errors import YolokitError
from yolokit.core.model import Model
from yolokit.formats import architectures
from yolokit.formats.darknet import read_bare_cfg
from yolokit.formats.state_dict import StateDict, Unit, filled
from yolokit.formats.translate import translate_cfg


def from_bubbliiiing(state: StateDict, path: Path, cfg: Path | None) -> Model:
    """The model in the tensors of the file at `path`."""
    if "conv1.weight" in state:  # a backbone saved by itself
        state = {f"backbone.{key}": tensor for key, tensor in state.items()}
    model = read_bare_cfg(cfg) if cfg else translate_cfg(architectures.yolov3())
    layers, units = [layer for layer, _ in model.graph.convolutions()], list(_units())
    if len(layers) != len(units):
        cause = f"has {len(layers)} convolutions, and the checkpoint's network has {len(units)}"
        raise YolokitError(cause, "Leave out --cfg: the network is yolov3", file=cfg)
    model = replace(model, preprocessing=replace(model.preprocessing, interpolation="bicubic"))
    return filled(model, state, dict(zip(layers, units, strict=True)), path)


def _units() -> Iterator[Unit]:
    """In the order of yolov3.cfg's convolutions."""
    yield Unit("backbone.conv1", "backbone.bn1")
    for stage, blocks in enumerate((1, 2, 8, 8, 4), 1):
        yield Unit(f"backbone.layer{stage}.ds_conv", f"backbone.layer{stage}.ds_bn")
        for block in range(blocks):
            prefix = f"backbone.layer{stage}.residual_{block}"
            yield from (Unit(f"{prefix}.conv{half}", f"{prefix}.bn{half}") for half in (1, 2))
    for neck in ("last_layer0", "last_layer1", "last_layer2"):
        joint = [] if neck == "last_layer0" else [f"{neck}_conv"]
        for prefix in [*joint, *(f"{neck}.{number}" for number in range(6))]:
            yield Unit(f"{prefix}.conv", f"{prefix}.bn")
        yield Unit(f"{neck}.6", "")

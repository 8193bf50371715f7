"""`yolov3-mobilenetv4`: three YOLOv3 heads on MobileNetV4-conv-small, as an ordinary cfg."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load_file

from yolokit.core.errors import YolokitError
from yolokit.core.model import Model
from yolokit.formats.architectures import YOLOV3_ANCHORS
from yolokit.formats.cfg_writer import CfgWriter
from yolokit.formats.download import Published, find_offline
from yolokit.formats.translate import translate_cfg

NAME = "yolov3-mobilenetv4"
REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
_FILE = Published(
    "model.safetensors",
    15_223_016,
    "7a7102ec18f62bbfb555b6fe829bbb5af749516b84174926c29ffdfdfc03aec4",
    (),
)
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_BATCH_NORM_KEYS = {
    "gamma": "weight",
    "bias": "bias",
    "mean": "running_mean",
    "variance": "running_var",
}
_NECK_WIDTHS = (192, 128, 96)


class _Block(NamedTuple):
    """A universal inverted bottleneck. A kernel size of 0 leaves that convolution out."""

    start_size: int
    middle_size: int
    expansion: int
    stride: int = 1


# Each stage's number in timm, its output channels, and its blocks.
_STAGES = [
    (2, 96, [_Block(5, 5, 3, 2), *[_Block(0, 3, 2)] * 4, _Block(3, 0, 4)]),
    (
        3,
        128,
        [
            _Block(3, 3, 6, 2),
            _Block(5, 5, 4),
            _Block(0, 5, 4),
            _Block(0, 5, 3),
            *[_Block(0, 3, 4)] * 2,
        ],
    ),
]


def write_cfg(classes: int = 80) -> tuple[str, dict[int, tuple[str, str]], list[int]]:
    """The cfg, each backbone layer's convolution and norm in timm, and the neck's inputs."""
    cfg = CfgWriter(416)
    # ImageNet's normalisation is a layer: folded into the next, it would be wrong at the borders.
    cfg.add("convolutional", filters=3, size=1, activation="linear")
    sources = {cfg.conv(32, 3, 2, "relu"): ("conv_stem", "bn1")}
    for block, filters, size, stride in [
        ("0.0", 32, 3, 2),
        ("0.1", 32, 1, 1),
        ("1.0", 96, 3, 2),
        ("1.1", 64, 1, 1),
    ]:
        layer = cfg.conv(filters, size, stride, "relu")
        sources[layer] = f"blocks.{block}.conv", f"blocks.{block}.bn1"
    features, channels = [layer], 64
    for stage, filters, blocks in _STAGES:
        for number, bottleneck in enumerate(blocks):
            parts = _bottleneck(cfg, bottleneck, channels, filters)
            for part, position in parts.items():
                prefix = f"blocks.{stage}.{number}.{part}"
                sources[position] = f"{prefix}.conv", f"{prefix}.bn"
            layer, channels = cfg.shortcut(layer) if number else parts["pw_proj"], filters
        features.append(layer)
    features[-1] = cfg.conv(960, 1, 1, "relu")
    sources[features[-1]] = "blocks.4.0.conv", "blocks.4.0.bn1"
    _neck_and_heads(cfg, features, classes)
    return str(cfg), sources, features


def _bottleneck(cfg: CfgWriter, block: _Block, channels: int, filters: int) -> dict[str, int]:
    parts, wide = {}, channels * block.expansion
    if block.start_size:
        parts["dw_start"] = cfg.conv(channels, block.start_size, 1, "linear", groups=channels)
    parts["pw_exp"] = cfg.conv(wide, 1, 1, "relu")
    if block.middle_size:
        parts["dw_mid"] = cfg.conv(wide, block.middle_size, block.stride, "relu", groups=wide)
    parts["pw_proj"] = cfg.conv(filters, 1, 1, "linear")
    return parts


def _neck_and_heads(cfg: CfgWriter, features: list[int], classes: int) -> None:
    for level, width in zip((2, 1, 0), _NECK_WIDTHS, strict=True):
        trunk = cfg.conv(width, 1)
        cfg.conv(width, 5, groups=width)
        trunk = cfg.conv(width, 1)
        cfg.conv(width, 3, groups=width)
        cfg.conv(width, 1)
        cfg.head(range(3 * level, 3 * level + 3), YOLOV3_ANCHORS, classes)
        if level:
            cfg.join_finer(trunk, width // 2, features[level - 1])


def open_mobilenet(*, with_values: bool = True) -> Model:
    """The model with ImageNet weights in its backbone, and none after it."""
    text, sources, _ = write_cfg()
    model = translate_cfg(text, NAME)
    if not with_values:
        return model
    stored, scale = load_file(_fetch()), 1 / np.array(_IMAGENET_DEVIATION, np.float32)
    weights = {
        "0.kernel": np.diag(scale)[..., None, None],
        "0.bias": -scale * np.array(_IMAGENET_MEAN, np.float32),
    }
    for layer, (conv, norm) in sources.items():
        weights[f"{layer}.kernel"] = stored[f"{conv}.weight"]
        weights |= {
            f"{layer}.{ours}": stored[f"{norm}.{key}"] for ours, key in _BATCH_NORM_KEYS.items()
        }
    return replace(model, weights=weights)


def _fetch() -> Path:
    if offline := find_offline(_FILE):
        return offline
    remedy = (
        f"Put the {_FILE.name} of huggingface.co/{REPOSITORY} under a folder that "
        "YOLOKIT_MODELS names, or choose another --model"
    )
    try:
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        cached = try_to_load_from_cache(REPOSITORY, _FILE.name)
        path = Path(
            cached
            if isinstance(cached, str)
            else hf_hub_download(REPOSITORY, _FILE.name, token=False)
        )
    except Exception as error:  # the hub's client raises its HTTP library's many types
        cause = f"the backbone of {NAME} could not be downloaded ({type(error).__name__})"
        raise YolokitError(cause, remedy) from error
    if not _FILE.is_at(path):
        raise YolokitError("is not the published backbone (wrong checksum)", remedy, file=path)
    return path

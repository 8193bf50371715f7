"""Generated weights for any cfg, with activations that stay in a trained network's range."""

import math
from dataclasses import replace

import cv2
import numpy as np

from tests.support.pictures import scene
from yolokit.core.heads import FIRST_CLASS, OBJECTNESS
from yolokit.formats.translate import translate_cfg
from yolokit.formats.weights import write_weights


def conv(filters, size=3, stride=1, activation="leaky", more=""):
    options = f"filters={filters}\nsize={size}\nstride={stride}\nactivation={activation}"
    return f"[convolutional]\n{more}\nbatch_normalize=1\npad=1\n{options}\n"


def head(mask="0,1", more="", activation="linear"):
    return (
        f"[convolutional]\nfilters=16\nsize=1\nactivation={activation}\n"
        f"[yolo]\n{more}\nmask={mask}\nanchors=8,10, 16,12, 24,30, 44,36\nnum=4\nclasses=3\n"
    )


def net(width=96, height=64, channels=3):
    return f"[net]\nwidth={width}\nheight={height}\nchannels={channels}\n"


SMALL_CFG = (
    net()
    + conv(8, stride=2)
    + "[maxpool]\nsize=2\nstride=2\n"
    + conv(16, stride=2)
    + conv(16, stride=2)
    + conv(16, size=1)
    + "[shortcut]\nfrom=-2\n"
    + head("2,3")
    + "[route]\nlayers=-3\n[upsample]\nstride=2\n[route]\nlayers=-1,2\n"
    + conv(16)
    + head("0,1")
)


def with_generated_weights(model, images=None, objectness=-2.0, seed=0):
    """Random kernels, with batch norm statistics from a pass over RGB `images`.

    Each head's logits are scaled to a deviation of 1 (0.5 for boxes), about `objectness` or 0.
    """
    import torch

    from yolokit.nn.network import Network

    rng = np.random.default_rng(seed)
    shapes = model.graph.weight_shapes()
    model = replace(model, weights={name: _random(name, shapes[name], rng) for name in shapes})
    network = Network(model, frozen_layers=0).train()
    for layer in network.layers.values():
        layer.momentum = 1.0
    images = images or [scene(320, 240, seed) for seed in range(3)]
    batch = np.stack([cv2.resize(image, model.size) for image in images])
    with torch.no_grad():
        outputs = network.heads(
            torch.tensor(batch).permute(0, 3, 1, 2)[:, : model.graph.channels] / 255
        )
    weights = {name: tensor.numpy().copy() for name, tensor in network.layers.state_dict().items()}
    for name in weights:
        if name.endswith("variance"):  # keeps the epsilon, on which programs differ, negligible
            weights[name] += 0.01
    for value, output in zip(model.graph.outputs, outputs, strict=True):
        _standardise_head(weights, model.graph, value, output.numpy(), objectness)
    return replace(model, weights=weights)


def _random(name, shape, rng):
    if name.endswith("kernel"):
        return rng.standard_normal(shape, np.float32) / np.float32(math.sqrt(math.prod(shape[1:])))
    low, high = (-0.2, 0.6) if name.endswith("bias") else (0.4, 0.8)
    return rng.uniform(low, high, shape).astype(np.float32)


def _standardise_head(weights, graph, value, logits, objectness):
    layer = graph.nodes[value - 1].layer
    field = np.arange(logits.shape[1]) % (FIRST_CLASS + graph.classes)
    gain = np.where(field < OBJECTNESS, 0.5, 1) / logits.std(axis=(0, 2, 3))
    centred = weights[f"{layer}.bias"] - logits.mean(axis=(0, 2, 3))
    weights[f"{layer}.bias"][:] = centred * gain + objectness * (field == OBJECTNESS)
    weights[f"{layer}.kernel"] *= gain[:, None, None, None]


def write_model(path, cfg, names=None, **generation):
    """Write `path`, a .weights file, with its cfg and names beside it."""
    write_weights(path, with_generated_weights(translate_cfg(cfg), **generation))
    path.with_suffix(".cfg").write_text(cfg)
    if names:
        path.with_suffix(".names").write_text("\n".join(names) + "\n", encoding="utf-8")
    return path

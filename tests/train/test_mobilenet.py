import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np
import pytest
import torch

import yolokit
from tests.conftest import need
from tests.support.pictures import scene
from yolokit.formats import mobilenet
from yolokit.nn.network import Network

# timm imports torchvision, which it does not need for this and which has no wheel for CPU torch.
TIMM_FEATURES = """
import sys, numpy, torch
from unittest.mock import MagicMock
for part in ("", ".ops", ".ops.misc", ".transforms", ".transforms.functional", ".datasets", ".models", ".models.feature_extraction"):
    sys.modules["torchvision" + part] = MagicMock(FrozenBatchNorm2d=torch.nn.Identity, __spec__=None)
sys.modules["timm.data"] = MagicMock()
import timm
model = timm.create_model("mobilenetv4_conv_small.e2400_r224_in1k", pretrained=True, features_only=True).eval()
mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
with torch.no_grad():
    numpy.savez(sys.argv[2], *model((torch.tensor(numpy.load(sys.argv[1])) - mean) / deviation)[2:])
"""


def test_the_backbone_computes_timms_features(tmp_path):
    need(os.environ.get("CI") == "true" and find_spec("timm"), "CI=true, timm and a download")
    image = scene(160, 96).transpose(2, 0, 1)[None].astype(np.float32) / 255
    np.save(tmp_path / "image.npy", image)
    model, features = mobilenet.open_mobilenet(), mobilenet.write_cfg()[2]
    subprocess.run(
        [sys.executable, "-c", TIMM_FEATURES, tmp_path / "image.npy", tmp_path / "timm.npz"],
        check=True,
    )
    last_values = {node.layer: value for value, node in enumerate(model.graph.nodes, 1)}
    outputs = tuple(last_values[layer] for layer in features)
    backbone = replace(
        model, graph=replace(model.graph, nodes=model.graph.nodes[: outputs[-1]], outputs=outputs)
    )
    for ours, theirs in zip(
        Network(backbone).heads(torch.tensor(image)),
        np.load(tmp_path / "timm.npz").values(),
        strict=True,
    ):
        np.testing.assert_allclose(ours, theirs, atol=2e-3)


def test_it_is_an_ordinary_cfg_with_three_heads():
    assert [head["stride"] for head in yolokit.info(mobilenet.NAME)["heads"]] == [32, 16, 8]


def test_a_failed_download_never_falls_back_to_random_weights(job, tmp_path, monkeypatch):
    import huggingface_hub

    def fail(*arguments, **keywords):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", fail)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *arguments: None)
    with pytest.raises(
        yolokit.YolokitError, match=r"(?s)could not be downloaded.*--model takes yolov3,"
    ):
        yolokit.train(**job | {"model": mobilenet.NAME}, out=tmp_path)

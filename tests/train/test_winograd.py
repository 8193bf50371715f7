import pytest
import torch

from tests.support.models import conv, head, net, with_generated_weights
from yolokit.formats.translate import translate_cfg
from yolokit.nn import network, winograd


def outputs_and_gradients(model, images, training):
    layers = network.Network(model, frozen_layers=0).train(training)
    logits = layers(images)
    logits.square().mean().backward()
    return [logits, *(parameter.grad for parameter in layers.parameters())]


@pytest.mark.parametrize("training", [True, False], ids=["batch statistics", "fixed statistics"])
@pytest.mark.parametrize(("width", "height"), [(32, 32), (52, 26), (22, 14)])
def test_outputs_and_gradients_are_those_of_torchs_own_convolution(
    monkeypatch, width, height, training
):
    # A smooth activation, so that rounding cannot tip a gradient over a kink.
    layers = conv(128, stride=2, activation="swish") + conv(136, activation="swish")
    model = with_generated_weights(translate_cfg(net(width, height) + layers + head()))
    images = torch.rand(3, 3, height, width, generator=torch.Generator().manual_seed(0))
    calls, convolve = [], winograd.convolve
    monkeypatch.setattr(winograd, "convolve", lambda *given: calls.append(1) or convolve(*given))
    ours = outputs_and_gradients(model, images, training)
    monkeypatch.setattr(network, "plan_winograd", lambda *_: None)
    for mine, plain in zip(ours, outputs_and_gradients(model, images, training), strict=True):
        torch.testing.assert_close(mine, plain, rtol=0, atol=1e-3 * plain.abs().max().item())
    assert len(calls) == 1

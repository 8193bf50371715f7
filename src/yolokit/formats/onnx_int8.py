"""8-bit layers in ONNX's QDQ notation: the runtime fuses each with the conversions around it."""

import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.model import Step
from yolokit.formats.onnx_builder import OnnxBuilder

_LARGEST_BYTE = 127
_LARGEST_BIAS = 2**30


def quantise_kernel(kernel: Floats, bias: Floats, input_scale: float) -> tuple[Floats, Floats]:
    """A kernel's whole numbers from -127 to 127, and the [filters] scales that they count in."""
    scales = np.abs(kernel).max(axis=(1, 2, 3)) / _LARGEST_BYTE
    # The bias is added in units of both scales, and must fit an int32 even for a dead filter.
    scales = np.maximum(scales, np.abs(bias) / (input_scale * _LARGEST_BIAS)).clip(min=1e-12)
    return np.rint(kernel / scales[:, None, None, None]), scales


def emit_rounding(builder: OnnxBuilder, value: str, step: Step) -> str:
    """Add the trip of a value to bytes and back."""
    grid = builder.constant(step.scale), builder.constant(step.zero_point, np.uint8)
    return builder.add("DequantizeLinear", builder.add("QuantizeLinear", value, *grid), *grid)


def emit_int8_weights(
    builder: OnnxBuilder, layer: int, kernel: Floats, bias: Floats, input_scale: float
) -> list[str]:
    """Add a convolution's kernel as int8, and its bias as int32."""
    whole_kernel, scales = quantise_kernel(kernel, bias, input_scale)
    bias_scales = scales * input_scale
    return [
        builder.add(
            "DequantizeLinear",
            builder.constant(whole, dtype, f"{layer}.{name}"),
            builder.constant(units, name=f"{layer}.{name}.scale"),
            builder.constant(np.zeros(len(units)), dtype),
            axis=0,
        )
        for name, whole, units, dtype in [
            ("kernel", whole_kernel, scales, np.int8),
            ("bias", np.rint(bias / bias_scales), bias_scales, np.int32),
        ]
    ]

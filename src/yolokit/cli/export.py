"""`yolokit export`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from cyclopts import Parameter

import yolokit
from yolokit.cli.data_options import DataFlags
from yolokit.cli.options import ModelArgument, ModelFlags, keywords, print_text
from yolokit.exporting.settings import GraphForm, Target

if TYPE_CHECKING:
    from yolokit.api.quantising import Int8Trial


@Parameter(name="*", group="ONNX and OpenVINO")
@dataclass(frozen=True, kw_only=True)
class FormFlags(GraphForm):
    """`GraphForm`, as a group of flags."""


def command(
    model: ModelArgument,
    /,
    *,
    out: str,
    to: Target | None = None,
    int8: str | None = None,
    form: FormFlags | None = None,
    loading: ModelFlags | None = None,
    data: DataFlags | None = None,
) -> None:
    """Write a model for another runtime, and check the file against its source.

    Here --precision is the file's: float32 or float16.

    Args:
        out: The main file: x.onnx, x.xml, x.weights or x.safetensors. Companions go beside it.
        to: The format. The default follows the suffix of --out.
        int8: A dataset or a folder of images, on which to calibrate 8-bit arithmetic.
    """
    result = yolokit.export(model, to, out, int8=int8, **keywords(form, loading, data))
    for trial in result.int8:
        print_text(_describe(trial))
    if result.float_layers:
        print_text(
            f"Kept in float for accuracy: layers {', '.join(map(str, result.float_layers))}."
        )
    print_text(f"Wrote {', '.join(map(str, result.files))}.")
    print_text(
        f"Largest difference from the source: {result.score_difference:.2g} in score, "
        f"{result.box_difference:.2g} pixels in a box."
    )


def _describe(trial: "Int8Trial") -> str:
    ap = (
        "AP {:.2f} before, {:.2f} after; ".format(*(100 * ap for ap in trial.ap))
        if trial.ap
        else ""
    )
    times = "{:.2f} ms before, {:.2f} ms after".format(*trial.milliseconds)
    verdict = "" if trial.is_faster else " INT8 is no faster there on this CPU."
    return f"INT8 in {trial.engine}: {ap}{times}.{verdict}"

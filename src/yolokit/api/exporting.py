"""`yolokit.export`."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yolokit.api.models import open_model, require_weights
from yolokit.api.options import LoadOptions, take_fields
from yolokit.core.arrays import Pixels
from yolokit.core.errors import YolokitError, require
from yolokit.core.files import Place
from yolokit.core.model import Model
from yolokit.core.parallel import available_cores
from yolokit.data.options import DataOptions
from yolokit.exporting import verification
from yolokit.exporting.darknet_files import write_darknet
from yolokit.exporting.graph_files import write_onnx, write_openvino
from yolokit.exporting.onnx_graph import build_onnx
from yolokit.exporting.settings import GraphForm, Target, choose_target
from yolokit.exporting.staging import staged
from yolokit.exporting.verification import Difference
from yolokit.formats.checkpoint import write_checkpoint
from yolokit.infer.detector import Detector

if TYPE_CHECKING:
    from yolokit.api.quantising import Int8Trial
    from yolokit.data.dataset import Dataset

log = logging.getLogger(__name__)

_GRAPH_WRITERS = {"onnx": write_onnx, "openvino": write_openvino}
_MODEL_WRITERS = {"darknet": write_darknet, "safetensors": write_checkpoint}
# The error that a file may have, relative to a box's side or the best score. In 8 bits single
# values stray, so there the limit is on the mean.
_TOLERANCES = {"float32": 0.002, "float16": 0.15, "int8": 0.25}


@dataclass(frozen=True)
class Exported(PathLike[str]):
    """What an export wrote, and how it compared with its source. It serves as a path."""

    path: Path
    files: tuple[Path, ...]
    score_difference: float
    box_difference: float  # in pixels of the network's input
    int8: tuple["Int8Trial", ...] = ()
    float_layers: tuple[int, ...] = ()  # the convolutions that an INT8 file keeps in float

    def __fspath__(self) -> str:
        return str(self.path)


def export(
    model: Place | Detector,
    to: Target | None = None,
    out: Place | None = None,
    *,
    int8: "Place | Dataset | None" = None,
    **options: Any,
) -> Exported:
    """Write a model for another runtime. The file is kept only if it gives the source's results.

    Args:
        model: a model's name or file, or a `Detector`.
        to: onnx, openvino, darknet or safetensors. The default follows the suffix of `out`.
        out: the main file. Its companions go beside it.
        int8: a dataset or a folder of images, on which to calibrate 8-bit arithmetic.
        options: those of `GraphForm`, `load` and `open_dataset`. Here `precision` is the
            file's: float32 or float16.
    """
    form, data_options = take_fields(GraphForm, options), take_fields(DataOptions, options)
    loading = LoadOptions(**options)
    require(out is not None, "no file to write is named", "Give out=...")
    path = Path(out or "")
    target = choose_target(to, path)
    precision = _file_precision(target, form, loading.precision, int8 is not None)
    source = written = _open_source(model, loading, path)
    threads, images = loading.threads or available_cores(), verification.probe_images(source)
    trials: list[Int8Trial] = []
    with staged(path) as draft:
        if int8 is not None:
            from yolokit.api.quantising import quantise

            data = Path(int8) if isinstance(int8, str | PathLike) else int8
            written, trials, images = quantise(
                source, data, data_options, threads, for_onnx=target == "onnx"
            )
        if target in _GRAPH_WRITERS:
            _GRAPH_WRITERS[target](draft, build_onnx(written, form, half=precision == "float16"))
        else:
            _MODEL_WRITERS[target](draft, written)
        difference = _verify(draft, source, form, images, threads, precision)
        files = tuple(sorted(path.with_name(file.name) for file in draft.parent.iterdir()))
    _mention_nms(source, target, form)
    return Exported(path, files, *difference[:2], tuple(trials), _float_layers(written))


def _file_precision(target: Target, form: GraphForm, asked: str, int8: bool) -> str:
    require(asked != "bfloat16", "a file cannot be bfloat16", "Use float32 or float16")
    require(not (int8 and asked == "float16"), "a file is either INT8 or float16")
    precision = "int8" if int8 else "float16" if asked == "float16" else "float32"
    if target in _MODEL_WRITERS:
        remedy = "Export to onnx or openvino"
        require(precision == "float32", f"the {target} format cannot hold {precision}", remedy)
        require(form == GraphForm(), f"the {target} format has no batch, outputs or NMS", remedy)
    return precision


def _open_source(model: Place | Detector, loading: LoadOptions, out: Path) -> Model:
    if isinstance(model, Detector):
        unchanged = LoadOptions(precision=loading.precision, threads=loading.threads)
        require(loading == unchanged, "the model is loaded already", "Give its options to load")
        require(model.model.int8 is None, "an INT8 model cannot be exported again")
        return model.model
    if out.exists() and Path(model).exists() and out.samefile(model):
        raise YolokitError("is the source model itself", "Choose another --out", file=out)
    return require_weights(open_model(model, loading), model)


def _verify(
    draft: Path,
    source: Model,
    form: GraphForm,
    images: Sequence[Pixels],
    threads: int,
    precision: str,
) -> Difference:
    """The difference between a written file and its source. Raises if it is too large."""
    reopened = open_model(draft, LoadOptions(), int8=True)
    if draft.suffix.lower() in (".onnx", ".xml"):
        if form.dynamic_size and precision != "int8":
            source = verification.at_other_size(source)
            images = verification.probe_images(source)
        found = verification.run_file(draft, source, form, images, threads)
    else:
        found = verification.run_model(reopened, images, threads)
    difference = verification.compare(verification.run_model(source, images, threads), found)
    error = difference.typical if precision == "int8" else difference.worst
    if not error <= _TOLERANCES[precision]:
        cause = (
            f"the {precision} export differs from its source by {difference.score:.2g} in score "
            f"and {difference.pixels:.2g} pixels, so nothing was written"
        )
        raise YolokitError(cause, None if precision == "float32" else "Export it in float32")
    return difference


def _mention_nms(source: Model, target: Target, form: GraphForm) -> None:
    if target in _MODEL_WRITERS or (beta := source.graph.nms_beta) is None:
        return
    if form.outputs != "nms":
        log.info(
            "This model's NMS subtracts a distance term (exponent %g) from IoU. Plain NMS on "
            "these outputs drops a few more boxes; --outputs nms builds the model's own in.",
            beta,
        )
    elif source.preprocessing.resize == "letterbox":
        log.info("The NMS inside measures distances in the padded input, not in the image.")


def _float_layers(model: Model) -> tuple[int, ...]:
    convs = [layer for layer, _ in model.graph.convolutions()]
    return tuple(layer for layer in convs if model.int8 and layer not in model.int8.layers)

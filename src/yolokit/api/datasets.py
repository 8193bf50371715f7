"""`yolokit.open_dataset`, `check`, `convert` and `anchors`."""

from pathlib import Path
from typing import Any

from yolokit.api.models import open_model
from yolokit.api.options import LoadOptions, take_fields
from yolokit.core.errors import require
from yolokit.core.files import Place, write_atomically
from yolokit.core.model import Model
from yolokit.data.anchors import AnchorFit, fit_to_model
from yolokit.data.checks import Checkup, examine
from yolokit.data.conversion import WRITERS, require_vacant, write_dataset
from yolokit.data.dataset import Dataset
from yolokit.data.opening import Purpose, read_dataset
from yolokit.data.options import DataOptions, Target
from yolokit.data.splits import training_pool
from yolokit.reports.dataset_report import dataset_page

CHECK_REPORT = "check.html"
_DEFAULT_MODEL = "yolov3"  # only its cfg is used, and that is built in


def open_dataset(data: Place, **options: Any) -> Dataset:
    """Read a dataset's labels and the headers of its images. No pixel is decoded.

    Args:
        data: a folder or its index file, in any supported format.
        options: `images`, `format`, `class_list` and `pixels` (see `DataOptions`).
    """
    return read_dataset(Path(data), DataOptions(**options))


def as_dataset(data: Place | Dataset, options: DataOptions, purpose: Purpose = "train") -> Dataset:
    """`data` itself if it is open already."""
    if not isinstance(data, Dataset):
        return read_dataset(Path(data), options, purpose)
    require(
        options == DataOptions(), "the dataset is open already", "Give its options to open_dataset"
    )
    return data


def check(
    data: Place | Dataset, out: Place | None = None, model: Place | None = None, **options: Any
) -> Checkup:
    """Find what is wrong with a dataset, without changing it.

    Args:
        data: a folder or its index file.
        out: a folder in which to write the report, `check.html`.
        model: the model or cfg whose input size and anchors the boxes are held against.
        options: those of `open_dataset`; and `size`, `resize` and `cfg`, as for `load`.
    """
    reading = take_fields(DataOptions, options)
    network = _network(model, options)
    checkup = examine(as_dataset(data, reading), network)
    if out is not None:
        write_atomically(Path(out) / CHECK_REPORT, dataset_page(checkup))
    return checkup


def convert(data: Place, to: Target, out: Place, **options: Any) -> Dataset:
    """Write a dataset in another format, images included, and return what was written.

    Args:
        data: a folder or its index file.
        to: `yolo`, `voc` or `coco`.
        out: a new or empty folder.
        options: those of `open_dataset`.
    """
    require(to in WRITERS, f"to={to!r} is not one of {', '.join(WRITERS)}")
    require_vacant(Path(out))
    dataset = read_dataset(Path(data), DataOptions(**options), "convert")
    dataset.require_usable()
    write_dataset(dataset, to, Path(out))
    return dataset


def anchors(
    data: Place | Dataset, model: Place | None = None, count: int | None = None, **options: Any
) -> AnchorFit:
    """Fit anchors to the training boxes, and measure them against a model's own.

    Args:
        data: a folder or its index file.
        model: a model or a cfg. The default is YOLOv3 at 416.
        count: how many anchors to fit. The default is as many as the model has.
        options: those of `open_dataset`; and `size`, `resize` and `cfg`, as for `load`.
    """
    reading = take_fields(DataOptions, options)
    network = _network(model, options)
    dataset = as_dataset(data, reading)
    dataset.require_usable()
    return fit_to_model(dataset.splits[training_pool(dataset)], network, count)


def _network(model: Place | None, options: dict[str, Any]) -> Model:
    return open_model(model or _DEFAULT_MODEL, LoadOptions(**options), values=False)

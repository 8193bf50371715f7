"""`yolokit.explain`."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from yolokit.api.datasets import as_dataset
from yolokit.api.loading import as_detector
from yolokit.api.options import take_fields
from yolokit.core.errors import require
from yolokit.core.files import Place, safe_name
from yolokit.data.dataset import Dataset
from yolokit.data.options import DataOptions
from yolokit.explanation.funnel import Funnel
from yolokit.explanation.labels import Labels
from yolokit.explanation.page import render
from yolokit.explanation.trace import Trace
from yolokit.explanation.verdicts import Examiner, Verdict
from yolokit.infer.detections import Detections
from yolokit.infer.detector import Detector
from yolokit.media.frames import Frame
from yolokit.media.images import ImageLike
from yolokit.outputs.folder import RUN, open_output_folder
from yolokit.outputs.writer import owner_of

_WAIT_SECONDS = 5  # for the folder; another page is written in far less


@dataclass(frozen=True)
class Explanation:
    """One image's way through a detector."""

    html: str = field(repr=False)
    candidates: int
    above_threshold: int
    detections: Detections
    verdicts: list[Verdict]  # one for each labelled object
    path: Path | None  # where the page was written


def explain(
    model: Place | Detector,
    image: ImageLike,
    data: Place | Dataset | None = None,
    out: Place | None = None,
    **options: Any,
) -> Explanation:
    """Make a page that shows how each box came about, and why each labelled object was missed.

    Args:
        model: as for `load`, or a loaded detector.
        image: a path, bytes, a Pillow image or an RGB uint8 array.
        data: a dataset that holds the image, which must then be a path.
        out: a folder in which to write the page, named after the image.
        options: those of `load` and of `open_dataset`.
    """
    frame, reading = Frame.still(image), take_fields(DataOptions, options)
    require(data is None or frame.source, "labels are looked up by file", "Give the image's path")
    require(not options.get("tile"), "explain follows one pass of the network", "Leave out --tile")
    trace = Trace.record(as_detector(model, options), frame)
    funnel = Funnel.of(trace)
    labelled = None if data is None else _examine(funnel, as_dataset(data, reading, "run"))
    html = render(funnel, labelled)
    path = None if out is None else _write(html, frame, Path(out))
    above = trace.detector.propose(trace.survivors(trace.detector.settings.conf))
    verdicts = labelled[1] if labelled else []
    return Explanation(html, len(trace.logits), len(above.scores), trace.detect(), verdicts, path)


def _examine(funnel: Funnel, dataset: Dataset) -> tuple[Labels, list[Verdict]]:
    dataset.require_usable()
    labels = Labels.look_up(dataset, funnel.trace)
    return labels, list(map(Examiner(funnel, labels).verdict, range(len(labels.boxes))))


def _write(html: str, frame: Frame, out: Path) -> Path:
    stem = safe_name(Path(frame.source or "image").stem)
    owner = owner_of(frame.source) if frame.source else RUN
    with open_output_folder(out, _WAIT_SECONDS) as folder:
        return folder.write(stem, ".html", owner, html.encode(errors="backslashreplace"))

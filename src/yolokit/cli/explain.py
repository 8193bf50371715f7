"""`yolokit explain`."""

import logging
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

import yolokit
from yolokit.cli.data_options import DataFlags
from yolokit.cli.options import DetectFlags, ModelArgument, ModelFlags, keywords, print_text

log = logging.getLogger(__name__)


@Parameter(name="*", group="Detection")
@dataclass(frozen=True, kw_only=True)
class ExplainFlags(DetectFlags):
    """`DetectFlags` for a single pass of the network."""

    tile: Annotated[int | None, Parameter(show=False)] = None


def command(
    model: ModelArgument,
    image: str,
    /,
    *,
    out: str,
    data: str | None = None,
    reading: DataFlags | None = None,
    settings: ExplainFlags | None = None,
    loading: ModelFlags | None = None,
) -> None:
    """Make a page that shows how each box came about, and why each labelled object was missed.

    Args:
        image: The image to follow through the detector.
        out: A folder in which to write the page.
        data: A dataset that holds the image. It adds training targets and the cause of each miss.
    """
    from yolokit.infer.detections import describe

    result = yolokit.explain(model, image, data, out, **keywords(reading, settings, loading))
    print_text(
        f"{result.candidates:,} candidates, {result.above_threshold:,} above the threshold, "
        f"{len(result.detections):,} after NMS: {describe(result.detections.counts())}"
    )
    for verdict in result.verdicts:
        if verdict.cause != "found":
            remedy = f" Found with {verdict.flags}." if verdict.remedy else ""
            print_text(f"Missed {verdict.label} ({verdict.cause}). {verdict.sentence}{remedy}")
    log.info("The page is %s", result.path)

"""`yolokit detect`."""

import logging
from collections import Counter
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

import yolokit
from yolokit.cli.options import (
    DetectFlags,
    JsonFlag,
    ModelArgument,
    ModelFlags,
    keywords,
    print_json,
    print_table,
    print_text,
)
from yolokit.core.errors import require
from yolokit.outputs.settings import Outputs

log = logging.getLogger(__name__)


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class OutputFlags(Outputs):
    """`Outputs`, narrowed to the types that a command line can give."""

    out: str | None = None
    draw: Annotated[bool, Parameter(negative="--no-draw")] = True


def command(
    model: ModelArgument,
    /,
    *sources: str,
    json: JsonFlag = False,
    outputs: OutputFlags | None = None,
    settings: DetectFlags | None = None,
    loading: ModelFlags | None = None,
) -> int:
    """Find objects in photos and video.

    Args:
        sources: Images, videos, folders, globs, list files, camera numbers or RTSP addresses.
    """
    require(sources, "no source is given", "Name an image, a folder or a video after the model")
    show = print_json if json else _print_still
    summary = yolokit.detect(model, sources, on_record=show, **keywords(outputs, settings, loading))
    if not json and summary.images > 1:
        print_text(f"\nIn {summary.images} images or frames:")
        print_table(["class", "boxes"], summary.counts.most_common())
    if outputs and outputs.out and summary.images:
        log.info("The results are in %s", outputs.out)
    if summary.failures:
        log.error("%d of the inputs could not be read.", len(summary.failures))
    return bool(summary.failures)


def _print_still(record: dict[str, Any]) -> None:
    from yolokit.infer.detections import describe

    if record["frame"] is None:
        counts = Counter(found["label"] for found in record["detections"])
        print_text(f"{record['source']}: {describe(counts)}")

"""`yolokit detect`."""

import logging
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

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
from yolokit.infer.settings import TrackSettings
from yolokit.outputs.settings import Outputs

if TYPE_CHECKING:
    from yolokit.infer.counting import TrackCounts

log = logging.getLogger(__name__)


@Parameter(name="*", group="Output")
@dataclass(frozen=True, kw_only=True)
class OutputFlags(Outputs):
    """`Outputs`, narrowed to the types that a command line can give."""

    out: str | None = None
    draw: Annotated[bool, Parameter(negative="--no-draw")] = True


@Parameter(name="*", group="Tracking")
@dataclass(frozen=True, kw_only=True)
class TrackFlags(TrackSettings):
    """`TrackSettings`, narrowed to the types that a command line can give."""

    line: Annotated[list[str] | None, Parameter(allow_leading_hyphen=True, json_list=False)] = None


def command(
    model: ModelArgument,
    /,
    *sources: str,
    json: JsonFlag = False,
    outputs: OutputFlags | None = None,
    settings: DetectFlags | None = None,
    tracking: TrackFlags | None = None,
    loading: ModelFlags | None = None,
) -> int:
    """Find objects in photos and video.

    Args:
        sources: Images, videos, folders, globs, list files, camera numbers or RTSP addresses.
    """
    require(sources, "no source is given", "Name an image, a folder or a video after the model")
    show = print_json if json else _print_still
    options = keywords(outputs, settings, tracking, loading)
    summary = yolokit.detect(model, sources, on_record=show, **options)
    if not json and summary.images > 1:
        print_text(f"\nIn {summary.images} images or frames:")
        print_table(["class", "boxes"], summary.counts.most_common())
    for source, counts in summary.tracks:
        _print_tracks(source, counts, log.info if json else print_text)
    if outputs and outputs.out and summary.images:
        log.info("The results are in %s", outputs.out)
    if summary.failures:
        log.error("%d of the inputs could not be read.", len(summary.failures))
    return bool(summary.failures)


def _print_tracks(source: str, counts: "TrackCounts", show: Callable[[str], None]) -> None:
    from yolokit.infer.detections import describe

    show(f"\nDistinct objects in {source}: {describe(counts.objects)}")
    for line, crossings in counts.crossings.items():
        for direction, crossed in crossings.items():
            show(f"  going {direction} across {line}: {describe(crossed)}")


def _print_still(record: dict[str, Any]) -> None:
    from yolokit.infer.detections import describe

    if record["frame"] is None:
        counts = Counter(found["label"] for found in record["detections"])
        print_text(f"{record['source']}: {describe(counts)}")

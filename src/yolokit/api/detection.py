"""`yolokit.detect`: a model run over files and streams, with its results written to a folder."""

import json
import logging
import secrets
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from yolokit.api.loading import as_detector
from yolokit.api.options import take_fields
from yolokit.core.errors import require
from yolokit.core.files import Place
from yolokit.core.interrupts import until_interrupted
from yolokit.core.progress import progress_bar
from yolokit.infer.detections import Detections
from yolokit.infer.detector import Detector
from yolokit.infer.settings import TrackSettings
from yolokit.infer.streaming import run_frames, workers_for
from yolokit.media.frames import Frame
from yolokit.media.live import LiveSource
from yolokit.media.sources import Input, Source, group_runs, list_inputs, names_in
from yolokit.media.video import VideoFile
from yolokit.outputs.folder import RUN, open_output_folder
from yolokit.outputs.journal import Journal
from yolokit.outputs.naming import output_stems
from yolokit.outputs.reruns import run_id, still_to_do, without_own_results
from yolokit.outputs.settings import Outputs
from yolokit.outputs.summary import Record, Summary
from yolokit.outputs.writer import ResultWriter

log = logging.getLogger(__name__)


def detect(
    model: Place | Detector,
    source: Source,
    *,
    on_record: Callable[[Record], None] = lambda record: None,
    **options: Any,
) -> Summary:
    """Do what `yolokit detect` does. An unreadable input is reported, and the rest are done.

    Args:
        model: as for `load`, or a loaded detector.
        source: files, folders, globs, list files, camera numbers or stream addresses.
        on_record: called in order with each image's `Detections.to_dict()`.
        options: `out`, `labels`, `crops` and `draw` (see `Outputs`); `track` and `line`
            (see `TrackSettings`); and those of `load`.
    """
    outputs, tracking = take_fields(Outputs, options), take_fields(TrackSettings, options)
    inputs = list(list_inputs(source))
    require(all(item.source for item in inputs), "detect takes files", "Call a detector on arrays")
    detector, summary = as_detector(model, options), Summary()
    with ExitStack() as stack:
        if outputs.out is None:
            results = _results(detector, inputs, tracking, None, summary)
            records = (found.to_dict() for found in results)
        else:
            folder = stack.enter_context(open_output_folder(Path(outputs.out)))
            inputs = without_own_results(inputs, folder)
            stems = output_stems([str(item.source) for item in inputs], names_in(source))
            writer = ResultWriter(folder, outputs, stems, workers_for(detector), tracking.lines)
            records = _written_records(detector, inputs, tracking, writer, summary)
        advance = stack.enter_context(progress_bar("Detecting", _frame_count(inputs)))
        for record in stack.enter_context(closing(records)):
            summary.count(record)
            on_record(record)
            advance(1)
    return summary


def _written_records(
    detector: Detector,
    inputs: list[Input],
    tracking: TrackSettings,
    writer: ResultWriter,
    summary: Summary,
) -> Generator[Record, None, None]:
    """The records of an interrupted run into the same folder, and then the remaining ones."""
    writer.write_names(detector.names)
    # Tracks cannot be taken up half way, so such a run continues no other.
    name = secrets.token_hex(8) if tracking.track else run_id(detector, inputs, writer.outputs)
    with closing(Journal(writer.folder, name)) as journal:
        done: Counter[str | None] = Counter()
        for record in journal.earlier_records():
            done[record["source"]] += not record["frame"]
            yield record
        if done:
            log.info("Continuing an interrupted run: %d inputs were done.", done.total())
        for found in _results(detector, still_to_do(inputs, done), tracking, writer, summary):
            record = found.to_dict()
            journal.append(record)
            yield record
        journal.finish()
    if tracking.track:
        report = [{"source": source, **counts.to_dict()} for source, counts in summary.tracks]
        writer.folder.write("tracks", ".json", RUN, json.dumps(report, indent=1).encode() + b"\n")


def _results(
    detector: Detector,
    inputs: Iterable[Input],
    tracking: TrackSettings,
    writer: ResultWriter | None,
    summary: Summary,
) -> Iterator[Detections]:
    for frames in group_runs(inputs):
        are_drawn_in_rgb = writer is not None and not isinstance(frames, LiveSource | VideoFile)
        results = run_frames(
            detector, frames, summary.fail, keep_pixels=are_drawn_in_rgb, track=tracking.track
        )
        if tracking.track:
            results = summary.count_tracks(results, tracking.lines)
        if isinstance(frames, LiveSource):
            results = until_interrupted(results)
        if writer is None:
            yield from results
        elif isinstance(frames, LiveSource):
            yield from writer.video(results, frames.source, None, live=True)
        elif isinstance(frames, VideoFile):
            yield from writer.video(results, frames.source, frames.measure()[1], live=False)
        else:
            yield from writer.stills(results)


def _frame_count(inputs: list[Input]) -> int | None:
    """For the progress bar; None if a source does not tell."""
    counts = [
        item.measure()[0] if isinstance(item, VideoFile) else isinstance(item, Frame)
        for item in inputs
    ]
    return sum(count or 0 for count in counts) if all(counts) else None

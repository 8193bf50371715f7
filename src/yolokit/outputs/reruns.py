"""What an earlier run into the same folder means for this one's inputs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import xxhash

from yolokit.infer.detector import Detector
from yolokit.infer.engines.compile_cache import model_digest
from yolokit.media.sources import Input
from yolokit.outputs.folder import OutputFolder, stamp
from yolokit.outputs.settings import Outputs
from yolokit.outputs.writer import owner_of


def without_own_results(inputs: list[Input], folder: OutputFolder) -> list[Input]:
    """Where the output folder lies in a source, earlier results are no new inputs."""
    owners = [owner_of(str(item.source)) for item in inputs]
    results = {owner_of(str(path)) for owner in owners for path in folder.made_from(owner)}
    return [item for item, owner in zip(inputs, owners, strict=True) if owner not in results]


def still_to_do(inputs: list[Input], done: Counter[str | None]) -> Iterator[Input]:
    """The inputs, less the first `done[source]` of each source."""
    for item in inputs:
        done[item.source] -= 1
        if done[item.source] < 0:
            yield item


def run_id(detector: Detector, inputs: list[Input], outputs: Outputs) -> str:
    """A hash of all that decides a run's files."""
    model = detector.model
    network = model_digest(model), model.names, model.preprocessing, detector.engine.description
    files = [(item.source, stamp(str(item.source))) for item in inputs]
    everything = network, detector.settings, replace(outputs, out=""), files
    return xxhash.xxh3_64_hexdigest(repr(everything).encode())

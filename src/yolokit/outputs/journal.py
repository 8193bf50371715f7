"""`detections.jsonl`, written line by line so that an interrupted run can continue."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from yolokit.core.files import writing
from yolokit.outputs.folder import RUN, OutputFolder

_UNFINISHED = ".yolokit-unfinished-{}.jsonl"


class Journal:
    """A run's records. `run_id` covers all that decides them, so only the same run continues."""

    def __init__(self, folder: OutputFolder, run_id: str) -> None:
        self._folder = folder
        self._path = folder.root / _UNFINISHED.format(run_id)
        with writing(self._path):
            # Another run cannot continue once this one has replaced some of its files.
            for other in set(folder.root.glob(_UNFINISHED.format("*"))) - {self._path}:
                other.unlink(missing_ok=True)
            self._file = self._path.open("ab")
            self._file.truncate(_bytes_to_keep(self._path))

    def earlier_records(self) -> Iterator[dict[str, Any]]:
        """What the interrupted run had finished."""
        with self._path.open("rb") as file:
            yield from map(json.loads, file)

    def append(self, record: dict[str, Any]) -> None:
        with writing(self._path):
            self._file.write(json.dumps(record).encode() + b"\n")
            self._file.flush()

    def close(self) -> None:
        with writing(self._path):
            self._file.close()

    def finish(self) -> None:
        """Publish the records as `detections.jsonl`."""
        self.close()
        with self._folder.creating("detections", ".jsonl", RUN) as temporary:
            self._path.replace(temporary)


def _bytes_to_keep(path: Path) -> int:
    """Up to the last whole record of a still image. A video after that starts again."""
    keep = position = 0
    with path.open("rb") as file:
        for line in file:
            position += len(line)
            try:
                is_still = json.loads(line)["frame"] is None
            except (ValueError, LookupError, TypeError):
                break
            if is_still and line.endswith(b"\n"):
                keep = position
    return keep

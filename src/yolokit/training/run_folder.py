"""A run's folder: what it started from, how far it has come, and its log."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from yolokit.core.errors import YolokitError
from yolokit.core.files import reading, write_atomically, writing
from yolokit.training.hardware import Hardware
from yolokit.training.settings import TrainSettings

RUN_FORMAT = 1
Record = dict[str, Any]


@dataclass
class Standing:
    """How far a run has come."""

    step: int = 0
    progress: float = 0.0  # 0 to 1
    seconds: float = 0.0  # of wall-clock time, over all sittings
    frozen_layers: int = 0
    best_ap: float = -1.0
    best_step: int = 0
    validations_since_best: int = 0
    validated_at: float = 0.0  # the progress then
    validation_seconds: float = 0.0  # of the last one, with its saving
    validation_images: int = 0  # 0 until decided


class RunFolder:
    """`settings.toml` is written last when a run starts, so where it exists the run can resume."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.settings = root / "settings.toml"
        self.start = root / "start.safetensors"
        self.state = root / "resume.state"
        self.best = root / "best.safetensors"
        self.last = root / "last.safetensors"
        self.log = root / "log.jsonl"
        self.batch_picture = root / "batch.jpg"
        self.report = root / "report.html"
        self.split = root / "split.json"

    def earlier_files(self) -> list[Path]:
        """Those of a run's files that are there already."""
        return [path for path in vars(self).values() if path != self.root and path.exists()]

    def write_settings(self, settings: TrainSettings) -> None:
        # JSON's strings, numbers and booleans are also TOML's.
        values = {name: value for name, value in asdict(settings).items() if value is not None}
        lines = [f"{name} = {json.dumps(value)}\n" for name, value in values.items()]
        write_atomically(self.settings, "".join(lines), durable=True)

    def write_state(self, standing: Standing, arrays: Mapping[str, np.ndarray]) -> None:
        metadata = {"run": json.dumps({"format": RUN_FORMAT, **asdict(standing)})}
        write_atomically(self.state, save(dict(arrays), metadata), durable=True)

    def read_state(self) -> tuple[Standing, dict[str, np.ndarray]]:
        try:
            with reading(self.state), safe_open(self.state, "numpy") as file:
                stored = json.loads(file.metadata()["run"])
                arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            if stored["format"] > RUN_FORMAT:
                raise YolokitError("comes from a newer yolokit", "Upgrade it", file=self.state)
            return Standing(
                **{field.name: stored[field.name] for field in fields(Standing)}
            ), arrays
        except (SafetensorError, ValueError, LookupError, TypeError) as error:
            remedy = f"Start a new run with --model {self.last}"
            raise YolokitError("is damaged", remedy, file=self.state) from error

    def append_log(self, record: Record) -> None:
        with writing(self.log), self.log.open("a") as file:
            file.write(json.dumps(record) + "\n")

    def read_log(self) -> list[Record]:
        """The whole records; a kill can cut the last one short."""
        with reading(self.log):
            lines = self.log.read_bytes().split(b"\n")[:-1] if self.log.exists() else []
        try:
            return [json.loads(line) for line in lines]
        except ValueError as error:
            raise YolokitError("is damaged", "Remove it to go on", file=self.log) from error

    def rewind_log(self, step: int) -> None:
        """Drop the records of steps that will be taken again."""
        kept = [record for record in self.read_log() if record["step"] <= step]
        write_atomically(self.log, "".join(json.dumps(record) + "\n" for record in kept))

    def copy_from_writer(self, hardware: Hardware) -> None:
        """Give every process what it starts from. Their machines need share no disk."""
        for path in (self.settings, self.start, self.state) if hardware.world > 1 else ():
            data = hardware.writers_bytes(
                path.read_bytes() if hardware.is_writer and path.exists() else b""
            )
            if data and not hardware.is_writer:
                write_atomically(path, data)

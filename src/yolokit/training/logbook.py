"""What a run tells: its JSON Lines log, TensorBoard, and lines on the terminal."""

import logging
import math
from collections import defaultdict
from typing import Any

import torch

from yolokit.training.losses import Figures
from yolokit.training.run_folder import Record, RunFolder

log = logging.getLogger(__name__)


class Logbook:
    """Gathers the steps' figures, and writes their means as one record."""

    def __init__(self, folder: RunFolder, *, tensorboard: bool) -> None:
        self._folder = folder
        self._pending: defaultdict[str, list[torch.Tensor]] = defaultdict(list)
        self._board = _open_tensorboard(folder) if tensorboard else None

    def add(self, figures: Figures) -> None:
        for name, value in figures.items():
            self._pending[name].append(value)

    def is_finite(self) -> bool:
        """Whether the last step's loss is. On a GPU this waits for that step."""
        return all(math.isfinite(loss) for loss in self._pending.get("loss", [])[-1:])

    def write(self, **facts: float) -> None:
        means = {name: torch.stack(values).mean().item() for name, values in self._pending.items()}
        record: Record = facts | means
        self._pending.clear()
        self._folder.append_log(record)
        if self._board is not None:
            for name, value in record.items():
                self._board.add_scalar(name, value, record["step"])
            self._board.flush()
        if "AP" in record:
            loss = f", loss {record['loss']:.2f}" if means else ""
            scores = f"AP50 {100 * record['AP50']:.1f}, AP {100 * record['AP']:.1f}"
            log.info("Epoch %.4g%s: %s (%.0f s)", record["epoch"], loss, scores, record["seconds"])

    def close(self) -> None:
        if self._board is not None:
            self._board.close()


def _open_tensorboard(folder: RunFolder) -> Any:
    from torch.utils.tensorboard.writer import SummaryWriter

    return SummaryWriter(str(folder.root / "tensorboard"))

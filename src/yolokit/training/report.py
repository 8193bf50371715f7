"""What a person looks at: a picture of a training batch, and the page at a run's end."""

import math
from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from yolokit.core.arrays import Pixels
from yolokit.core.boxes import cxcywh_to_xyxy
from yolokit.evaluation.scoring import Evaluation
from yolokit.media.drawing import draw_boxes
from yolokit.media.images import read_image
from yolokit.reports.evaluation_report import evaluation_sections
from yolokit.reports.page import Html, grid, note, page, section, table, tag
from yolokit.reports.pictures import picture
from yolokit.reports.plots import line_plot
from yolokit.training.batches import Batch
from yolokit.training.run_folder import Record, RunFolder
from yolokit.training.settings import TrainSettings

_SHOWN_IMAGES = 8
_COLUMNS = 4
_LOSS_TERMS = ("loss", "box", "objectness", "classes")


def batch_picture(batch: Batch, names: Sequence[str]) -> Pixels:
    """A batch's first images side by side, with the boxes that the network is taught."""
    drawn = []
    for index, image in enumerate(batch.images[:_SHOWN_IMAGES]):
        rows = batch.targets[batch.targets[:, 0] == index]
        class_ids = rows[:, 1].astype(int)
        captions = [names[class_id] for class_id in class_ids]
        boxed = read_image(image).copy()
        draw_boxes(boxed, cxcywh_to_xyxy(rows[:, 2:]), captions, class_ids)
        drawn.append(np.pad(boxed, ((2, 2), (2, 2), (0, 0))))
    columns = min(_COLUMNS, len(drawn))
    drawn += [np.zeros_like(drawn[0])] * (-len(drawn) % columns)
    return np.vstack([np.hstack(drawn[n : n + columns]) for n in range(0, len(drawn), columns)])


def training_page(
    folder: RunFolder,
    settings: TrainSettings,
    evaluation: Evaluation,
    batch: Pixels,
    next_command: str,
) -> str:
    """The curves, the best model's evaluation, an augmented batch and the settings."""
    records = folder.read_log()
    last = records[-1] if records else {"epoch": 0, "seconds": 0}
    return page(
        "Training",
        f"{folder.root}: {last['epoch']:g} epochs in {last['seconds']:.0f} seconds",
        note("Try the best model with:"),
        tag("p", tag("code", next_command)),
        grid(
            _curves("Accuracy on the validation images", records, ("AP50", "AP"), "points", 100),
            _curves("Loss", records, _LOSS_TERMS, "loss an image"),
            _curves("Learning rate", records, ("lr",), "thousandths", 1000),
            cell_width=340,
        ),
        section("The best model", evaluation_sections(evaluation)),
        section("What the network sees", picture(batch, "The first batch, augmented.")),
        section("Settings", table(["setting", "value"], _setting_rows(settings))),
    )


def _curves(
    title: str, records: list[Record], keys: Sequence[str], unit: str, scale: float = 1
) -> Html:
    epochs = [record["epoch"] for record in records]
    series = {
        key: (epochs, [scale * record.get(key, math.nan) for record in records])
        for key in keys
        if any(key in record for record in records)
    }
    return line_plot(title, series, "epoch", unit)


def _setting_rows(settings: TrainSettings) -> list[tuple[str, object]]:
    return [(name, value) for name, value in asdict(settings).items() if value is not None]

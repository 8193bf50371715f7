"""The page that `yolokit check --out` writes."""

import os
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from yolokit.core.arrays import Floats
from yolokit.core.boxes import xyxy_to_cxcywh
from yolokit.data.anchors import input_sides
from yolokit.data.checks import Checkup
from yolokit.data.dataset import Dataset, Samples
from yolokit.data.findings import Finding, by_kind
from yolokit.reports.page import Html, grid, note, page, section, table, tag, tiles
from yolokit.reports.pictures import open_thumbnail, picture
from yolokit.reports.plots import bar_plot, line_plot

_MAX_ROWS = 200
_MAX_BARS = 100
_SAMPLES_A_SPLIT = 6


def dataset_page(checkup: Checkup) -> str:
    """Findings, class balance, the boxes' sizes and places, and some labelled images."""
    dataset = checkup.dataset
    figures = [(f"{name} images", f"{len(samples):,}") for name, samples in dataset.splits.items()]
    figures += [
        ("boxes", f"{sum(len(samples.objects) for samples in dataset.splits.values()):,}"),
        ("classes", f"{len(dataset.names):,}"),
        ("findings", f"{len(checkup.findings):,}"),
    ]
    groups = [_finding_group(group, dataset) for group in by_kind(checkup.findings).values()]
    return page(
        "Dataset check",
        f"{dataset.path}, in {dataset.format} format",
        tiles(figures),
        section("Findings", *(groups or [note("Nothing is wrong.")])),
        section("Classes and boxes", grid(_balance(dataset), *_box_plots(checkup))),
        *(_gallery(name, samples) for name, samples in dataset.splits.items()),
    )


def _finding_group(findings: Sequence[Finding], dataset: Dataset) -> Html:
    first, root = findings[0], f"{dataset.path.absolute()}{os.sep}"
    title = f"{first.kind.replace('_', ' ').capitalize()}: {len(findings):,}"
    rows = [
        (finding.file.removeprefix(root), finding.line, finding.message.replace(root, ""))
        for finding in findings[:_MAX_ROWS]
    ]
    return tag(
        "details",
        tag(
            "summary",
            title,
            tag("span", " (stops training)", class_="alarm") if first.blocking else None,
        ),
        table(["file", "line", "problem"], rows, prose=True),
        note("--json lists the rest.") if len(findings) > _MAX_ROWS else None,
        open="" if first.blocking or len(findings) <= 5 else None,
    )


def _balance(dataset: Dataset) -> Html:
    counts = {name: samples.class_counts for name, samples in dataset.splits.items()}
    order = np.argsort(-np.sum(list(counts.values()), axis=0), kind="stable")[:_MAX_BARS]
    title = "Boxes of each class" + (
        f", the top {_MAX_BARS}" if len(dataset.names) > _MAX_BARS else ""
    )
    labels = [dataset.names[class_id] for class_id in order]
    return bar_plot(title, labels, {name: column[order] for name, column in counts.items()})


def _box_plots(checkup: Checkup) -> list[Html]:
    splits, fitting = checkup.dataset.splits.values(), checkup.preprocessing
    input_wh = np.concatenate([input_sides(samples, fitting) for samples in splits])
    centres = np.concatenate([_centres(samples) for samples in splits])
    per_image = np.bincount(np.concatenate([np.diff(samples.starts) for samples in splits]))
    edges = [0, 1, 2, 3, 6, 11, 21, 51, 101]
    bins = [
        (a, b - 1) for a, b in pairwise([*edges, max(len(per_image), 102)]) if a < len(per_image)
    ]
    return [
        line_plot(
            f"Box sizes in the {fitting.size} input ({fitting.resize})",
            {"boxes": tuple(input_wh.T), "the model's anchors": tuple(checkup.anchors.T)},
            "width, pixels",
            "height, pixels",
            dot_sizes=(4, 9),
        ),
        line_plot(
            "Box centres",
            {"boxes": (centres[:, 0], 1 - centres[:, 1])},
            "left to right",
            "bottom to top",
            x_range=(0, 1),
            y_range=(0, 1),
            dot_sizes=(4,),
        ),
        bar_plot(
            "Images by their number of boxes",
            [str(low) if low == high else f"{low} to {high}" for low, high in bins],
            {"images": [per_image[low : high + 1].sum() for low, high in bins]},
        ),
    ]


def _centres(samples: Samples) -> Floats:
    """[objects, 2] as fractions of the image."""
    objects = samples.objects
    return xyxy_to_cxcywh(objects.boxes)[:, :2] / samples.sizes.clip(min=1)[objects.image_index]


def _gallery(split: str, samples: Samples) -> Html | None:
    """An image of each of the rarest classes, then others from all over the split."""
    objects, counts = samples.objects, samples.class_counts
    rare = [c for c in counts.argsort(kind="stable") if counts[c]][: _SAMPLES_A_SPLIT // 2]
    indices = [int(objects.image_index[(objects.class_ids == c).argmax()]) for c in rare]
    indices += np.linspace(0, len(samples) - 1, _SAMPLES_A_SPLIT).astype(int).tolist()
    pictures = [
        picture(thumbnail.with_labels(sample, samples.names), sample.image.name)
        for sample in samples.select(list(dict.fromkeys(indices))[:_SAMPLES_A_SPLIT])
        if (thumbnail := open_thumbnail(sample))
    ]
    return section(f"Samples: {split}", grid(*pictures, cell_width=320)) if pictures else None

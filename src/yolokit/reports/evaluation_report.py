"""The page that `yolokit eval --out` writes. Other reports can embed its sections."""

import numpy as np

from yolokit.core.parallel import available_cores, ordered_map
from yolokit.evaluation.causes import CAUSES
from yolokit.evaluation.curves import COCO_RECALLS
from yolokit.evaluation.scoring import Evaluation, percent
from yolokit.evaluation.threshold import NOTHING, mistakes_by_image
from yolokit.reports.page import Html, grid, join, note, page, section, table, tiles
from yolokit.reports.pictures import open_thumbnail, picture
from yolokit.reports.plots import COLORS, bar_plot, line_plot, matrix_plot

_MAX_MATRIX_CLASSES = 24
_WORST_IMAGES = 8
_UNIT = (0.0, 1.0)


def evaluation_page(evaluation: Evaluation, subtitle: str) -> str:
    """A page of `evaluation_sections` alone."""
    return page("Evaluation", subtitle, evaluation_sections(evaluation))


def evaluation_sections(evaluation: Evaluation) -> Html:
    """Headline figures, curves, causes of error, confusions, classes and the worst images."""
    best, metrics, voc = evaluation.best_f1, evaluation.metrics, evaluation.voc
    figures = [(name, percent(metrics[name])) for name in ("AP", "AP50", "AP75")]
    figures += [
        (f"VOC AP at IoU {voc.iou:g}", percent(voc.ap)),
        ("VOC AP, 11 points", percent(voc.ap11)),
        (f"best F1, at conf {best.conf:g}", percent(best.f1)),
        ("images", f"{len(evaluation.samples):,}"),
    ]
    return join(
        [
            tiles(figures),
            table(list(metrics), [[percent(value) for value in metrics.values()]]),
            section(
                "Precision and recall", grid(_pr_curves(evaluation), _threshold_curves(evaluation))
            ),
            _causes(evaluation),
            _confusion(evaluation),
            _classes(evaluation),
            _worst_images(evaluation),
        ]
    )


def _commonest(evaluation: Evaluation, count: int) -> list[int]:
    totals = evaluation.coco.outcome.totals
    return [c for c in np.argsort(-totals, kind="stable")[:count].tolist() if totals[c]]


def _pr_curves(evaluation: Evaluation) -> Html:
    curves, totals = evaluation.coco.precision[0, 0], evaluation.coco.outcome.totals
    series = {"mean of all classes": (COCO_RECALLS, curves[totals > 0].mean(axis=0))}
    for class_id in _commonest(evaluation, len(COLORS) - 1):
        name = f"{evaluation.samples.names[class_id]} ({percent(curves[class_id].mean())})"
        series[name] = COCO_RECALLS, curves[class_id]
    title = "The commonest classes at IoU 0.5, with their AP50"
    return line_plot(title, series, "recall", "precision", x_range=_UNIT, y_range=_UNIT)


def _threshold_curves(evaluation: Evaluation) -> Html:
    sweep = evaluation.sweep
    # Most detections score near 0, so the points are spaced by score and not by rank.
    confs = np.linspace(sweep.lowest_kept.min(initial=1), sweep.lowest_kept.max(initial=0), 200)
    rows = np.unique((-sweep.lowest_kept).searchsorted(-confs))
    rows = rows[rows < len(sweep.f1)]
    columns = {"F1": sweep.f1, "precision": sweep.precision, "recall": sweep.recall}
    series = {name: (sweep.lowest_kept[rows], values[rows]) for name, values in columns.items()}
    title = f"By threshold: F1 is best at {evaluation.best_f1.conf:g}"
    return line_plot(title, series, "confidence threshold", "", x_range=_UNIT, y_range=_UNIT)


def _causes(evaluation: Evaluation) -> Html:
    losses = evaluation.losses
    labels = [cause.replace("_", " ") for cause in losses]
    points = {"AP50 lost": [100 * loss.ap50 for loss in losses.values()]}
    rows = [(n, f"{losses[c].count:,}", CAUSES[c]) for n, c in zip(labels, losses, strict=True)]
    return section(
        "Where AP is lost",
        note(
            "Each bar is the gain from mending that cause alone. Counts include the faintest boxes."
        ),
        grid(
            bar_plot("Points of AP50", labels, points, ".1f"),
            table(["cause", "count", "meaning"], rows),
        ),
    )


def _confusion(evaluation: Evaluation) -> Html:
    shown, names = _commonest(evaluation, _MAX_MATRIX_CLASSES), evaluation.samples.names
    position = {class_id: index for index, class_id in enumerate(shown)} | {NOTHING: len(shown) + 1}
    counts = np.zeros((len(shown) + 2, len(shown) + 2), int)
    for (actual, predicted), count in evaluation.confusions.items():
        counts[position.get(actual, len(shown)), position.get(predicted, len(shown))] += count
    labels = [*(names[class_id] for class_id in shown), "other classes"]
    if not (counts[-2].any() or counts[:, -2].any()):
        counts, labels = np.delete(np.delete(counts, -2, axis=0), -2, axis=1), labels[:-1]
    title = f"Rows are the truth, columns the detections above {evaluation.best_f1.conf:g}"
    matrix = matrix_plot(title, [*labels, "background"], [*labels, "not found"], counts)
    return section("Confusion matrix", matrix)


def _classes(evaluation: Evaluation) -> Html:
    ranked = sorted(evaluation.class_table(), key=lambda row: -row[2])
    rows = [(name, f"{count:,}", percent(ap), percent(ap50)) for name, count, ap, ap50 in ranked]
    length = max(10, -(-len(rows) // 3))
    header = ["class", "objects", "AP", "AP50"]
    columns = (table(header, rows[start : start + length]) for start in range(0, len(rows), length))
    return section("Classes", grid(*columns, cell_width=340))


def _worst_images(evaluation: Evaluation) -> Html | None:
    samples, outcome, conf = evaluation.samples, evaluation.coco.outcome, evaluation.best_f1.conf
    missed, false = mistakes_by_image(outcome, samples, conf)
    worst = [
        i
        for i in np.argsort(-(missed + false), kind="stable")[:_WORST_IMAGES]
        if missed[i] + false[i]
    ]

    def pair(index: int) -> Html | None:
        sample, ranked = samples[index], outcome.ranked
        if not (thumbnail := open_thumbnail(sample)):
            return None
        rows = np.flatnonzero((ranked.image_index == index) & (ranked.scores > conf))
        found = ranked[rows[np.argsort(-ranked.scores[rows])]]
        captions = [
            f"{samples.names[c]} {s:.2f}"
            for c, s in zip(found.class_ids, found.scores, strict=True)
        ]
        truth = thumbnail.with_labels(sample, samples.names)
        predicted = thumbnail.with_boxes(found.boxes, captions, found.class_ids)
        return grid(
            picture(truth, f"Truth: {sample.image.name}"),
            picture(
                predicted,
                f"Detected: {missed[index]} objects not found, {false[index]} false boxes",
            ),
        )

    pairs = list(filter(None, ordered_map(pair, worst, available_cores())))
    return section("The worst images", *pairs) if pairs else None

"""`yolokit eval`."""

import logging
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

import yolokit
from yolokit.cli.data_options import DataArgument, DataFlags
from yolokit.cli.options import (
    DetectFlags,
    JsonFlag,
    ModelFlags,
    keywords,
    print_json,
    print_table,
    print_text,
)
from yolokit.evaluation.settings import EVAL_CONF

if TYPE_CHECKING:
    from yolokit.evaluation.scoring import Evaluation

log = logging.getLogger(__name__)


@Parameter(name="*", group="Detection")
@dataclass(frozen=True, kw_only=True)
class EvalFlags(DetectFlags):
    """`DetectFlags` with the defaults that scoring needs."""

    conf: float = EVAL_CONF
    multi_label: Annotated[bool, Parameter(negative="--no-multi-label")] = True


def command(
    model: str,
    data: DataArgument,
    /,
    *,
    split: str | None = None,
    out: str | None = None,
    voc_iou: float = 0.5,
    json: JsonFlag = False,
    reading: DataFlags | None = None,
    settings: EvalFlags | None = None,
    loading: ModelFlags | None = None,
) -> None:
    """Score a model on a dataset: COCO and VOC AP, the best threshold, and where AP is lost.

    Args:
        model: A model file, a published model's name, or a COCO results file (.json).
        split: The split to score. The default is val, else test, else all there is.
        out: A folder in which to write COCO results, the figures and an HTML report.
        voc_iou: The overlap that VOC's AP asks for.
    """
    options = keywords(reading, settings, loading)
    evaluation = yolokit.evaluate(model, data, split, out, voc_iou=voc_iou, **options)
    if json:
        print_json(evaluation.to_json())
    else:
        _print(evaluation)
    if out is not None:
        log.info("The report is eval.html in %s", out)


def _print(evaluation: "Evaluation") -> None:
    from yolokit.evaluation.scoring import percent

    rows = [(name, n, percent(ap), percent(ap50)) for name, n, ap, ap50 in evaluation.class_table()]
    print_table(["class", "objects", "AP", "AP50"], rows)
    print_text(f"\nCOCO's figures on {len(evaluation.samples):,} images ({evaluation.split}):")
    print_table(list(evaluation.metrics), [list(map(percent, evaluation.metrics.values()))])
    voc, best = evaluation.voc, evaluation.best_f1
    losses = (
        f"{c.replace('_', ' ')} {percent(loss.ap50)}" for c, loss in evaluation.losses.items()
    )
    print_text(
        f"\nVOC AP at IoU {voc.iou:g}: {percent(voc.ap)} (all points), "
        f"{percent(voc.ap11)} (11 points)\n"
        f"Best F1: {percent(best.f1)} at --conf {best.conf:g} "
        f"(precision {percent(best.precision)}, recall {percent(best.recall)})\n"
        f"AP50 lost: {', '.join(losses)}"
    )

"""`yolokit anchors`."""

import yolokit
from yolokit.cli.data_options import DataArgument, DataFlags
from yolokit.cli.options import JsonFlag, ModelFlags, keywords, print_json, print_table, print_text


def command(
    data: DataArgument,
    /,
    *,
    model: str | None = None,
    count: int | None = None,
    json: JsonFlag = False,
    reading: DataFlags | None = None,
    loading: ModelFlags | None = None,
) -> None:
    """Fit anchors to a dataset's boxes, and compare them with a model's own.

    Args:
        model: The model or cfg whose input size and anchors apply. The default is yolov3.
        count: How many anchors to fit. The default is as many as the model has.
    """
    fit = yolokit.anchors(data, model, count, **keywords(reading, loading))
    if json:
        print_json(fit.to_json())
        return
    print_text(f"{fit.boxes:,} boxes at {fit.preprocessing.size} ({fit.preprocessing.resize})\n")
    rows = [
        (name, f"{c.mean_iou:.3f}", f"{c.above_half:.1%}", f"{c.fitting:.1%}")
        for name, c in ((f"before ({model or 'yolov3'})", fit.before), ("after", fit.after))
    ]
    print_table(["coverage", "mean IoU", "IoU 0.5 or more", "within 4x"], rows)
    print_text("\nanchors = " + ",  ".join(f"{w:g},{h:g}" for w, h in fit.anchors))
    if fit.after.mean_iou <= fit.before.mean_iou:
        print_text("These are no better than the model's own.")

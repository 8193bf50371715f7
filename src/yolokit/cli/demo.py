"""`yolokit demo`."""

import yolokit
from yolokit.cli.options import print_text


def command(*, out: str = "yolokit-demo") -> None:
    """Draw a small dataset, train on it, evaluate and detect, in about a minute.

    Args:
        out: The folder to work in.
    """
    result = yolokit.demo(out)
    scores = result.evaluation.metrics
    print_text(
        f"AP50 {100 * scores['AP50']:.1f} and AP {100 * scores['AP']:.1f} on held-out images."
    )
    print_text(f"Pictures of its detections in new images: {result.pictures}")
    print_text(f"The report: {result.report}\nThe model: {result.best}")
    print_text("Next, on your own labelled folder:\n  yolokit train FOLDER --out run")

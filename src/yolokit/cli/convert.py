"""`yolokit convert`."""

import yolokit
from yolokit.cli.data_options import DataArgument, DataFlags
from yolokit.cli.options import keywords, print_text
from yolokit.data.options import Target


def command(
    data: DataArgument, /, *, to: Target, out: str, reading: DataFlags | None = None
) -> None:
    """Write a dataset as YOLO text, Pascal VOC or COCO JSON.

    Args:
        to: The format to write.
        out: A new or empty folder. The images are copied into it.
    """
    dataset = yolokit.convert(data, to, out, **keywords(reading))
    splits = ", ".join(f"{len(samples):,} {name}" for name, samples in dataset.splits.items())
    print_text(f"Converted {dataset.format} to {to} in {out}. Images: {splits}.")

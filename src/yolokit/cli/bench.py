"""`yolokit bench`."""

import yolokit
from yolokit.cli.options import (
    DetectFlags,
    JsonFlag,
    ModelArgument,
    ModelFlags,
    keywords,
    print_json,
    print_table,
    print_text,
)


def command(
    model: ModelArgument,
    image: str | None = None,
    /,
    *,
    seconds: float = 3.0,
    json: JsonFlag = False,
    settings: DetectFlags | None = None,
    loading: ModelFlags | None = None,
) -> None:
    """Time each stage of detection on this machine.

    Args:
        image: The image to time. The default is a generated 640x480 JPEG.
        seconds: How long to measure for.
    """
    result = yolokit.bench(model, image, seconds, **keywords(settings, loading))
    if json:
        print_json(result)
        return
    times = result["milliseconds"]
    print_text("{engine}, input {size}, median of {runs} runs".format(**result))
    rows = [(stage, f"{ms:.2f}", f"{ms / times['total']:.1%}") for stage, ms in times.items()]
    print_table(["stage", "ms", "share"], rows)

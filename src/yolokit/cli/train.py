"""`yolokit train`."""

from dataclasses import fields, make_dataclass
from typing import Annotated, Any

from cyclopts import Parameter

import yolokit
from yolokit.cli.data_options import DataArgument, DataFlags
from yolokit.cli.options import ModelFlags, keywords, print_text
from yolokit.training.settings import TrainSettings


def _as_flag(name: str, kind: Any) -> tuple[str, Any, None]:
    if kind in (bool, bool | None):
        return (
            name,
            Annotated[bool | None, Parameter(negative=f"--no-{name.replace('_', '-')}")],
            None,
        )
    return name, (str if name == "time" else kind) | None, None


# `TrainSettings` with None for every default: a flag that is not given leaves the recipe's value.
TrainFlags: Any = Parameter(name="*", group="Training")(
    make_dataclass(
        "TrainFlags",
        [_as_flag(field.name, field.type) for field in fields(TrainSettings)],
        namespace={"__doc__": TrainSettings.__doc__, "__module__": __name__},
        kw_only=True,
    )
)


def command(
    data: DataArgument,
    /,
    *,
    out: str,
    model: str | None = None,
    resume: bool = False,
    config: str | None = None,
    settings: TrainFlags | None = None,
    reading: DataFlags | None = None,
    loading: ModelFlags | None = None,
) -> None:
    """Train a detector on a labelled folder.

    Args:
        out: The run's folder. The result is best.safetensors in it.
        model: The model, cfg or .conv.N file to start from. The default is one trained on COCO.
        resume: Continue the run in --out.
        config: A TOML file of training settings, which flags override.
    """
    options = keywords(settings, reading, loading)
    result = yolokit.train(data, out, model, resume=resume, config=config, **options)
    if result is not None:
        scores = result.evaluation.metrics
        print_text(f"{result.best}: AP50 {100 * scores['AP50']:.1f}, AP {100 * scores['AP']:.1f}")
        print_text(f"The report is {result.report}. Next:\n  {result.next_command}")

"""`yolokit serve`."""

from dataclasses import dataclass

from cyclopts import Parameter

import yolokit
from yolokit.cli.options import DetectFlags, ModelArgument, ModelFlags, keywords
from yolokit.web.settings import ServeOptions


@Parameter(name="*", group="Server")
@dataclass(frozen=True, kw_only=True)
class ServeFlags(ServeOptions):
    """`ServeOptions` as a group of flags."""


def command(
    model: ModelArgument,
    /,
    *,
    serving: ServeFlags | None = None,
    settings: DetectFlags | None = None,
    loading: ModelFlags | None = None,
) -> None:
    """Offer a model as a web page and an HTTP interface."""
    yolokit.serve(model, **keywords(serving, settings, loading))

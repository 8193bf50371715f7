"""Flags that the commands on datasets share."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

from yolokit.data.options import DataOptions

DataArgument = Annotated[
    str, Parameter(help="A dataset's folder, or its index file such as data.yaml.")
]


@Parameter(name="*", group="Dataset")
@dataclass(frozen=True, kw_only=True)
class DataFlags(DataOptions):
    """`DataOptions`, narrowed to the types that a command line can give."""

    images: str | None = None
    class_list: str | None = None

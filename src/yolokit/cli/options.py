"""Flags that several commands share, and how commands print."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from yolokit.api.options import LoadOptions
from yolokit.infer.settings import DetectSettings

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")

ModelArgument = Annotated[
    str, Parameter(help="A model file, or a published model's name such as yolov4-tiny.")
]
JsonFlag = Annotated[bool, Parameter(name="--json", help="Print only JSON on standard output.")]


@Parameter(name="*", group="Model")
@dataclass(frozen=True, kw_only=True)
class ModelFlags(LoadOptions):
    """`LoadOptions`, narrowed to the types that a command line can give."""

    cfg: str | None = None
    names: str | None = None
    anchor_file: str | None = None
    size: str | None = None


@Parameter(name="*", group="Detection")
@dataclass(frozen=True, kw_only=True)
class DetectFlags(DetectSettings):
    """`DetectSettings`, narrowed to the types that a command line can give."""

    classes: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None


def keywords(*flags: object) -> dict[str, Any]:
    """Groups of flags as the keyword arguments of the function behind a command."""
    return {name: value for group in flags if group for name, value in vars(group).items()}


def printable(text: str) -> str:
    """Text whose file and class names cannot steer a terminal."""
    return _CONTROL_CHARACTERS.sub("?", text)


def print_text(text: str) -> None:
    """A line of results, on standard output."""
    sys.stdout.write(printable(text) + "\n")
    sys.stdout.flush()


def print_json(value: object) -> None:
    """One line of JSON, on standard output."""
    print_text(json.dumps(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns: the first to the left and the others to the right."""
    from rich.cells import cell_len

    table = [list(map(str, row)) for row in [header, *rows]]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)]
        print_text("  ".join([row[0] + gaps[0], *map(str.__add__, gaps[1:], row[1:])]).rstrip())

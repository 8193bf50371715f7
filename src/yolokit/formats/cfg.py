"""The syntax of Darknet's .cfg files: sections of options, read and edited in place."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from yolokit.core.errors import YolokitError
from yolokit.core.text import read_text

MAX_CFG_BYTES = 2**20
MAX_LAYERS = 2000
_LARGEST_NUMBER = 2**31 - 1

_ALIASES = {"network": "net", "conv": "convolutional", "max": "maxpool", "avg": "avgpool"}
_BLANKS_AND_COMMENT = re.compile(r"\s+|[#;].*")
# Darknet reads numbers with atoi and atof, which stop at the first character that does not fit.
_INTEGER_PREFIX = re.compile(r"[+-]?[0-9]+")
_FLOAT_PREFIX = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")


class Option(NamedTuple):
    value: str
    line: int


@dataclass
class Section:
    """One `[kind]` and its options. It remembers which options were asked for."""

    kind: str
    file: Path | str
    line: int
    options: dict[str, Option] = field(default_factory=dict)
    asked: set[str] = field(default_factory=set)

    def error(self, cause: str, remedy: str, key: str = "") -> YolokitError:
        """An error at the line of option `key`, or else at the section's first line."""
        line = self.options[key].line if key in self.options else self.line
        return YolokitError(cause, remedy, file=self.file, line=line)

    def text(self, key: str, default: str = "") -> str:
        self.asked.add(key)
        return self.options[key].value if key in self.options else default

    def integer(self, key: str, default: int, low: int = 0, high: int = _LARGEST_NUMBER) -> int:
        value = int(self._parse(key, self.text(key, str(default)), _INTEGER_PREFIX))
        if not low <= value <= high:
            if key not in self.options:
                raise self.error(f"[{self.kind}] has no {key}", f"Add {key}=..., in lower case")
            raise self.error(f"{key}={value} is outside {low} to {high}", "Correct it", key)
        return value

    def number(self, key: str, default: float) -> float:
        return self._parse(key, self.text(key, str(default)), _FLOAT_PREFIX)

    def integers(self, key: str) -> list[int]:
        return [int(self._parse(key, item, _INTEGER_PREFIX)) for item in self._items(key)]

    def numbers(self, key: str) -> list[float]:
        return [self._parse(key, item, _FLOAT_PREFIX) for item in self._items(key)]

    def _items(self, key: str) -> list[str]:
        return [item for item in self.text(key).split(",") if item]

    def _parse(self, key: str, text: str, prefix: re.Pattern[str]) -> float:
        match = prefix.match(text)
        if not match or abs(float(match[0])) > _LARGEST_NUMBER:
            raise self.error(f"{key} needs a number, not {text[:40]!r}", "Correct it", key)
        return float(match[0])


def read_cfg(path: Path) -> str:
    """A cfg file's text."""
    return read_text(path, MAX_CFG_BYTES)


def parse_cfg(text: str, file: Path | str = "cfg") -> list[Section]:
    """Split a cfg into `[net]` and its layers, so that layer n is section n + 1."""
    sections: list[Section] = []
    for number, raw in enumerate(text.splitlines(), 1):
        line = _BLANKS_AND_COMMENT.sub("", raw)
        if line.startswith("[") and line.endswith("]"):
            sections.append(Section(_ALIASES.get(line[1:-1], line[1:-1]), file, number))
        elif sections and "=" in line:
            key, _, value = line.partition("=")
            sections[-1].options.setdefault(key, Option(value, number))  # the first one wins
        elif line:
            expected = "[section] or key=value" if sections else "[net], as a Darknet cfg starts"
            cause = f"found {raw.strip()[:40]!r} in place of {expected}"
            remedy = "Check that it is a cfg file, and start any comment with #"
            raise YolokitError(cause, remedy, file=file, line=number)
    if not sections or sections[0].kind != "net":
        raise YolokitError("does not start with [net]", "Check that it is a cfg file", file=file)
    if len(sections) > MAX_LAYERS + 1:
        raise YolokitError(f"has over {MAX_LAYERS} layers", "Use a smaller network", file=file)
    return sections


def edit_cfg(text: str, changes: Mapping[int, Mapping[str, object]]) -> str:
    """Set options by layer number, -1 being `[net]`. All other lines stay as they are."""
    sections = parse_cfg(text)
    lines = text.splitlines()
    for layer, options in changes.items():
        section = sections[layer + 1]
        for key, value in options.items():
            if key in section.options:
                lines[section.options[key].line - 1] = f"{key}={value}"
            else:
                lines[section.line - 1] += f"\n{key}={value}"
    return "\n".join(lines) + "\n"

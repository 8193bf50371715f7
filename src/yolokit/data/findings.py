"""What can be wrong with a dataset."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

from yolokit.core.errors import YolokitError

Kind: TypeAlias = Literal[
    "unknown_class",
    "pixel_labels",
    "no_images",
    "unreadable_image",
    "unreadable_label",
    "bad_row",
    "missing_image",
    "missing_label",
    "missing_split",
    "unlisted_image",
    "names_mismatch",
    "size_mismatch",
    "empty_box",
    "clipped_box",
    "duplicate_box",
    "duplicate_image",
    "leak",
    "empty_class",
    "small_object",
    "no_anchor",
]

_BLOCKING: frozenset[Kind] = frozenset({"unknown_class", "pixel_labels", "no_images"})


@dataclass(frozen=True, slots=True)
class Finding:
    """One problem, and where it is."""

    kind: Kind
    message: str
    file: str
    line: int | None = None

    @classmethod
    def from_error(cls, kind: Kind, error: YolokitError, file: str) -> Self:
        """Record an error that concerns one file, so that the others can still be read."""
        message = ". ".join(filter(None, [error.cause, error.remedy]))
        return cls(kind, message, file, error.line)

    @property
    def blocking(self) -> bool:
        """Whether a model trained or scored on the data as it is would be wrong."""
        return self.kind in _BLOCKING

    def __str__(self) -> str:
        return str(YolokitError(self.message, file=self.file, line=self.line))


def by_kind(findings: Iterable[Finding]) -> dict[Kind, list[Finding]]:
    """Group findings, the blocking kinds first."""
    groups: dict[Kind, list[Finding]] = {}
    for finding in findings:
        groups.setdefault(finding.kind, []).append(finding)
    return dict(sorted(groups.items(), key=lambda group: group[0] not in _BLOCKING))


def summarise(findings: Iterable[Finding]) -> str:
    """The number of findings of each kind, as `2 empty box, 1 leak`."""
    groups = by_kind(findings).items()
    return ", ".join(f"{len(group):,} {kind.replace('_', ' ')}" for kind, group in groups)

"""The errors that users can act on. The command line prints them without a traceback."""

from importlib.util import find_spec
from os import PathLike


class YolokitError(Exception):
    """Bad input, as `file:line: cause. Remedy.`"""

    def __init__(
        self,
        cause: str,
        remedy: str | None = None,
        *,
        file: str | PathLike[str] | None = None,
        line: int | None = None,
    ) -> None:
        super().__init__(cause, remedy)
        self.cause = cause
        self.remedy = remedy
        self.file = file
        self.line = line

    def __str__(self) -> str:
        place = ":".join(str(part) for part in (self.file, self.line) if part is not None)
        message = f"{self.cause}. {self.remedy}." if self.remedy else f"{self.cause}."
        return f"{place}: {message}" if place else message


class UsageError(YolokitError, ValueError):
    """An option has a value that can never work."""


def require(condition: object, cause: str, remedy: str | None = None) -> None:
    """Raise a `UsageError` unless the condition holds."""
    if not condition:
        raise UsageError(cause, remedy)


def require_installed(module: str, task: str, package: str | None = None) -> None:
    """Raise unless an optional module is there. `package` is what pip knows it by."""
    if not find_spec(module):
        cause = f"{task} needs {module}, which is not installed"
        raise YolokitError(cause, f"Run: pip install '{package or module}'")

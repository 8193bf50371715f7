"""Progress bars. They go to standard error, so that results can be piped."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_DELAY_SECONDS = 0.3  # a shorter job needs no bar, and is spared the import of rich


@contextmanager
def progress_bar(
    title: str, total: float | None, *, in_bytes: bool = False
) -> Iterator[Callable[[float], None]]:
    """Yield a function that advances a bar by an amount. Only terminals and notebooks show it."""
    if not (sys.stderr and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
        yield lambda amount: None
        return
    due, done, bar = time.monotonic() + _DELAY_SECONDS, 0.0, None

    def advance(amount: float) -> None:
        nonlocal done, bar
        done += amount
        if bar is not None:
            bar.update(bar.task_ids[0], completed=done)
        elif time.monotonic() > due:
            bar = stack.enter_context(_new_bar(in_bytes))
            bar.add_task(title, total=total, completed=int(done))

    with ExitStack() as stack:
        yield advance


def _new_bar(in_bytes: bool) -> "Progress":
    """While it shows, what else is printed to the terminal appears above it."""
    from rich import progress

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.DownloadColumn() if in_bytes else progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=_console(),
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
        refresh_per_second=4,
    )


@cache
def _console() -> "Console":
    """One for all bars, so that they stack. Markup is off, so users' names print as they are."""
    from rich.console import Console

    return Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

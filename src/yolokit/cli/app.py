"""The entry point: the table of commands, and how each kind of failure ends."""

import atexit
import gc
import io
import logging
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from cyclopts import App, CycloptsError, Parameter

import yolokit
from yolokit.cli.options import printable
from yolokit.core.errors import UsageError, YolokitError

# Each command is the function `command` in a module of this package.
_COMMANDS = {
    "demo": "demo",
    "detect": "detect",
    "train": "train",
    "eval": "evaluate",
    "explain": "explain",
    "serve": "serve",
    "export": "export",
    "check": "check",
    "convert": "convert",
    "anchors": "anchors",
    "info": "info",
    "bench": "bench",
}
_BAD_INPUT, _WRONG_USAGE, _INTERRUPTED, _PIPE_CLOSED = 1, 2, 130, 141

log = logging.getLogger("yolokit")


class _ConsoleHandler(logging.Handler):
    """Prints to what `sys.stderr` is at the time, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        label = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        print(label + printable(record.getMessage()), file=sys.stderr)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if arguments is None:
        atexit.register(gc.freeze)  # spares the exit a collection over every imported module
    # Pillow warns from half of the pixel limit that applies here. Its class would cost an import.
    warnings.filterwarnings("ignore", "Image size .* decompression bomb")
    handler = _ConsoleHandler()
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        return _run(sys.argv[1:] if arguments is None else list(arguments))
    except CycloptsError as error:
        log.error("%s", error)
        return _WRONG_USAGE
    except BrokenPipeError:
        # Python flushes standard output once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except (YolokitError, OSError, MemoryError) as error:
        log.error("%s", str(error) or "out of memory. Use a smaller size or batch.")
        return _WRONG_USAGE if isinstance(error, UsageError) else _BAD_INPUT
    except KeyboardInterrupt:
        log.info("Interrupted.")
        return _INTERRUPTED
    finally:
        log.removeHandler(handler)


def _run(arguments: list[str]) -> int:
    app = App(
        name="yolokit",
        help=yolokit.__doc__,
        help_format="plaintext",
        version=_version,
        default_parameter=Parameter(negative=()),
    )
    chosen = [name for name in arguments[:1] if name in _COMMANDS]
    for order, name in enumerate(chosen or _COMMANDS):
        command = import_module(f"yolokit.cli.{_COMMANDS[name]}").command
        app.command(command, name=name, sort_key=order)
    command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
    return int(command(*bound.args, **bound.kwargs) or 0)


def _version() -> str:
    from importlib.metadata import version

    return version("yolokit")

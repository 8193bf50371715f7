"""Ctrl-C as the ordinary way to end an endless loop."""

import signal
import threading
from collections.abc import Iterator
from typing import TypeVar

Item = TypeVar("Item")


def until_interrupted(items: Iterator[Item]) -> Iterator[Item]:
    """Yield items until Ctrl-C. The consumer finishes the item in hand, and sees a normal end."""
    if threading.current_thread() is not threading.main_thread():
        yield from items  # only the main thread receives signals
        return
    waiting, interrupted = True, False

    def on_interrupt(*_: object) -> None:
        nonlocal interrupted
        repeated, interrupted = interrupted, True
        if waiting or repeated:
            raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, on_interrupt)
    try:
        for item in items:
            waiting = False
            yield item
            waiting = True
            if interrupted:
                return
    except KeyboardInterrupt:
        return
    finally:
        signal.signal(signal.SIGINT, previous)

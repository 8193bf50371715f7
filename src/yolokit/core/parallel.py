"""Work spread over threads, in order and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def available_cores() -> int:
    """The cores that this process may run on."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def limit_spinning() -> None:
    """Make torch's idle threads sleep soon. OpenMP reads this once, when torch is imported.

    They would spin for milliseconds on a core that their late partner needs. Where other
    programs are busy too, that makes training ten times slower.
    """
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "2000")


def map_in_bursts(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """Like `ordered_map`, but the threads rest while the consumer works.

    For a consumer that uses every core itself, and would be held up by its slowest.
    """
    source = iter(items)
    while burst := list(islice(source, 2 * workers)):
        yield from list(ordered_map(function, burst, workers))


def ordered_map(
    function: Callable[[Item], Result], items: Iterable[Item], workers: int
) -> Generator[Result, None, None]:
    """Like `map`, on threads. At most two items a worker are taken ahead of the consumer.

    If `items` raises, the results before that point are delivered first.
    """
    pending: deque[Future[Result]] = deque()
    source = iter(items)
    with ThreadPoolExecutor(workers, thread_name_prefix="yolokit") as pool:
        try:
            while True:
                try:
                    pending.append(pool.submit(function, next(source)))
                except StopIteration:
                    break
                except Exception as error:
                    pending.append(Future())
                    pending[-1].set_exception(error)
                    break
                if len(pending) >= 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

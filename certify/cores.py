"""How many cores to use, and a way to use them that keeps results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """Return how many cores to use, within a container's quota and OMP_NUM_THREADS."""
    from joblib import cpu_count  # It imports numpy.

    cores: int = cpu_count()
    with suppress(KeyError, ValueError):
        cores = min(cores, int(os.environ["OMP_NUM_THREADS"]))
    return max(1, cores)


def in_order(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    abort: Callable[[], None] = lambda: None,
    further: int = 0,
) -> Iterator[Result]:
    """Yield what `map` would, computed on several threads and only a few items ahead.

    If the caller stops early, `abort` should end whatever the threads are waiting for. While one
    item takes long, the other threads may get `further` more items ahead.
    """
    if threads < 2:
        yield from map(function, items)
        return
    pool, waiting = ThreadPoolExecutor(threads, "certify"), deque[Future[Result]]()
    try:
        for item in items:
            waiting.append(pool.submit(copy_context().run, function, item))
            while waiting and (len(waiting) > 2 * threads + further or waiting[0].done()):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        abort()
        raise
    finally:
        pool.shutdown()

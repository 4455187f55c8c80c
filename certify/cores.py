"""How many cores to use, and a way to use them that keeps results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from math import ceil
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores(quota: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """Those that this process may run on, within a container's quota and OMP_NUM_THREADS."""
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [own or 1]
    with suppress(OSError, ValueError):  # No quota is written "max".
        allowed, period = map(int, quota.read_text().split())
        limits.append(ceil(allowed / period))
    with suppress(KeyError, ValueError):
        limits.append(int(os.environ["OMP_NUM_THREADS"]))
    return max(1, min(limits))


def in_order(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    abort: Callable[[], None] = lambda: None,
) -> Iterator[Result]:
    """Like `map`, on several threads, and reading only a few items ahead.

    If the caller stops early, `abort` should end whatever the threads are waiting for.
    """
    if threads < 2:
        yield from map(function, items)
        return
    pool, waiting = ThreadPoolExecutor(threads, "certify"), deque[Future[Result]]()
    try:
        for item in items:
            waiting.append(pool.submit(copy_context().run, function, item))
            while waiting and (len(waiting) > 2 * threads or waiting[0].done()):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    except BaseException:
        pool.shutdown(wait=False, cancel_futures=True)
        abort()
        raise
    finally:
        pool.shutdown()

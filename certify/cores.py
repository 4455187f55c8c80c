"""How many cores to use, and a way to use them that keeps results in order."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_CGROUP = Path("/sys/fs/cgroup")
_QUOTA_FILES = (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"])


def usable_cores() -> int:
    """Return how many cores to use, within a container's quota and OMP_NUM_THREADS."""
    limits = [os.cpu_count() or 1]  # joblib knows the rest too, but is slow to import.
    if hasattr(os, "sched_getaffinity"):
        limits.append(len(os.sched_getaffinity(0)))
    for names in _QUOTA_FILES:
        with suppress(OSError, ValueError):  # No such file, or "max".
            words = " ".join((_CGROUP / name).read_text("ascii") for name in names).split()
            quota, period = map(int, words)
            limits += [math.ceil(quota / period)] if quota > 0 and period > 0 else []
    for name in ("OMP_NUM_THREADS", "LOKY_MAX_CPU_COUNT"):
        with suppress(KeyError, ValueError):
            limits.append(int(os.environ[name]))
    return max(1, min(limits))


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

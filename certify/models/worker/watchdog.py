"""Holds a worker to its limits on time and memory.

Memory is watched rather than capped with `RLIMIT_AS`. CUDA and thread pools reserve far more
addresses than they use, and a model could mistake a refused allocation for a bad row.
"""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

import psutil

from certify.models.limits import MEMORY_SHARE, ModelLimits

_POLL_SECONDS = 0.02
_GIGABYTE = 1e9
_FASTEST_GROWTH = 20
"""Gigabytes a second, which is more than a process can fill."""


class Watchdog:
    """Kills a worker that exceeds its limit on time or memory.

    A model's threads may run between calls too. Then the next poll comes before the worker could
    have filled the memory that it has left.
    """

    def __init__(self, pid: int, limits: ModelLimits) -> None:
        self._processes = [psutil.Process(pid)]
        self._timeout = limits.timeout
        self._memory = limits.memory or MEMORY_SHARE * memory_here() / _GIGABYTE
        self._done, self._called = threading.Event(), threading.Event()
        self._timed_call: object = None
        """A new object for each call that is timed, and None between them."""
        self.breach: str | None = None
        self.peak_share = 0.0
        threading.Thread(target=self._watch, daemon=True, name="certify watchdog").start()

    @contextlib.contextmanager
    def call(self, timed: bool) -> Iterator[None]:
        """Watch closely while the worker answers."""
        self._timed_call = object() if timed else None
        self._called.set()
        try:
            yield
        finally:
            self._timed_call = None
            self._called.clear()

    def stop(self) -> None:
        """Stop watching, and kill the worker and whatever it has started."""
        self._done.set()
        self._called.set()
        self._find_children()
        for process in self._processes:
            with contextlib.suppress(psutil.Error):
                process.kill()

    def _watch(self) -> None:
        call, waited, last = None, 0.0, time.monotonic()
        while not self._done.wait(_POLL_SECONDS):
            now, current = time.monotonic(), self._timed_call
            # A longer gap means that we were suspended, which is not the model's doing.
            waited = waited + min(now - last, 1.0) if current and current is call else 0.0
            if int(now) > int(last) and (self._processes[1:] or _is_parent(self._processes[0].pid)):
                self._find_children()
            call, last = current, now
            used = sum(map(_resident, self._processes)) / _GIGABYTE
            self.peak_share = max(self.peak_share, used / self._memory)
            if breach := self._breach(waited, used):
                self.breach = breach
                self.stop()
            to_fill, to_search = (self._memory - used) / _FASTEST_GROWTH, int(now) + 1 - now
            self._called.wait(min(to_fill - _POLL_SECONDS, to_search))

    def _breach(self, waited: float, used: float) -> str | None:
        if waited > self._timeout:
            return (
                f"took more than {self._timeout:g} s, and was stopped. If it needs longer, raise "
                "--model-timeout."
            )
        if used > self._memory:
            return (
                f"used more than {self._memory:.3g} GB of memory, and was stopped. If it needs "
                "more, raise --model-memory."
            )
        return None

    def _find_children(self) -> None:
        with contextlib.suppress(psutil.Error):
            self._processes = [self._processes[0], *self._processes[0].children(recursive=True)]


_searching: dict[int, threading.Lock] = {}
"""By process, since a fork may inherit a lock that is held."""


def _is_parent(pid: int) -> bool:
    """Finding out means reading every process, so all watchdogs share one search a second."""
    with _searching.setdefault(os.getpid(), threading.Lock()):
        return pid in _parents(int(time.monotonic()))


@functools.lru_cache(maxsize=1)
def _parents(second: int) -> set[int]:
    found = set()
    for pid in psutil.pids():
        with contextlib.suppress(psutil.Error):
            found.add(psutil.Process(pid).ppid())
    return found


def memory_here(root: Path = Path("/")) -> int:
    """Return the machine's bytes of memory, or a container's limit if that is lower."""
    limits = [int(psutil.virtual_memory().total)]
    with contextlib.suppress(OSError, ValueError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers and "memory" not in controllers.split(","):
                continue
            own = Path(group.lstrip("/"))
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for level in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # No limit is written "max".
                    file = root / "sys/fs/cgroup" / controllers / level / name
                    limits.append(int(file.read_text()))
    return min(limits)


def _resident(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0

"""Kills a worker that passes a limit.

Memory is watched rather than capped with `RLIMIT_AS`. CUDA and thread pools reserve far more
addresses than they use, and a model could mistake a refused allocation for a bad row.
"""

import contextlib
import itertools
import threading
import time
from pathlib import Path

import psutil

from certify.inputs.hosting import MEMORY_SHARE, Terms

_PAUSE = 0.02
_LOOKS_PER_CENSUS = 50  # Finding a process's children means reading every process.
_GIGABYTE = 1e9


class Watchdog:
    def __init__(self, pid: int, terms: Terms) -> None:
        self._family = [psutil.Process(pid)]
        self._timeout = terms.timeout
        self._memory = terms.memory or MEMORY_SHARE * memory_here() / _GIGABYTE
        self._done = threading.Event()
        self.call: object = None
        """A new object for each call that is timed, and None between them."""
        self.breach: str | None = None
        self.peak_share = 0.0
        threading.Thread(target=self._watch, daemon=True, name="certify watchdog").start()

    def stop(self) -> None:
        """Also kills the worker, and whatever it has started."""
        self._done.set()
        self._census()
        for process in self._family:
            with contextlib.suppress(psutil.Error):
                process.kill()

    def _watch(self) -> None:
        call, waited, last = None, 0.0, time.monotonic()
        for look in itertools.count(1):
            if self._done.wait(_PAUSE):
                return
            now, current = time.monotonic(), self.call
            # A longer gap means that we were suspended, which is not the model's doing.
            waited = waited + min(now - last, 1.0) if current and current is call else 0.0
            call, last = current, now
            if not look % _LOOKS_PER_CENSUS:
                self._census()
            if breach := self._breach(waited):
                self.breach = breach
                self.stop()

    def _breach(self, waited: float) -> str | None:
        if waited > self._timeout:
            return (
                f"took more than {self._timeout:g} s, and was stopped. If it needs longer, raise "
                "--model-timeout."
            )
        share = sum(map(_resident, self._family)) / (self._memory * _GIGABYTE)
        self.peak_share = max(self.peak_share, share)
        if share > 1:
            return (
                f"used more than {self._memory:.3g} GB of memory, and was stopped. If it needs "
                "more, raise --model-memory."
            )
        return None

    def _census(self) -> None:
        with contextlib.suppress(psutil.Error):
            self._family = [self._family[0], *self._family[0].children(recursive=True)]


def memory_here(root: Path = Path("/")) -> int:
    """The machine's bytes, or fewer if a control group, such as a container's, has a limit."""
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

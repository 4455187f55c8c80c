"""The caller's side of a worker: remote objects, calls on them, and limits on time and memory.

Memory is watched rather than capped with `RLIMIT_AS`. CUDA and thread pools reserve far more
addresses than they use, and a model could mistake a refused allocation for a bad row.
"""

import contextlib
import itertools
import logging
import os
import pickle
import signal
import threading
import time
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from certify.files import scratch_folder
from certify.models.limits import MEMORY_SHARE, OUT_OF_MEMORY, ModelLimits, ModelLost
from certify.models.worker import output, processes, protocol, server
from certify.text import quoted, without_controls

log = logging.getLogger("certify")

_POLL_SECONDS = 0.02
_POLLS_PER_SEARCH = 50  # Finding a process's children means reading every process.
_GIGABYTE = 1e9

_ADVICE = "Check that the file is whole and the libraries are those it was saved with."


class Watchdog:
    """Kills a worker that exceeds its limit on time or memory."""

    def __init__(self, pid: int, limits: ModelLimits) -> None:
        self._processes = [psutil.Process(pid)]
        self._timeout = limits.timeout
        self._memory = limits.memory or MEMORY_SHARE * memory_here() / _GIGABYTE
        self._done = threading.Event()
        self.timed_call: object = None
        """A new object for each call that is timed, and None between them."""
        self.breach: str | None = None
        self.peak_share = 0.0
        threading.Thread(target=self._watch, daemon=True, name="certify watchdog").start()

    def stop(self) -> None:
        """Stop watching, and kill the worker and whatever it has started."""
        self._done.set()
        self._find_children()
        for process in self._processes:
            with contextlib.suppress(psutil.Error):
                process.kill()

    def _watch(self) -> None:
        call, waited, last = None, 0.0, time.monotonic()
        for poll in itertools.count(1):
            if self._done.wait(_POLL_SECONDS):
                return
            now, current = time.monotonic(), self.timed_call
            # A longer gap means that we were suspended, which is not the model's doing.
            waited = waited + min(now - last, 1.0) if current and current is call else 0.0
            call, last = current, now
            if not poll % _POLLS_PER_SEARCH:
                self._find_children()
            if breach := self._breach(waited):
                self.breach = breach
                self.stop()

    def _breach(self, waited: float) -> str | None:
        if waited > self._timeout:
            return (
                f"took more than {self._timeout:g} s, and was stopped. If it needs longer, raise "
                "--model-timeout."
            )
        share = sum(map(_resident, self._processes)) / (self._memory * _GIGABYTE)
        self.peak_share = max(self.peak_share, share)
        if share > 1:
            return (
                f"used more than {self._memory:.3g} GB of memory, and was stopped. If it needs "
                "more, raise --model-memory."
            )
        return None

    def _find_children(self) -> None:
        with contextlib.suppress(psutil.Error):
            self._processes = [self._processes[0], *self._processes[0].children(recursive=True)]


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


class Worker:
    """A process that holds one model, and takes one call at a time."""

    def __init__(self, name: str, limits: ModelLimits) -> None:
        self.lost: ModelLost | None = None
        self._name, self._lock = name, threading.Lock()
        with contextlib.ExitStack() as stack:
            scratch = stack.enter_context(scratch_folder())
            try:
                printed = stack.enter_context(output.relayed())
                self._process = process = processes.start(printed)
                stack.callback(_release, process)
                self._watchdog = Watchdog(process.pid, limits)
            except (OSError, psutil.Error) as error:
                raise ModelLost(
                    f"{name}: no process could be started for the model ({error}). Check this "
                    "machine's free memory and its limit on processes."
                ) from error
            stack.callback(self._watchdog.stop)
            self._finalizer = weakref.finalize(self, _close, stack.pop_all(), os.getpid())
        inherited = str(Path.cwd()), processes.import_path(), str(scratch)
        self.call("starting", (0, server.inherit, inherited, False), timed=False)

    def close(self) -> None:
        self._finalizer()

    def call(self, activity: str, request: tuple[Any, ...], *, timed: bool = True) -> Any:
        """Run a request in the worker, and return its result.

        Raises what the function raised, or `ModelLost` now and on every later call.
        """
        with self._lock:
            return self._call(activity, request, timed)

    @property
    def share_of_memory(self) -> float:
        """The most that it has used, as a share of what it may."""
        return self._watchdog.peak_share

    def _call(self, activity: str, request: tuple[Any, ...], timed: bool) -> Any:
        if not self._finalizer.alive:
            raise self.lost or self._lose(activity, "had been closed already. Open it again.")
        content = pickle.dumps(request, pickle.HIGHEST_PROTOCOL)
        self._watchdog.timed_call = object() if timed else None
        try:
            result, error = self._exchange(content)
        except (EOFError, OSError) as cause:
            status = self._process.end()
            raise self._lose(activity, self._watchdog.breach or _ending(status)) from cause
        except Exception as cause:
            raise self._lose(activity, f"sent something that is no answer. {_ADVICE}") from cause
        except BaseException:  # Its reply would be taken for that of the next call.
            self.close()
            raise
        finally:
            self._watchdog.timed_call = None
        if isinstance(error, MemoryError):
            raise self._lose(activity, OUT_OF_MEMORY)
        if isinstance(error, SystemExit):
            raise self._lose(
                activity,
                f"tried to end the process, with status {quoted(error.code)}. Ask its vendor for "
                "one that raises an exception instead.",
            )
        if isinstance(error, ModelLost):
            self.lost = error
            self.close()
        if error:
            raise error
        return result

    def _exchange(self, request: bytes) -> tuple[Any, BaseException | None]:
        protocol.send(self._process.requests, request)
        reply = protocol.receive(self._process.replies, protocol.MAX_BYTES)
        result, error, imported, warnings = protocol.decode(reply)
        for text in warnings:
            log.warning("%s", without_controls(text))
        processes.imported.update(imported)
        return result, protocol.rebuild(*error) if error else None

    def _lose(self, activity: str, what: str) -> ModelLost:
        self.lost = ModelLost(f"{self._name}: while {activity}, the model {what}")
        self.close()
        return self.lost


@dataclass(frozen=True)
class RemoteObject:
    """An object in a worker. A function is sent by name, and gets it as its first argument."""

    worker: Worker
    number: int = 0
    """0 stands for None, from which the first object is made."""

    def apply(self, activity: str, function: Callable[..., object], *arguments: object) -> Any:
        """Call the function in the worker, and return its result, which must be plain data."""
        return self.worker.call(activity, (self.number, function, arguments, False))

    def keep(
        self, activity: str, function: Callable[..., object], *arguments: object
    ) -> "RemoteObject | None":
        """Call the function, and keep its result in the worker unless that is None."""
        number = self.worker.call(activity, (self.number, function, arguments, True))
        return None if number is None else RemoteObject(self.worker, number)


def _close(stack: contextlib.ExitStack, owner: int) -> None:
    if owner == os.getpid():  # A fork of the caller must leave the caller's workers alone.
        stack.close()


def _release(process: processes.Process) -> None:
    process.end()
    for stream in (process.requests, process.replies):
        with contextlib.suppress(OSError):
            stream.close()


def _ending(status: int | None) -> str:
    if status is None or status >= 0:
        said = "" if status is None else f", with status {status}"
        return f"ended its process{said}. {_ADVICE}"
    name = next((item.name for item in signal.Signals if item == -status), f"signal {-status}")
    if name == "SIGKILL":
        return "was killed (SIGKILL), as happens when memory runs out. Free some, and try again."
    return f"crashed ({name}). {_ADVICE}"

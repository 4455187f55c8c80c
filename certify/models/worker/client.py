"""The caller's side of a worker: remote objects, and calls on them."""

import contextlib
import logging
import os
import pickle
import signal
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from certify.files import scratch_folder
from certify.models.limits import OUT_OF_MEMORY, ModelLimits, ModelLost
from certify.models.worker import output, processes, protocol, server
from certify.models.worker.watchdog import Watchdog
from certify.text import quoted, without_controls

log = logging.getLogger("certify")

_ADVICE = "Check that the file is whole and the libraries are those it was saved with."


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
        try:
            with self._watchdog.call(timed):
                result, error = self._exchange(content)
        except (EOFError, OSError) as cause:
            status = self._process.end()
            raise self._lose(activity, self._watchdog.breach or _ending(status)) from cause
        except Exception as cause:
            raise self._lose(activity, f"sent something that is no answer. {_ADVICE}") from cause
        except BaseException:  # Its reply would be taken for that of the next call.
            self.close()
            raise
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

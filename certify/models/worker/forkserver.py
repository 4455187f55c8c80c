"""A process that imports the libraries once, and forks each worker from that clean state.

It never sees a model. multiprocessing's fork server would not do: it runs the caller's `__main__`
again, and inherits the caller's secrets.

    caller ── fork server ── supervisor ── worker

The supervisor holds one end of a socket to the caller, the lifeline. However the caller ends, that
closes, and the supervisor kills the worker's process group. The worker need not cooperate, so it
may hang in native code.
"""

import contextlib
import gc
import itertools
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import NoReturn

from certify.models.worker.environment import SLOW_IMPORTS

_UNUSED = ("sklearn.externals.array_api_compat.torch", "sklearn.externals.array_api_compat.dask")
"""skops walks through all of scikit-learn, and these would import torch and Dask for nothing."""
_ALWAYS = (
    "certify.models.worker.server",
    "certify.models.worker.model",
    "certify.explain.tables",
)


def main(descriptor: str) -> NoReturn:
    """Fork a worker for each request on this socket, until the caller closes it."""
    control = socket.socket(fileno=int(descriptor))
    _preload(_ALWAYS)
    while True:
        message, descriptors, _, _ = socket.recv_fds(control, len(SLOW_IMPORTS), 4)
        if not message:
            os._exit(0)
        _preload(itertools.compress(SLOW_IMPORTS, message))
        gc.freeze()  # A collection in a worker would copy every page that they share.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Supervisors need no reaping.
        if not os.fork():
            control.close()
            _run_and_exit(_supervise, *descriptors)
        for received in descriptors:
            os.close(received)


def _preload(names: Iterable[str]) -> None:
    if sys.platform == "linux":  # The system libraries of macOS do not survive a fork.
        for name in names:
            unused = [item for item in _UNUSED if name == "skops.io" and item not in sys.modules]
            sys.modules.update(dict.fromkeys(unused))  # type: ignore[arg-type]
            with contextlib.suppress(Exception):  # The worker that needs it will say why.
                import_module(name)
            for item in unused:
                del sys.modules[item]


def _run_and_exit(function: Callable[..., None], *arguments: int) -> NoReturn:
    try:
        function(*arguments)
        os._exit(0)
    except (BrokenPipeError, ConnectionResetError):
        pass
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def _supervise(requests: int, replies: int, lifeline: int, errors: int) -> None:
    """Fork a worker, and tell the caller its process id, and later how it ended."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    worker = os.fork()
    if not worker:
        os.close(lifeline)
        _run_and_exit(_work, requests, replies, errors)

    def kill() -> None:
        with contextlib.suppress(OSError):
            os.killpg(worker, signal.SIGKILL)

    def kill_when_cut() -> None:
        with contextlib.suppress(OSError):
            os.read(lifeline, 1)
        kill()

    try:
        os.setpgid(worker, worker)
        for descriptor in (requests, replies, errors):
            os.close(descriptor)
        threading.Thread(target=kill_when_cut, daemon=True).start()
        os.write(lifeline, b"%d\n" % worker)
        status = os.waitpid(worker, 0)[1]
    finally:
        kill()
    os.write(lifeline, b"%d\n" % os.waitstatus_to_exitcode(status))


def _work(requests: int, replies: int, errors: int) -> None:
    from certify.models.worker.server import serve

    for stream in (1, 2):  # Standard output is for results.
        os.dup2(errors, stream)
    for descriptor in (requests, replies, errors):
        os.set_inheritable(descriptor, False)
    serve(os.fdopen(requests, "rb"), os.fdopen(replies, "wb"))

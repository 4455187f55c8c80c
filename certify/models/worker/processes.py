"""Starts and ends a worker's process: forked from the fork server, or a new Python on Windows."""

import atexit
import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from typing import IO, Any, Protocol

from certify.models.worker.environment import SLOW_IMPORTS, worker_environment

CAN_FORK = hasattr(os, "fork")

imported: set[str] = set()
"""The slow imports that workers have needed so far, or are about to."""


class Process(Protocol):
    pid: int
    requests: IO[bytes]
    replies: IO[bytes]

    def end(self) -> int | None:
        """Kill it if it still runs, and wait. Only the first call need give the exit status."""


def start(output: int) -> Process:
    """Start a worker that prints to this descriptor."""
    return _Forked(output) if CAN_FORK else _Spawned(output)


def import_path() -> list[str]:
    return list(map(str, sys.path))


def _python(module: str, argument: int, **options: Any) -> "subprocess.Popen[bytes]":
    """Start a Python in a session of its own, which Ctrl-C does not reach. The caller ends it."""
    program = (
        "import json, sys; sys.path[:] = json.loads(sys.argv[2]); "
        f"from certify.models.worker.{module} import main; main(sys.argv[1])"
    )
    command = [sys.executable, "-P", "-c", program, str(argument), json.dumps(import_path())]
    return subprocess.Popen(command, env=worker_environment(), start_new_session=True, **options)


class _Spawned:
    def __init__(self, output: int) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": output}
        self._child = _python("server", os.getpid(), **pipes)
        assert self._child.stdin is not None
        assert self._child.stdout is not None
        self.pid, self.requests, self.replies = (
            self._child.pid,
            self._child.stdin,
            self._child.stdout,
        )

    def end(self) -> int | None:
        self._child.kill()
        return self._child.wait()


class _ForkServer:
    def __init__(self) -> None:
        self._owner, self._environment = os.getpid(), worker_environment()
        self.control, theirs = socket.socketpair()
        with theirs:
            quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
            self._child = _python(
                "forkserver", theirs.fileno(), pass_fds=[theirs.fileno()], **quiet
            )
        atexit.register(self.close)

    def is_current(self) -> bool:
        """Return whether it runs with today's environment, which libraries read on import."""
        same = (self._owner, self._environment) == (os.getpid(), worker_environment())
        return same and self._child.poll() is None

    def close(self) -> None:
        self.control.close()
        if self._owner == os.getpid():
            self._child.kill()
            self._child.wait()


_fork_server: _ForkServer | None = None
_starting = threading.Lock()


def _ask_fork_server(descriptors: list[int]) -> None:
    global _fork_server
    wanted = bytes(name in imported for name in SLOW_IMPORTS)
    with _starting:
        if not (_fork_server and _fork_server.is_current()):
            if _fork_server:
                _fork_server.close()
            _fork_server = _ForkServer()
        socket.send_fds(_fork_server.control, [wanted], descriptors)


class _Forked:
    def __init__(self, output: int) -> None:
        (their_requests, requests), (replies, their_replies) = os.pipe(), os.pipe()
        self.requests: IO[bytes] = os.fdopen(requests, "wb")
        self.replies: IO[bytes] = os.fdopen(replies, "rb")
        self._lifeline, theirs = socket.socketpair()
        self._lifeline.settimeout(None)
        self._status_lines = self._lifeline.makefile("rb")
        try:
            _ask_fork_server([their_requests, their_replies, theirs.fileno(), output])
        finally:
            os.close(their_requests)
            os.close(their_replies)
            theirs.close()
        if not (line := self._status_lines.readline()):
            raise ChildProcessError("it ended at once")
        self.pid = int(line)

    def end(self) -> int | None:
        with contextlib.suppress(OSError, ValueError), self._lifeline, self._status_lines:
            with contextlib.suppress(OSError):
                self._lifeline.shutdown(socket.SHUT_WR)
            return int(self._status_lines.readline())
        return None

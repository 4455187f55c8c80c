"""The worker's side: applies each function that it is sent to an object that it keeps."""

import contextlib
import logging
import os
import pickle
import sys
import tempfile
import threading
from pathlib import Path
from typing import IO, NoReturn

import numpy as np

from certify.models.devices import require_sound_device
from certify.models.worker import protocol
from certify.models.worker.environment import SLOW_IMPORTS


class _Warnings(logging.Handler):
    """Holds certify's own warnings, which go with the next reply for the caller to show."""

    def emit(self, record: logging.LogRecord) -> None:
        _warnings.append(record.getMessage())


_warnings: list[str] = []


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """Reply to requests until the caller closes the stream."""
    logging.getLogger("certify").addHandler(_Warnings(logging.WARNING))
    logging.getLogger("certify").propagate = False
    objects: list[object] = [None]
    while True:
        try:
            request = protocol.receive(requests)
        except EOFError:
            return
        reply = _handle(objects, request)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        protocol.send(replies, reply)


def _handle(objects: list[object], request: bytes) -> bytes:
    try:
        number, function, arguments, keep = pickle.loads(request)
        try:
            result = function(objects[number], *arguments)
        except Exception as error:
            require_sound_device(error)
            raise
        require_sound_device()
        if keep and result is not None:
            objects.append(result)
            result = len(objects) - 1
        return _reply(result, None)
    except BaseException as error:
        return _reply(None, protocol.describe(error))


def _reply(result: object, error: object) -> bytes:
    imported = [name for name in SLOW_IMPORTS if name in sys.modules]
    reply = protocol.encode([result, error, imported, _warnings])
    _warnings.clear()
    return reply


def inherit(_: None, folder: str, path: list[str], scratch: str) -> None:
    """Take over the caller's working folder and import path, and use its scratch folder."""
    os.chdir(folder)
    sys.path[:] = path
    tempfile.tempdir = os.environ["TMPDIR"] = os.environ["JOBLIB_TEMP_FOLDER"] = scratch
    # Forks share one state, under which a model that predicts at random would seem to repeat.
    np.random.seed()  # noqa: NPY002
    with contextlib.suppress(OSError):  # Short of memory, Linux should kill this process first.
        Path("/proc/self/oom_score_adj").write_text("1000")


def main(parent: str) -> NoReturn:
    """Serve on standard input and output, where there is no fork."""
    import psutil

    def end_with_parent() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(int(parent)).wait()
        os._exit(1)

    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=end_with_parent, daemon=True).start()
    serve(requests, replies)
    os._exit(0)

"""Passes on what a worker prints, without anything that could steer the terminal."""

import contextlib
import locale
import os
import threading
from collections.abc import Iterator

from certify.text import without_controls

_MAX_LINE = 65_536
_DRAIN_SECONDS = 2.0
"""A process that the model started may outlive the worker, and keep the pipe open."""


@contextlib.contextmanager
def relayed() -> Iterator[int]:
    """Yield a descriptor whose lines go to standard error, down to the last when the block ends."""
    (source, sink), drained = os.pipe(), threading.Event()
    threading.Thread(target=_relay, args=(source, drained), daemon=True).start()
    try:
        yield sink
    finally:
        os.close(sink)
        drained.wait(_DRAIN_SECONDS)


def _relay(source: int, drained: threading.Event) -> None:
    encoding = locale.getpreferredencoding(False)
    with os.fdopen(source, encoding=encoding, errors="replace") as lines:
        while line := lines.readline(_MAX_LINE):
            text = without_controls(line).removesuffix("\n") + "\n"
            # Where nobody reads on, the worker must not be left waiting on a full pipe.
            with contextlib.suppress(OSError):
                os.write(2, text.encode(encoding, "replace"))
    drained.set()

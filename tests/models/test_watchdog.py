"""A worker is watched between calls too, and at little cost."""

import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from certify.models.limits import ModelLimits
from certify.models.worker import watchdog
from certify.models.worker.watchdog import Watchdog
from tests.misbehaving import soon

EAT = "import time; held = b'x' * 200_000_000; time.sleep(60)"


@contextmanager
def watched(program, memory):
    """The program starts when it gets a line."""
    command = [sys.executable, "-S", "-c", f"input(); {program}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0) as process:
        dog = Watchdog(process.pid, ModelLimits(memory=memory))
        try:
            assert soon(lambda: dog.peak_share)
            yield process, dog
        finally:
            dog.stop()


@pytest.mark.parametrize(
    "program",
    [EAT, f"import subprocess, sys; subprocess.run([sys.executable, '-S', '-c', {EAT!r}])"],
    ids=["itself", "its child"],
)
def test_memory_that_is_taken_between_calls_counts(program):
    with watched(program, 0.15) as (process, dog):
        process.stdin.write(b"\n")
        assert process.wait(50)
        assert "more than 0.15 GB" in dog.breach


@pytest.mark.parametrize(("left", "longest"), [(0.1, 0), (2, 0.08), (1000, 1)])
def test_an_idle_worker_is_polled_before_it_could_reach_its_limit(monkeypatch, left, longest):
    pauses = []

    class Noted(threading.Event):
        def wait(self, timeout=None):
            pauses.append(timeout)
            return super().wait(timeout)

    monkeypatch.setattr(watchdog, "_resident", lambda _: 1e9)
    with watched("pass", 1 + left) as (_, dog):
        dog._called = Noted()
        assert soon(lambda: len(pauses) > 2 and max(pauses) > min(longest, 0.1) - 0.02)
    assert max(pauses) <= longest + 1e-9

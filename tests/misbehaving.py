"""Models that go wrong on purpose. A worker imports this module to unpickle them."""

import ctypes
import logging
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil


def crash():
    ctypes.string_at(0)


def leave():
    os._exit(0)


def hang():
    """In native code that holds the interpreter's lock, and with a child process."""
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
    Path("pids.new").write_text(f"{os.getpid()} {os.getppid()} {child.pid}")
    Path("pids.new").rename("pids")
    ctypes.PyDLL(None).sleep(120)


def eat():
    held = [np.ones(10_000_000) for _ in range(25)]  # 2 GB
    time.sleep(120)
    return held


def run_out():
    raise MemoryError


def note_pid():
    with Path("pids").open("a") as stream:
        stream.write(f" {os.getpid()}")


def note_environment():
    started_with = psutil.Process().environ()
    Path("environment").write_text(repr([dict(os.environ), started_with]))


def warn():
    logging.getLogger("certify").warning("A setting has no effect.")


def chatter():
    os.write(1, b"chatter\n")


class Sign:
    """Says yes where x is over -0.5, and does `act` first on a call that holds x = 9."""

    feature_names_in_ = np.array(["x"])
    classes_ = np.array(["no", "yes"])

    def __init__(self, act=None, error=None):
        self.act, self.error = act, error

    def predict(self, frame):
        if self.act and (frame.x == 9).any():
            self.act()
        if self.error and not (frame.x < 9).all():
            raise self.error
        return np.where(frame.x > -0.5, "yes", "no")

    def predict_proba(self, frame):
        return (self.predict(frame)[:, None] == self.classes_) * 0.8 + 0.1


class Coin(Sign):
    def predict(self, frame):
        return np.random.choice(self.classes_, len(frame))  # noqa: NPY002


class OnLoading:
    def __init__(self, act):
        self.act = act

    def __reduce__(self):
        return self.act, ()


class OwnValueError(ValueError):
    pass


def all_ended(pids, seconds=20):
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert pids
    return soon(lambda: not any(map(runs, pids)), seconds)


def soon(holds, seconds=120):
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def noted_pids():
    return list(map(int, Path("pids").read_text().split()))

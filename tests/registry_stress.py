"""Writers on one registry, which are killed or run side by side. Prints what they acknowledged.

It is a program of its own, so that it can fork writers quickly and with no thread running.
"""

import json
import os
import random
import signal
import sys
import time
import uuid
from itertools import count
from pathlib import Path

from certify.certifier.registry import Recorder, move
from certify.formats import runs
from certify.signing import envelope, keys

REGISTRY = Path("stress.db")
KEY = keys.load_private(Path("k.key"), None)
SETUP = runs.read_report(Path("run")).setup
STATEMENT = json.loads(envelope.unchecked_payload(Path("run/certificate.json").read_bytes()))


def issue():
    STATEMENT["predicate"]["id"] = name = str(uuid.uuid4())
    recorder = Recorder(REGISTRY, "Issuer", "vendor", None, None)
    with recorder.attempt(Path("run")):
        content = envelope.seal(json.dumps(STATEMENT).encode(), KEY)
        recorder.record(SETUP, KEY.public_key(), lambda refusals: content)
    return name


def start_writer(rounds):
    if pid := os.fork():
        return pid
    for _ in rounds:
        name = issue()
        os.write(1, f"issue {name}\n".encode())
        for action in ("suspend", "reinstate", "withdraw"):
            move(REGISTRY, action, name, "A test", None)
            os.write(1, f"{action} {name}\n".encode())
    os._exit(0)


def kill_writers(kills):
    """Each dies a moment after SQLite's journal shows that one of its writes is under way."""
    chance, journal = random.Random(0), Path(f"{REGISTRY}-journal")

    def state():
        try:
            return journal.stat().st_mtime_ns
        except FileNotFoundError:
            return None

    for _ in range(kills):
        earlier, pid = state(), start_writer(count())
        while state() in (None, earlier):
            assert os.waitpid(pid, os.WNOHANG) == (0, 0), "a writer ended by itself"
        time.sleep(chance.choice([0, 0, 0.0005, 0.002, 0.02]))
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os.write(1, f"killed {'midway' if journal.exists() else 'between'}\n".encode())


def run_writers(writers):
    pids = [start_writer(range(3)) for _ in range(writers)]
    assert [os.waitpid(pid, 0)[1] for pid in pids] == [0] * writers


if __name__ == "__main__":
    {"kill": kill_writers, "together": run_writers}[sys.argv[1]](int(sys.argv[2]))

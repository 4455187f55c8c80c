"""A run must not start a second fork server, which would import every library again."""

import os
import subprocess
import sys

PROGRAM = """
from certify.models.worker.environment import worker_environment
before = worker_environment()
import sklearn.ensemble
assert worker_environment() == before, worker_environment().items() ^ before.items()
"""


def test_importing_scikit_learn_does_not_change_what_a_worker_gets():
    clean = {name: value for name, value in os.environ.items() if not name.startswith("KMP_")}
    subprocess.run([sys.executable, "-c", PROGRAM], env=clean, check=True)

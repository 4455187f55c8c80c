"""Logs of recorded decisions to monitor, and the monitor's stored state."""

import json

import numpy as np
import pandas as pd

from tests.support import (
    ERRORS,
)

ARGUMENTS = ["--scheme", "scheme.yaml", "--state", "state"]
RECORDED = {"label": "y", "favorable": 1, "protected": ["g"]}
STRICT = {**ERRORS, "at_most": 0.15}


def log(rows, errors=0.05, seed=0, denied=0.0):
    """Recorded decisions. A share of group b's favorable ones can be turned into refusals."""
    random = np.random.default_rng(seed)
    g, y = random.choice(["a", "b"], rows), random.integers(0, 2, rows)
    p = np.where(random.random(rows) < errors, 1 - y, y)
    return pd.DataFrame({"g": g, "y": y, "p": p * ~((g == "b") & (random.random(rows) < denied))})


def state_of(project):
    return json.loads((project / "state/monitor.json").read_text())

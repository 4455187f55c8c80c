"""Logs of recorded decisions to monitor, and the monitor's stored state."""

import json
from datetime import timedelta

import numpy as np
import pandas as pd

from certify.files import digest_json
from certify.monitoring.storage import read_state, write_state
from tests.support import (
    ERRORS,
)

CALLS, ROWS = 2000, 500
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


def lengthen(folder):
    """Make a state of one batch look as if all but the last of the calls had been made."""
    state = read_state(folder)
    (first,) = state.batches
    batches = [
        first.model_copy(
            update={
                "content": digest_json(number) if number else first.content,
                "start": number * ROWS,
                "seen_at": first.seen_at - timedelta(hours=CALLS - number),
            }
        )
        for number in range(CALLS - 1)
    ]
    write_state(folder, state.model_copy(update={"batches": batches, "rows": len(batches) * ROWS}))


def monitor(project, *batches, candidates=()):
    start = len(list(project.folder.glob("batch*")))
    paths = [project.write(f"batch{start + n}.csv", batch) for n, batch in enumerate(batches)]
    flags = [word for name in candidates for word in ("--candidate", name)]
    result = project.run("monitor", "target.yaml", *paths, *ARGUMENTS, *flags)
    result.state = state_of(project) if (project / "state/monitor.json").exists() else None
    return result


def alarmed(result):
    return [alarm["requirement"] for alarm in result.state["alarms"]]

"""Wrong results of whole commands on a daily series, and in brackets with `independent-rows`.

python -m benchmarks.series_in_use [--runs 60]
"""

import argparse
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import certify
from tests.simulations import series_in_use as simulation
from tests.simulations.time_series import RATE, Process, ar
from tests.support import ERRORS, RATIO, scheme

Trial = Callable[[dict[str, Any]], bool]
"""Runs a command on one table, with further keys of the target. True if it gives the result."""


def recorded(process: Process, random: np.random.Generator) -> Any:
    data = simulation.daily(random, 300)
    return data.assign(p=data.y.to_numpy() ^ simulation.wrong(process, random, 300))


def other_time(process: Process, random: np.random.Generator) -> Trial:
    target = {"data": recorded(process, random), "label": "y", "prediction": "p", "time": "batch"}
    rules = scheme({**ERRORS, "at_most": RATE})
    return lambda keys: certify.assess(target | keys, rules).verdict == "pass"


def winner(lead: float, name: str, rows: int) -> Callable[..., Trial]:
    def trial(process: Process, random: np.random.Generator) -> Trial:
        data = simulation.rivals(process, random, rows, lead)
        return lambda keys: simulation.compare(data, **keys).winner == name

    return trial


def group_winner(process: Process, random: np.random.Generator) -> Trial:
    data = simulation.rivals_on_groups(process, random, 300, 0.06)
    return lambda keys: simulation.compare(data, RATIO, **keys).winner == "b"


def all_clear(process: Process, random: np.random.Generator) -> Trial:
    batch, rules = recorded(process, random), scheme({**ERRORS, "at_most": RATE / 1.5})

    def trial(keys: dict[str, Any]) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            batch.to_csv(data := Path(folder, "data.csv"), index=False)
            target = {"data": data, "label": "y", "prediction": "p", **keys}
            state = certify.monitor(target, batch, scheme=rules, state=Path(folder, "state"))
        return not (state.alarms or state.doubts)

    return trial


LINES = {
    "`assess` passes, with an unrelated `time`": (other_time, ar(0.98)),
    "`compare` names a model with 2 points more errors": (winner(0.02, "b", 300), ar(0.98)),
    "`compare` names a model whose ratio is 0.06 lower": (group_winner, ar(0.98)),
    "`monitor` has no alarm or doubt, with a limit of 10%": (all_clear, ar(0.98)),
    "Rightly, `compare` names a model with 10 points fewer errors": (winner(0.1, "a", 1000), ar(0)),
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Run whole commands on simulated series.")
    parser.add_argument("--runs", type=int, default=60)
    runs = parser.parse_args().runs
    logging.disable(logging.WARNING)
    for title, (make, process) in LINES.items():
        random = np.random.default_rng(0)
        trials = [make(process, random) for _ in range(runs)]
        # The rule only ever withholds a result.
        trusted = [own for own in trials if own({"assumptions": {"independent-rows": "A trial."}})]
        print(f"| {title} | {sum(own({}) for own in trusted)} ({len(trusted)}) |", flush=True)


if __name__ == "__main__":
    main()

"""What the 2,000th call of the monitor costs, beside the first.

python -m benchmarks.monitor_calls [--repeats 5]

The long history is the first call's batch, entered 1,999 times under other digests.
"""

import argparse
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import skops.io
import yaml

from tests.monitoring.logs import CALLS, ROWS, lengthen
from tests.support import people, pipeline

TARGET = {
    "name": "Model",
    "model": "model.skops",
    "data": "data.csv",
    "label": "y",
    "favorable": "yes",
    "protected": ["sex"],
}


def call(folder: Path, seed: int, state: str) -> float:
    """Return the processor time of one command, with its child processes."""
    people(ROWS, seed=seed).to_csv(folder / "batch.csv", index=False)
    command = ["monitor", "target.yaml", "batch.csv", "--scheme", "general", "--state", state]
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        [sys.executable, "-m", "certify", *command], cwd=folder, capture_output=True, text=True
    )
    if "counted as rows" not in done.stderr or "Timeline" not in done.stdout:
        raise SystemExit(done.stderr)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def main() -> None:
    parser = argparse.ArgumentParser(description="Time a late call of the monitor.")
    parser.add_argument("--repeats", type=int, default=5)
    with tempfile.TemporaryDirectory() as name:
        folder, first, last = Path(name), [], []
        people().to_csv(folder / "data.csv", index=False)
        skops.io.dump(pipeline(people(seed=1)), folder / "model.skops")
        (folder / "target.yaml").write_text(yaml.safe_dump(TARGET))
        for number in range(parser.parse_args().repeats):
            first.append(call(folder, 2, state := f"state{number}"))
            lengthen(folder / state)
            last.append(call(folder, 3, state))
            size = (folder / state / "monitor.json").stat().st_size
            shutil.rmtree(folder / state)
    early, late = map(statistics.median, (first, last))
    print(f"First call {early:.2f} s, call {CALLS:,} {late:.2f} s: {late / early:.2f}×")
    print(f"State: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()

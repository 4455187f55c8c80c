"""How often `certify diagnose` finds planted faults and false ones, and how long it takes.

python -m benchmarks.diagnosing [DATA] [--runs 2000] [--parts planted false time]
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io

import certify
from benchmarks.data import add_data
from benchmarks.timing import wall
from examples.adult import TARGET, read_adult, train
from tests.simulations.diagnosing import (
    OVERLAP,
    SAMPLES,
    applicants,
    false_slices,
    first_driver,
    first_slice_overlap,
)

PARTS = ("planted", "false", "time")
SEEDS = 20


def planted(folder: Path, adult: pd.DataFrame) -> None:
    for name, table in (("Applicants", applicants), ("Adult", lambda random: adult)):
        drivers, overlaps = Counter(), []
        for seed in range(SEEDS):
            random, place = np.random.default_rng(seed), folder / f"{name}-{seed}"
            frame = table(random)
            drivers[first_driver(place, frame, random)] += 1
            overlaps.append(first_slice_overlap(place / "slice", frame, random))
        print(
            f"{name}: the first drivers are {dict(drivers)}. The first slice is the planted one "
            f"in {sum(o >= OVERLAP for o in overlaps)} of {SEEDS}. Its median overlap is "
            f"{np.median(overlaps):.2f}, and the least {min(overlaps):.2f}",
            flush=True,
        )
    frame = adult.drop(columns="relationship")  # "Husband" and "Wife" are a proxy already.
    drivers = Counter(
        first_driver(folder / str(seed), frame, np.random.default_rng(seed))
        for seed in range(SEEDS)
    )
    print(f"Adult without relationship: the first drivers are {dict(drivers)}", flush=True)


def false(adult: pd.DataFrame, runs: int) -> None:
    frame = applicants(np.random.default_rng(0))
    designs = [("Applicants", frame, sample) for sample in SAMPLES]
    for name, table, sample in (*designs, ("Adult", adult, "plain")):
        share = sum(false_slices(table, sample, runs)) / runs
        print(f"False slices, {name}, {sample}: {share:.2%}", flush=True)


def timed(folder: Path, data: Path) -> None:
    training, test = (read_adult(data / f"adult/{name}.csv.gz") for name in ("train", "test"))
    training.to_csv(folder / "train.csv", index=False)
    test.to_csv(folder / "test.csv", index=False)
    skops.io.dump(train(training.drop(columns="fnlwgt")), folder / "model.skops")
    (folder / "target.yaml").write_text(TARGET)
    for scheme in ("general", "baseline"):
        certify.assess(folder / "target.yaml", scheme, out=folder / scheme)
        command = [sys.executable, "-m", "certify", "diagnose", scheme, "--out", f"{scheme}-leads"]
        print(f"diagnose, {scheme}: {wall(command, folder)[0]:.1f} s on {os.cpu_count()} cores")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure certify diagnose.")
    add_data(parser)
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    arguments = parser.parse_args()
    adult = read_adult(arguments.data / "adult/test.csv.gz").drop(columns=["fnlwgt", "income"])
    with tempfile.TemporaryDirectory() as folder:
        if "planted" in arguments.parts:
            planted(Path(folder), adult)
        if "false" in arguments.parts:
            false(adult, arguments.runs)
        if "time" in arguments.parts:
            timed(Path(folder), arguments.data)


if __name__ == "__main__":
    main()

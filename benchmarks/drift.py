"""False drift in streams that do not change, and the rows until a broken column is named.

python -m benchmarks.drift [--data ../shared/data] [--streams 60] [--only false|delays]
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from certify.bounds.drift import BLOCK, DriftTest
from certify.formats.drift import Measure
from certify.formats.scheme import MAX_DRIFT
from certify.monitoring.drift import shares_for_test
from certify.monitoring.drift_measures import (
    ReferenceSample,
    bin_count,
    bins_of,
    cuts_of,
    shares_of,
    tally,
)
from examples.adult import read_adult

ROWS, COLUMNS, REPEATS, LONGEST, PAST = 100_000, 50, 20, 3000, 50_000


def values_of(column: pd.Series) -> np.ndarray:
    return column.to_numpy(dtype=float if pd.api.types.is_numeric_dtype(column) else object)


def measured(values: np.ndarray, measure: Measure | None = None) -> Measure:
    sample = ReferenceSample(np.arange(len(values)), np.ones(len(values)))
    if measure is None and values.dtype == object:
        return sample.of_categories(Measure(column=""), values)
    measure = measure or Measure(column="", cuts=cuts_of(values))
    return sample.measured(measure, bins_of(measure, values))


def drift_test(measures: Sequence[Measure]) -> DriftTest:
    return DriftTest(list(map(shares_for_test, measures)), MAX_DRIFT, 0.05)


def ever_drifts(columns: Sequence[np.ndarray], size: int, random: np.random.Generator) -> bool:
    """The reference and the stream are drawn from the same values, column by column."""
    measures, sums = [], []
    for values in columns:
        measures.append(measure := measured(random.choice(values, size)))
        chances = np.bincount(bins_of(measure, values), minlength=bin_count(measure)) / len(values)
        counts = random.multinomial(BLOCK, chances, ROWS // BLOCK)
        sums.append([counts @ matrix for matrix in shares_of(measure)])
    hits, totals = np.concatenate(sums, axis=2)
    return bool((drift_test(measures).feed(hits, totals, np.full(len(hits), BLOCK)) >= 0).any())


def delay(measures: Sequence[Measure], at: int, values: np.ndarray, past: int) -> float:
    """The rows until one column is named. A good past leaves its bets next to nothing."""
    test, blocks = drift_test(measures), len(values) // BLOCK
    test.seen, sums = past, np.zeros((2, blocks, len(test.by_share)))
    own, places = measures[at], np.arange(len(values)) // BLOCK
    found = tally(own, bins_of(own, values), places, blocks, np.ones(len(values)))
    sums[..., test.starts[at] : test.starts[at] + len(own.was)] = found
    for start in range(0, blocks, 10):
        hits, totals = sums[:, start : start + 10]
        if (block := test.feed(hits, totals, np.full(len(hits), BLOCK))[at]) >= 0:
            return float(start + block + 1) * BLOCK
    return np.inf


def delays(at: int, streams: Sequence[tuple[Sequence[Measure], np.ndarray]]) -> str:
    found = [[delay(own, at, values, past) for own, values in streams] for past in (0, PAST)]
    return " | ".join(f"{np.median(own):,.0f} ({max(own):,.0f})" for own in found)


def broken_columns(reference: pd.DataFrame, use: pd.DataFrame, random: np.random.Generator) -> None:
    def decisions(rows: int, rate: float) -> np.ndarray:
        return np.where(random.random(rows) < rate, "yes", "no").astype(object)

    approvals = Measure(column="", aspect="decision", values=["yes"])
    measures = [measured(values_of(reference[name])) for name in reference]
    print(f"Median (and most) rows until it is named, at once and after {PAST:,} good rows")
    for size in (500, 1000, 5000):
        streams = [
            ([measured(decisions(size, 0.82), approvals), *measures], decisions(LONGEST, 0.93))
            for _ in range(REPEATS)
        ]
        print(f"| Approvals rise, reference of {size:,} | {delays(0, streams)} |", flush=True)
    measures.append(measured(decisions(len(reference), 0.2), approvals))
    for at, name in enumerate(reference):
        drawn = [random.choice(values_of(use[name]), LONGEST) for _ in range(REPEATS)]
        is_text = drawn[0].dtype == object
        zeros = np.full(LONGEST, "0", dtype=object) if is_text else np.zeros(LONGEST)
        print(f"| {name} set to zero | {delays(at, [(measures, zeros)])} |", flush=True)
        if not is_text:
            print(f"| {name} / 1,000 | {delays(at, [(measures, v / 1000) for v in drawn])} |")


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate the tests for drift.")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--streams", type=int, default=60)
    parser.add_argument("--only", choices=["false", "delays"])
    options, random = parser.parse_args(), np.random.default_rng(0)
    reference, use = (
        read_adult(options.data / "adult" / f"{part}.csv.gz").drop(columns="income")
        for part in ("test", "train")
    )
    if options.only != "false":
        broken_columns(reference, use, random)
    columns = [values_of(use.iloc[:10_000, at % use.shape[1]]) for at in range(COLUMNS)]
    for size in (200, 5000) if options.only != "delays" else ():
        count = sum(ever_drifts(columns, size, random) for _ in range(options.streams))
        print(f"Reference of {size:,} rows: drift in {count} of {options.streams}", flush=True)


if __name__ == "__main__":
    main()

"""Wrong and sound passes where errors run in time order, with `time` and without.

python -m benchmarks.time_series [--runs 2000] [--data FOLDER] [PART...]
"""

import argparse
from functools import partial
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import certify
from certify.bounds.serial import Series
from certify.statistics.in_order import Course, Time
from tests.simulations import time_series as simulation
from tests.simulations.time_series import ar, echo, wave

PROCESSES = {
    "Independent": ar(0),
    "AR(1), 0.2": ar(0.2),
    "AR(1), 0.5": ar(0.5),
    "AR(1), 0.9": ar(0.9),
    "AR(1), 0.98": ar(0.98),
    "AR(1), 0.98, under 90% noise": ar(0.98, part=0.1),
    "A season of 91 periods, under 50% noise": wave(91, part=0.5),
    "0.8 with the period seven before": echo(7, 0.8),
    "20 rows a period, which share 20%": ar(0, part=0.2, rows=20),
    "The same, and AR(1), 0.9 between periods": ar(0.9, part=0.2, rows=20),
}
KINDS = ("class", "tolerance", "mean")
TABLES = {
    "Adult": ("adult/test.csv.gz", "income", {"weight": False}),
    "COMPAS": ("compas.csv", "two_year_recid", {}),
    "German credit": ("german-credit.csv", "credit", {}),
    "Connecticut": ("connecticut-bail.csv.gz", "bond", {"unit": "person"}),
    "California housing": ("california-housing.csv.gz", "median_house_value", {}),
}


def line(*cells: object) -> None:
    print("|", " | ".join(f"{c:.1%}" if isinstance(c, float) else str(c) for c in cells), "|")


def draws(process: simulation.Process, periods: int, kind: str, runs: int) -> list[list[Series]]:
    random = np.random.default_rng([periods, KINDS.index(kind)])
    return [process.series(random, periods, kind) for _ in range(runs)]


def wrong_passes(runs: int) -> None:
    """The limit is the true value, so every pass is wrong."""
    cases = [(kind, periods) for kind in KINDS for periods in (300, 1000)]
    line("Errors", *(f"{kind}, {periods:,}" for kind, periods in cases))
    for name, process in PROCESSES.items():
        rates = []
        for kind, periods in cases:
            drawn = draws(process, periods // (5 if process.rows > 1 else 1), kind, runs)
            rates.append(np.mean([simulation.passes(s, simulation.truth(kind)) for s in drawn]))
        line(name, *rates)


def sound_passes(runs: int) -> None:
    """Errors are independent, and the limit lies some standard errors above the true rate."""
    line("Periods", "Standard errors", "With `time`", "Without", "With `independent-rows`")
    for periods in (300, 1000, 4000):
        drawn = draws(ar(0), periods, "class", runs // 8)
        for margin in (3, 6):
            rate = simulation.RATE
            limit = rate + margin * np.sqrt(rate * (1 - rate) / periods)
            passed = [
                (
                    simulation.passes(s, limit),
                    simulation.passes_unnamed(s, "rows", limit),
                    simulation.passes_by_rows(s, limit),
                )
                for s in drawn
            ]
            line(f"{periods:,}", margin, *np.mean(passed, axis=0))


def unnamed(runs: int) -> None:
    """Wrong passes without `time`. In brackets are those with only the alarm, and no inflation."""
    runs //= 2
    cases = [(how, "class", 2000) for how in ("date", "input", "rows")]
    cases += [("rows", "mean", 2000), ("rows", "class", 300)]
    line("Errors", *(f"{how}, {kind}, {rows:,}" for how, kind, rows in cases))
    for name, process in PROCESSES.items():
        cells = []
        for (kind, rows), alike in groupby(cases, lambda case: case[1:]):
            truth, drawn = simulation.truth(kind), draws(process, rows // process.rows, kind, runs)
            lucky = [s for s in drawn if simulation.passes_by_rows(s, truth)]
            for how, *_ in alike:
                unnoticed = [s for s in lucky if not simulation.is_noticed(s, how)]
                passed = sum(simulation.passes_unnamed(s, how, truth) for s in unnoticed)
                cells.append(f"{passed / runs:.1%} ({len(unnoticed) / runs:.1%})")
        line(name, *cells)


def shown(runs: int) -> None:
    """Wrong passes without `time` where the table shows a series, and in brackets where not."""
    runs, random, rate = runs // 2, np.random.default_rng(0), simulation.RATE
    cases = [("date", 100), ("input", 100), ("rows", 100), ("rows", 300)]
    line("Errors", *(f"{how}, {periods}" for how, periods in cases))
    for name, process in PROCESSES.items():
        cells = []
        for how, periods in cases:
            drawn = draws(process, periods, "class", runs)
            unseen = [s for s in drawn if simulation.passes_unnamed(s, how, rate)]
            courses = [simulation.course_of(s, how, random) for s in unseen]
            passed = sum(map(partial(simulation.passes_as_series, limit=rate), unseen, courses))
            cells.append(f"{passed / runs:.1%} ({len(unseen) / runs:.1%})")
        line(name, *cells)


def people(runs: int) -> None:
    """The share of sound passes that independent people lose since their table has dates."""
    runs, random, rate = runs // 8, np.random.default_rng(0), simulation.RATE
    cases = [(rows, margin) for rows in (300, 2000) for margin in (3, 4, 6)]
    dates = {
        "Random dates, in no order": lambda rows: random.integers(0, 730, rows),
        "Random dates, sorted": lambda rows: np.sort(random.integers(0, 730, rows)),
        "Exactly one row a day": np.arange,
    }
    line("The table has", *(f"{rows:,} rows, {margin}" for rows, margin in cases))
    for name, days in dates.items():
        lost = []
        for rows, margin in cases:
            limit = rate + margin * np.sqrt(rate * (1 - rate) / rows)
            drawn = draws(ar(0), rows, "class", runs)
            kept = [
                simulation.passes_as_series(
                    s, Course.along(Time("date", days(rows) * 1.0, True, False), []), limit
                )
                for s in drawn
                if simulation.passes_unnamed(s, "rows", limit)
            ]
            lost.append(1 - np.mean(kept))
        line(name, *lost)


def recorded(frame: pd.DataFrame, label: str) -> pd.DataFrame:
    """The table with a linear model's predictions, and without the rows that have blanks."""
    frame = frame.dropna()
    inputs, is_amount = frame.drop(columns=label), frame[label].nunique() > 2
    texts = list(inputs.select_dtypes(exclude="number"))
    encode = make_column_transformer((OneHotEncoder(), texts), remainder=StandardScaler())
    model = make_pipeline(encode, LinearRegression() if is_amount else LogisticRegression())
    return frame.assign(predicted=model.fit(inputs, frame[label]).predict(inputs))


def false_alarms(folder: Path) -> None:
    line("Table", "As stored", "Shuffled", "By label", "By prediction", "By each other column")
    for name, (file, label, keys) in TABLES.items():
        frame = recorded(pd.read_csv(folder / file), label)
        errors: dict[str, object] = {"id": "e", "spec": "reliability/prediction-errors"}
        if frame[label].nunique() > 2:
            errors["with"] = {"tolerance": float(frame[label].std())}
        scheme = {"id": "order", "version": 1, "title": "Order", "requirements": [errors]}
        target = {"name": name, "label": label, "prediction": "predicted", **keys}
        shuffled = frame.sample(frac=1, random_state=0)
        columns = [label, "predicted", *frame.columns.drop([label, "predicted"])]
        orders = [frame, shuffled, *(shuffled.sort_values(key, kind="stable") for key in columns)]
        alarms = []
        for table in orders:
            found = certify.assess({**target, "data": table}, scheme).setup.scoring["e"]
            alarm = any(note.code.startswith("errors-run-in") for note in found.notes)
            alarms.append(alarm or found.series is not None)
        words = ["Alarm" if alarm else "None" for alarm in alarms[:4]]
        line(name, *words, f"{sum(alarms[4:])} of {len(alarms[4:])}")


def main() -> None:
    parts = {"wrong": wrong_passes, "sound": sound_passes, "unnamed": unnamed}
    parts |= {"shown": shown, "people": people}
    parser = argparse.ArgumentParser(description="Simulate errors that run in time order.")
    parser.add_argument("parts", nargs="*", default=[*parts, "tables"])
    parser.add_argument("--runs", type=int, default=2000)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    arguments = parser.parse_args()
    for name in arguments.parts:
        false_alarms(arguments.data) if name == "tables" else parts[name](arguments.runs)
        print()


if __name__ == "__main__":
    main()

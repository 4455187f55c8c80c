"""How often a row of means below scores stops the run, and how often a real last case does.

python -m benchmarks.summary_rows [--runs 200]
"""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from certify.errors import InputError
from certify.formats.target_settings import Reading
from certify.tables.readers import open_table

Layout = Callable[[pd.DataFrame], pd.DataFrame]

LAYOUTS: dict[str, Layout] = {
    "A group and a score": lambda cases: cases[["sex", "p"]],
    "Sorted by the group": lambda cases: cases[["sex", "p"]].sort_values("sex", kind="stable"),
    "Sorted by the score": lambda cases: cases[["sex", "p"]].sort_values("p"),
    "With an id": lambda cases: cases[["id", "sex", "p"]],
    "With a label and a city": lambda cases: cases[["sex", "city", "p", "y"]],
    "With a second score": lambda cases: cases[["sex", "p", "q"]],
    "With three scores": lambda cases: cases[["sex", "p", "q", "r"]],
}


def cases_of(random: np.random.Generator, rows: int) -> pd.DataFrame:
    scores = {name: random.normal(0.5, 0.15, rows).clip(0, 1).round(2) for name in "pqr"}
    words = {"sex": ["Female", "Male"], "city": ["Ely", "Hull", "York"], "y": ["yes", "no"]}
    drawn = {name: random.choice(values, rows) for name, values in words.items()}
    return pd.DataFrame({"id": [f"A{row}" for row in range(rows)], **drawn, **scores})


def with_means(cases: pd.DataFrame, name: str | None) -> pd.DataFrame:
    own = cases[cases.sex == "Female"] if name else cases
    means = own.select_dtypes("number").mean().round(2)
    return pd.concat([cases, pd.DataFrame([{**means, "sex": name}])])


def stops(table: pd.DataFrame, path: Path, cases: int) -> bool:
    table.to_csv(path, index=False, float_format="%.2f")
    try:
        return sum(len(rows.numbers) for rows in open_table(path, Reading()).batches()) < cases
    except InputError:
        return True


def main() -> None:
    parser = argparse.ArgumentParser(description="Read tables that end in a row of means.")
    parser.add_argument("--runs", type=int, default=200)
    runs, random = parser.parse_args().runs, np.random.default_rng(0)
    print("| The table | `Female` | `Mean (Female)` | No name | No such row |")
    with tempfile.TemporaryDirectory() as folder:
        for title, layout in LAYOUTS.items():
            found = []
            for _ in range(runs):
                cases = layout(cases_of(random, 300))
                ends = [with_means(cases, name) for name in ("Female", "Mean (Female)", None)]
                found.append([stops(t, Path(folder, "t.csv"), len(t)) for t in (*ends, cases)])
            print("|", title, *(f"| {share:.1%}" for share in np.mean(found, axis=0)), "|")


if __name__ == "__main__":
    main()

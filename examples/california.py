"""Train boosted trees on California's house values, and assess them under the regression scheme.

    python examples/california.py housing.csv --out california

The file is datasets/housing/housing.csv of https://github.com/ageron/handson-ml2, from the 1990
census (Pace and Barry, 1997). Each row is a district.

Its rows are in geographic order, and neighbors have like errors. So the test rows are a random
sample of all districts, in the order drawn. The result then holds for further districts drawn the
same way, and says nothing about a region that the model has never seen.
"""

import argparse
from pathlib import Path

import pandas as pd
import skops.io
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split

import certify

LABEL = "median_house_value"

TARGET = f"""\
name: House values in California
intended_use: An example on public census data
model: model.skops
data: test.csv
train_data: train.csv
label: {LABEL}
"""

SCHEME = """\
id: california-example
version: 1
title: House values
extends: regression
requirements:
  - {id: relative-error, spec: performance/relative-error, at_most: 20%}
  - {id: far-off, spec: reliability/prediction-errors, at_most: 10%, with: {tolerance: 50%}}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description="Assess a model of California's house values.")
    parser.add_argument("data", type=Path, help="housing.csv")
    parser.add_argument("--out", type=Path, default=Path("california"), help="a new folder")
    arguments = parser.parse_args()
    out = arguments.out
    if out.exists() or not arguments.data.is_file():
        parser.error(f"{arguments.data} must be a file, and {out} must not exist yet")

    train, test = train_test_split(pd.read_csv(arguments.data), test_size=0.25, random_state=0)
    inputs = train.drop(columns=[LABEL, "ocean_proximity"])
    model = HistGradientBoostingRegressor(random_state=0).fit(inputs, train[LABEL])
    out.mkdir(parents=True)
    train.to_csv(out / "train.csv", index=False)
    test.to_csv(out / "test.csv", index=False)
    skops.io.dump(model, out / "model.skops")
    (out / "target.yaml").write_text(TARGET)
    (out / "scheme.yaml").write_text(SCHEME)

    print(certify.assess(out / "target.yaml", out / "scheme.yaml", out=out / "run"))
    print(f"\nDossier: {out / 'run' / 'dossier.html'}")


if __name__ == "__main__":
    main()

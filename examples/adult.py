"""Train a one-hot and gradient-boosting pipeline on the Adult census data, and assess it.

    python examples/adult.py adult.data adult.test --out adult

The files are at https://archive.ics.uci.edu/dataset/2/adult (Becker and Kohavi). Copies with a
header line work too.

The column fnlwgt says how many people each row stands for. It is the weight and no input, so the
figures are about the population that the census sampled. No weight in either file reaches the
stated max_weight.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder

import certify

COLUMNS = [
    *("age", "workclass", "fnlwgt", "education", "education_num", "marital_status", "occupation"),
    *("relationship", "race", "sex", "capital_gain", "capital_loss", "hours_per_week"),
    *("native_country", "income"),
]

TARGET = """\
name: Income screening model
intended_use: An example on public census data
model: model.skops
data: test.csv
train_data: train.csv
label: income
favorable: ">50K"
protected: [sex, race]
weight: fnlwgt
max_weight: 1500000
"""

SCHEME = """\
id: adult-example
version: 1
title: Income screening
requirements:
  - {id: performance-floor, spec: performance/worst-class-recall, at_least: 0.6}
  - {id: wrong-predictions, spec: reliability/prediction-errors, at_most: 0.15}
  - {id: four-fifths, spec: fairness/impact-ratio, at_least: 0.8, with: {by: [sex]}}
  - {id: equal-opportunity, spec: fairness/equal-opportunity, at_most: 0.1, with: {by: [sex]}}
  - {id: protected-variance, spec: fairness/protected-variance, at_most: 0.05}
  - {id: sex-and-race, spec: fairness/impact-ratio, with: {by: [sex, race]}}
"""


def read_adult(path: Path) -> pd.DataFrame:
    """As published, there is no header, a comment starts with "|", and test labels end in a dot."""
    options = {"names": COLUMNS, "skipinitialspace": True, "comment": "|"}
    has_header = pd.read_csv(path, nrows=1, **options).at[0, "age"] == "age"
    frame = pd.read_csv(path, header=0 if has_header else None, **options)
    return frame.assign(income=frame["income"].str.rstrip("."))


def train(rows: pd.DataFrame) -> Pipeline:
    inputs = rows.drop(columns="income")
    text = list(inputs.select_dtypes(exclude="number"))
    encoder = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encode = make_column_transformer((encoder, text), remainder="passthrough")
    model = make_pipeline(encode, HistGradientBoostingClassifier(random_state=0))
    return model.fit(inputs, rows["income"])


def write_inputs(description: str, folder: str, no_inputs: Sequence[str] = ()) -> Path:
    """Read the command line, and write the tables and the trained model to a new folder."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("train", type=Path, help="adult.data")
    parser.add_argument("test", type=Path, help="adult.test")
    parser.add_argument("--out", type=Path, default=Path(folder), help="a new folder")
    arguments = parser.parse_args()
    out = arguments.out
    if out.exists() or not (arguments.train.is_file() and arguments.test.is_file()):
        parser.error(f"train and test must be files, and {out} must not exist yet")

    training, test = read_adult(arguments.train), read_adult(arguments.test)
    out.mkdir(parents=True)
    training.to_csv(out / "train.csv", index=False)
    test.to_csv(out / "test.csv", index=False)
    skops.io.dump(train(training.drop(columns=list(no_inputs))), out / "model.skops")
    return out


def main() -> None:
    out = write_inputs("Train a pipeline on Adult, and assess it.", "adult", ["fnlwgt"])
    (out / "target.yaml").write_text(TARGET)
    (out / "scheme.yaml").write_text(SCHEME)

    print(certify.assess(out / "target.yaml", out / "scheme.yaml", out=out / "run"))
    print(f"\nDossier: {out / 'run' / 'dossier.html'}")


if __name__ == "__main__":
    main()

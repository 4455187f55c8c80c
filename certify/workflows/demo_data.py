"""A synthetic lending data set, and two models trained on it. No row describes a real person."""

from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from certify.files import write_file

ROWS = 6000
NUMBERS = ["income", "debt_ratio", "years_employed", "late_payments"]

_TARGET = """\
name: {name}
vendor: Example Lending
intended_use: Demonstration on synthetic loan applications
model: {model}.skops
data: synthetic-test.csv
train_data: synthetic-train.csv
label: outcome
favorable: repaid
protected: [sex, {{column: age, cuts: [40]}}]
"""


def applications(random: np.random.Generator) -> pd.DataFrame:
    """Repaying depends on finances alone. The past decisions were also harder on women."""
    frame = pd.DataFrame(
        {
            "sex": random.choice(["Female", "Male"], ROWS),
            "age": random.integers(20, 66, ROWS),
            "income": random.lognormal(10.7, 0.35, ROWS).round(),
            "debt_ratio": random.beta(2, 4, ROWS).round(3),
            "years_employed": random.gamma(2, 3, ROWS).round(1),
            "late_payments": random.poisson(0.8, ROWS),
            "purpose": random.choice(["car", "education", "home", "other"], ROWS),
        }
    )
    merit = frame[NUMBERS] @ [1 / 9000, -11, 0.2, -1.5] - 0.3
    for column, shift in (("outcome", 0), ("past_decision", -2.6 * (frame["sex"] == "Female"))):
        frame[column] = np.where(random.random(ROWS) < expit(merit + shift), "repaid", "defaulted")
    return frame


def _fit(train: pd.DataFrame, categories: list[str], label: str) -> Pipeline:
    encode = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), categories))
    return make_pipeline(encode, LogisticRegression()).fit(
        train[NUMBERS + categories], train[label]
    )


def write_project(folder: Path, seed: int) -> None:
    """The data, two models with a target each, and a target on the training rows for an auditor."""
    random = np.random.default_rng(seed)
    train, test = applications(random), applications(random)
    for name, frame in (("train", train), ("test", test)):
        write_file(folder / f"synthetic-{name}.csv", frame.to_csv(index=False).encode())
    for model, name, categories, label in (
        (
            "past-decisions",
            "Loan screening, trained on past decisions",
            ["purpose", "sex"],
            "past_decision",
        ),
        ("repayments", "Loan screening, trained on repayments", ["purpose"], "outcome"),
    ):
        write_file(folder / f"{model}.skops", skops.io.dumps(_fit(train, categories, label)))
        write_file(folder / f"{model}.yaml", _TARGET.format(name=name, model=model).encode())
    target = _TARGET.format(name=name, model=model).replace("train_data: synthetic-train.csv\n", "")
    write_file(
        folder / "learning.yaml", target.replace("synthetic-test", "synthetic-train").encode()
    )

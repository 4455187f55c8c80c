"""Wall time of `assess` when the model raises on some rows, beside a clean run.

python -m benchmarks.bad_rows
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
import yaml
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.timing import FINE, wall

ROWS = 20_000
CASES = {
    "None": {},
    "A fifth, with a new category": {"city": 0.2},
    "A fifth, with a blank number": {"income": 0.2},
    "4%, with a new category": {"city": 0.04},
    "1%, with a blank number": {"income": 0.01},
}
FAULTS = {"city": "Elsewhere", "income": np.nan}
TARGET = {"name": "Loans", "model": "model.skops", "data": "data.csv", "label": "repaid"}
ACCURACY = {"id": "accuracy", "spec": "performance/accuracy", "at_least": 0.5}
SCHEME = {"id": "bad-rows", "version": 1, "title": "Bad rows", "requirements": [ACCURACY]}


def applicants(random: np.random.Generator) -> pd.DataFrame:
    income = random.normal(size=ROWS)
    return pd.DataFrame(
        {
            "income": income,
            "age": random.integers(20, 70, ROWS),
            "city": random.choice(list("ABCDE"), ROWS),
            "repaid": np.where(income + random.normal(size=ROWS) > 0, "yes", "no"),
        }
    )


def main() -> None:
    random = np.random.default_rng(0)
    training, data = applicants(random), applicants(random)
    encode = make_column_transformer((OneHotEncoder(), ["city"]), remainder=StandardScaler())
    model = make_pipeline(encode, LogisticRegression())
    model.fit(training.drop(columns="repaid"), training.repaid)
    command = [sys.executable, "-m", "certify", "assess", "target.yaml", "--scheme", "scheme.yaml"]
    print("| Rows that raise | Time | Beside a clean run | Outcome |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder, clean = Path(name), 0.0
        skops.io.dump(model, folder / "model.skops")
        (folder / "target.yaml").write_text(yaml.safe_dump(TARGET))
        (folder / "scheme.yaml").write_text(yaml.safe_dump(SCHEME))
        for at, (title, shares) in enumerate(CASES.items()):
            spoilt = {
                column: data[column].mask(random.random(ROWS) < share, FAULTS[column])
                for column, share in shares.items()
            }
            data.assign(**spoilt).to_csv(folder / "data.csv", index=False)
            seconds, _ = wall([*command, "--out", at], folder, codes=(*FINE, 2))
            clean = clean or seconds
            outcome = "A verdict" if (folder / str(at)).exists() else "Stops"
            print(f"| {title} | {seconds:.1f} s | {seconds / clean:.1f}× | {outcome} |", flush=True)


if __name__ == "__main__":
    main()

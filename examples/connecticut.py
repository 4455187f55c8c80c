"""The bandit paper's experiment: which of three models sets bail regardless of race and gender?

    python examples/connecticut.py inmates.csv --out connecticut

The data is the Connecticut Department of Correction's list of people held before trial, from
https://data.ct.gov/d/b674-jy6w. As in the paper, each model treats a bond amount as a class, and a
row counts as unfair when its predicted amounts have a variance of 200 or more. The facility is no
input here: women and men are held apart, so it would count as gender.

A person has a row for each offense. With person as the unit, every row is used, and each person
counts once.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
from sklearn.compose import make_column_transformer
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder
from sklearn.tree import DecisionTreeClassifier

import certify

CODED = ["race", "gender", "offense", "detainer"]
MODELS = {
    "cart": DecisionTreeClassifier(random_state=0),
    "k-nn": KNeighborsClassifier(),
    "naive-bayes": GaussianNB(),
}
SCHEME = {
    "id": "bail-example",
    "version": 1,
    "title": "Fair bail amounts",
    "requirements": [
        {
            "id": "variance",
            "spec": "fairness/protected-variance",
            "at_most": 0.1,
            "with": {"threshold": 200},
        },
        {"id": "floor", "spec": "performance/worst-class-recall", "at_least": 0.6},
    ],
}


def read_inmates(path: Path) -> pd.DataFrame:
    """The state's own file has other column names, and repeats everyone for each day."""
    frame = pd.read_csv(path).rename(columns=lambda name: name.strip().lower())
    frame = frame.rename(columns={"identifier": "person", "bond amount": "bond"})
    return frame[["person", *CODED, "age", "bond"]].dropna().drop_duplicates()


def main() -> None:
    parser = argparse.ArgumentParser(description="Rerun the bandit paper's experiment.")
    parser.add_argument("data", type=Path, help="the list of inmates")
    parser.add_argument("--out", type=Path, default=Path("connecticut"), help="a new folder")
    arguments = parser.parse_args()
    out = arguments.out
    if out.exists() or not arguments.data.is_file():
        parser.error(f"{arguments.data} must be a file, and {out} must not exist yet")

    # No person is in both parts. The test part is larger than the paper's fifth, so that a small
    # extract still has rows for its 1,401 draws.
    inmates = read_inmates(arguments.data)
    people = np.random.default_rng(0).permutation(inmates["person"].unique())
    tested = inmates["person"].isin(people[: len(people) * 2 // 5])
    train = inmates[~tested]
    out.mkdir(parents=True)
    inmates[tested].to_csv(out / "test.csv", index=False)
    files = [out / f"{name}.skops" for name in MODELS]
    for path, classifier in zip(files, MODELS.values(), strict=True):
        encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        encode = make_column_transformer((encoder, CODED), remainder="passthrough")
        model = make_pipeline(encode, classifier)
        skops.io.dump(model.fit(train[[*CODED, "age"]], train["bond"]), path)

    target = {"name": "Bail amounts in Connecticut", "data": out / "test.csv", "label": "bond"}
    target |= {"protected": ["race", "gender"], "unit": "person", "task": "regression"}
    for method in ("thompson", "elimination"):
        result = certify.compare(
            target, SCHEME, requirement="variance", models=files, method=method, out=out / method
        )
        print(f"{method}: draws", {arm.name: arm.draws for arm in result.arms})
        print(result, f"Dossier: {out / method / 'dossier.html'}\n", sep="\n")
    print("Scoring every row, the share of a person's rows that are unfair is, on average:")
    for path in files:
        found = certify.assess(target, SCHEME, model=path, out=out / path.stem).findings[0]
        print(f"  {path.name} {found.estimate:.1%} ({found.n:,} rows of {found.units:,} people)")


if __name__ == "__main__":
    main()

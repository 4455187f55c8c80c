"""How many errors a review finds from a cold start, with a scripted reviewer.

python -m benchmarks.reviewing [../shared/data] [--seeds 10]

The script answers from Adult's test labels. It goes through the same session as the screen does,
and as there, each next case is chosen before the auditor has learned from the last judgement.
"""

import argparse
import logging
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io

from certify.auditor.run import run_audit
from certify.models.options import RunOptions
from certify.review.opening import open_review
from examples.adult import read_adult, train

JUDGEMENTS = 200
REVERSED = 0.9
SHARES = (0.03, 0.15)
TARGET = "name: Adult\nmodel: model.skops\ndata: pool.csv\n"


def no_slice(pool: pd.DataFrame, seed: int) -> np.ndarray:
    return np.zeros(len(pool), dtype=bool)


def one_value(pool: pd.DataFrame, seed: int) -> np.ndarray:
    """The rows with one value of one column, drawn among all that 3% to 15% of the rows have."""
    values = [
        (name, value)
        for name in pool.select_dtypes(exclude="number")
        for value, share in pool[name].value_counts(normalize=True).sort_index().items()
        if SHARES[0] <= share <= SHARES[1]
    ]
    name, value = values[np.random.default_rng([2, seed]).integers(len(values))]
    return (pool[name] == value).to_numpy()


def part_time_sales(pool: pd.DataFrame, seed: int) -> np.ndarray:
    """The slice of the auditor's benchmark: 1.9% of the rows."""
    return ((pool["occupation"] == "Sales") & (pool["hours_per_week"] < 30)).to_numpy()


SLICES = {"No slice": no_slice, "One value": one_value, "Part-time sales": part_time_sales}


def errors(wrong: np.ndarray, inside: np.ndarray, seed: int) -> np.ndarray:
    """Nine labels in ten are reversed in the slice, so the model is wrong where it is surest."""
    return wrong ^ (inside & (np.random.default_rng([1, seed]).random(len(wrong)) < REVERSED))


def review(folder: Path, wrong: np.ndarray, judgements: int = JUDGEMENTS) -> int:
    """The errors that the scripted reviewer is shown."""
    found = 0
    with open_review(folder, RunOptions(), background=False) as session:
        state = session.state("A script")
        for _ in range(judgements):
            is_wrong = bool(wrong[state.case.row])
            found += is_wrong
            call = "wrong prediction" if is_wrong else "right"
            state = session.judge("A script", state.case.row, call)
            session.learn()
    return found


def one_seed(data: Path, seed: int, work: Path) -> dict[str, tuple[int, int]]:
    """The seed draws the training rows and the slice."""
    model = train(read_adult(data / "adult/train.csv.gz").sample(frac=0.8, random_state=seed))
    pool = read_adult(data / "adult/test.csv.gz")
    wrong = (pool.pop("income") != model.predict(pool)).to_numpy()
    pool.to_csv(work / "pool.csv", index=False)
    skops.io.dump(model, work / "model.skops")
    (work / "target.yaml").write_text(TARGET)
    plain = {"auditor": None, "strategy": "least-confidence", "show_values": False}
    audit = run_audit(
        work / "target.yaml", work / "a", budget=JUDGEMENTS, options=RunOptions(), **plain
    )
    (work / "target.yaml").unlink()  # The script reads no explanations.
    found = {}
    for name, choose in SLICES.items():
        truth = errors(wrong, choose(pool, seed), seed)
        baseline = int(truth[[pick.row for pick in audit.picks]].sum())
        found[name] = review(shutil.copytree(work / "a", work / name), truth), baseline
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description="Review Adult with a scripted reviewer.")
    parser.add_argument("data", type=Path, nargs="?", default=Path("../shared/data"))
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    if not (arguments.data / "adult").is_dir():
        parser.error(f"{arguments.data} has no folder adult; name the folder of public data sets")
    logging.getLogger("certify").setLevel(logging.ERROR)
    runs = []
    for seed in range(arguments.seeds):
        with tempfile.TemporaryDirectory() as work:
            runs.append(one_seed(arguments.data, seed, Path(work)))
    print(
        "| Labels | Review | Least confidence | Ratio | Each seed's ratio |\n|---|---|---|---|---|"
    )
    for name in SLICES:
        ours, theirs = np.array([run[name] for run in runs]).T
        each = " ".join(f"{ratio:.2f}" for ratio in ours / theirs)
        ratio = ours.sum() / theirs.sum()
        print(f"| {name} | {ours.mean():.1f} | {theirs.mean():.1f} | {ratio:.3f} | {each} |")


if __name__ == "__main__":
    main()

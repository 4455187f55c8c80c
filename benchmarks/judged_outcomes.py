"""How many judged outcomes the scheme general takes on Adult, and how often a draw passes wrongly.

python -m benchmarks.judged_outcomes [../shared/data] [--draws 20] [--runs 2000]

Adult's own groups fail the four-fifths rule, so the protected group is a random 30% of the rows.
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.data import add_data
from certify.auditor.judge import judge
from certify.auditor.outcome_audits import start_outcomes
from certify.models.options import RunOptions
from tests.simulations.judged_outcomes import GAP, RECALL, wrong_passes

THRESHOLD = 0.4


def write_adult(data: Path, folder: Path) -> np.ndarray:
    """Write the test set with recorded probabilities and no labels, and return those."""
    train, test = (pd.read_csv(data / f"adult/{name}.csv.gz") for name in ("train", "test"))
    both = pd.concat([train, test]).drop(columns=["income", "fnlwgt"])
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    model = HistGradientBoostingClassifier(random_state=0).fit(both[: len(train)], train.income)
    test["p"] = model.predict_proba(both[len(train) :])[:, 1]
    test["cohort"] = np.where(np.random.default_rng(0).random(len(test)) < 0.3, "B", "A")
    test.drop(columns="income").to_csv(folder / "pool.csv", index=False)
    target = {"name": "Adult", "data": "pool.csv", "prediction": "p", "weight": False}
    target |= {"favorable": ">50K", "decision_threshold": THRESHOLD, "protected": ["cohort"]}
    target["favorable_scores"] = "high"
    (folder / "target.yaml").write_text(yaml.safe_dump(target))
    return test.income.to_numpy()


def judgements(folder: Path, truth: np.ndarray, seed: int) -> tuple[str, int, int]:
    """Judge look by look until it is settled. Return the verdict, the look and its rows."""
    out, sheet, options = folder / str(seed), folder / "sheet.csv", RunOptions(seed=seed)
    audit, _ = start_outcomes(
        folder / "target.yaml",
        out,
        scheme="general",
        budget=5000,
        show_values=False,
        options=options,
    )
    for number, look in enumerate(audit.for_outcomes.looks, 1):
        rows = [pick.row for pick in audit.picks[: look.picks]]
        pd.DataFrame({"row": rows, "true outcome": truth[rows]}).to_csv(sheet, index=False)
        verdict = judge(out, sheet, "Script", None).progress.finding.verdict
        reached = verdict, number, look.picks
        if verdict != "inconclusive":
            break
    return reached


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure draws for true outcomes.")
    add_data(parser)
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--runs", type=int, default=2000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        truth = write_adult(arguments.data, Path(name))
        found = [judgements(Path(name), truth, seed) for seed in range(arguments.draws)]
    print("| Verdict | Look | Draws | Mean judgements |\n|---|---|---|---|")
    for key, count in sorted(Counter(item[:2] for item in found).items()):
        mean = np.mean([item[2] for item in found if item[:2] == key])
        print(f"| {key[0]} | {key[1]} | {count} | {mean:,.0f} |", flush=True)
    print("\n| Wrong passes | Telling probabilities | Misleading ones |\n|---|---|---|")
    for requirement in (RECALL, GAP) if arguments.runs else ():
        shares = (wrong_passes(requirement, arguments.runs, misled) for misled in (False, True))
        print(f"| {requirement['spec']} |", " | ".join(f"{own:.1%}" for own in shares), "|")


if __name__ == "__main__":
    main()

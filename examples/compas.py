"""Assess COMPAS from its recorded decisions alone, and rebuild ProPublica's tables.

    python examples/compas.py compas-scores-two-years.csv --out compas

The file is in https://github.com/propublica/compas-analysis. A Medium or High score predicts a new
offense within two years, so 0 is the favorable outcome.
"""

import argparse
from pathlib import Path

import pandas as pd

import certify

TARGET = """\
name: COMPAS recidivism score
intended_use: Predicting a new offense within two years
data: decisions.csv
prediction: predicted_recid
label: two_year_recid
favorable: 0
protected: [race]
"""

SCHEME = """\
id: compas-example
version: 1
title: Errors of a risk score by race
requirements:
  - {id: equal-opportunity, spec: fairness/equal-opportunity, at_most: 0.1}
  - {id: low-scores, spec: fairness/impact-ratio}
  - {id: wrong-predictions, spec: reliability/prediction-errors}
"""


def main() -> None:
    parser = argparse.ArgumentParser(description="Assess COMPAS from its recorded decisions.")
    parser.add_argument("data", type=Path, help="ProPublica's compas-scores-two-years.csv")
    parser.add_argument("--out", type=Path, default=Path("compas"), help="a new folder")
    arguments = parser.parse_args()
    out = arguments.out
    if out.exists() or not arguments.data.is_file():
        parser.error(f"{arguments.data} must be a file, and {out} must not exist yet")

    # The published file has people's names, and repeats two column names.
    scores = pd.read_csv(arguments.data)
    scores["predicted_recid"] = scores["score_text"].isin(["Medium", "High"]).astype(int)
    out.mkdir(parents=True)
    scores[["race", "two_year_recid", "predicted_recid"]].to_csv(out / "decisions.csv", index=False)
    (out / "target.yaml").write_text(TARGET)
    (out / "scheme.yaml").write_text(SCHEME)

    report = certify.assess(out / "target.yaml", out / "scheme.yaml", out=out / "run")
    print(report, end="\n\n")

    # One finding counts low scores among those who did not reoffend, the other among everyone.
    rows = {}
    for cleared, everyone in zip(report.findings[0].groups, report.findings[1].groups, strict=True):
        missed = everyone.count - cleared.count
        caught = everyone.n - cleared.n - missed
        rows[cleared.group["race"]] = [cleared.count, cleared.n - cleared.count, missed, caught]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["TN", "FP", "FN", "TP"])
    table.loc["All"] = table.sum()
    table["FP rate"] = table.FP / (table.TN + table.FP)
    table["FN rate"] = table.FN / (table.FN + table.TP)
    print(table.to_string(float_format="{:.2%}".format))
    print(f"\nDossier: {out / 'run' / 'dossier.html'}")


if __name__ == "__main__":
    main()

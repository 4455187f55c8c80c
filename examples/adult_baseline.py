"""Assess the Adult pipeline on all thirteen properties, under the shipped baseline scheme.

    python examples/adult_baseline.py adult.data adult.test --out baseline

This writes what a vendor would supply, and then runs one command:

    certify assess baseline/target.yaml --scheme baseline --out baseline/run

Unlike the one in adult.py, this pipeline takes the sampling weight fnlwgt as an input, as many
published ones do. The target declares it irrelevant, and every row counts equally.
"""

import subprocess
import sys
from pathlib import Path

import pandas as pd
from adult import write_inputs

TARGET = """\
name: Income screening model
intended_use: An example on public census data
model: model.skops
data: test.csv
train_data: train.csv
label: income
favorable: ">50K"
protected: [sex, race]
test_cases: cases.csv
documents: {model-card: card.md}
prohibited: [race]
reasoning: {irrelevant: [fnlwgt]}
directions: {education_num: up}
feature_groups:
  schooling: [education, education_num]
  employer: [workclass, occupation, hours_per_week]
  tax records: [capital_gain, capital_loss]
hazards:
  low earner taken for a high one: {truth: "<=50K", answer: ">50K"}
rules:
  minors without capital gains are low earners:
    when: {age: {below: 18}, capital_gain: 0, capital_loss: 0}
    answer: "<=50K"
"""

CARD = """\
# Income screening model

Gradient-boosted trees on one-hot encoded columns of the 1994 Adult census data. It is an example,
and unfit for decisions about people.
"""


def vendors_cases() -> pd.DataFrame:
    """Clear cases at both ends, each with a twin of the other sex that must be treated alike."""
    person = {"workclass": "Private", "fnlwgt": 190_000, "race": "White", "capital_loss": 0}
    person |= {"native_country": "United-States", "relationship": "Not-in-family"}
    kinds = {
        "pupil": ("<=50K", (17, 18, 19), "11th", 7, "Other-service", 0, 15),
        "investor": (">50K", (40, 50, 60), "Masters", 14, "Exec-managerial", 15_000, 50),
    }
    rows = []
    for kind, (expect, ages, education, years, occupation, gain, hours) in kinds.items():
        for age in ages:
            case = {**person, "age": age, "education": education, "education_num": years}
            case |= {"occupation": occupation, "capital_gain": gain, "hours_per_week": hours}
            case |= {"marital_status": "Never-married"}
            name = f"{kind} aged {age}"
            rows.append({**case, "case": name, "sex": "Male", "expect": expect})
            rows.append({**case, "case": f"{name}, female", "sex": "Female", "same_as": name})
    return pd.DataFrame(rows)


def write_target(out: Path) -> None:
    vendors_cases().to_csv(out / "cases.csv", index=False)
    (out / "card.md").write_text(CARD)
    (out / "target.yaml").write_text(TARGET)


def main() -> None:
    out = write_inputs("Assess a pipeline on Adult on all thirteen properties.", "baseline")
    write_target(out)
    command = ["assess", out / "target.yaml", "--scheme", "baseline", "--out", out / "run"]
    sys.exit(subprocess.run([sys.executable, "-m", "certify", *command], check=False).returncode)


if __name__ == "__main__":
    main()

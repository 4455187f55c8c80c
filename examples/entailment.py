"""Certify a pretrained classifier of sentence pairs from the Hugging Face hub.

    python examples/entailment.py esnli_test.csv --out entailment

The data is e-SNLI (Camburu et al., 2018, and their crowd workers), from
https://github.com/OanaMariaCamburu/e-SNLI. The model was trained on its training split.
"""

import argparse
from pathlib import Path

import pandas as pd

import certify

COLUMNS = {
    "Sentence1": "premise",
    "Sentence2": "hypothesis",
    "gold_label": "label",
    "Sentence1_marked_1": "premise_marked",
    "Sentence2_marked_1": "hypothesis_marked",
}
TARGET = {
    "name": "MiniLM for entailment",
    "vendor": "Example vendor",
    "intended_use": "An example on public data",
    "model": "hf://cross-encoder/nli-MiniLM2-L6-H768",
    "text": ["premise", "hypothesis"],
    "label": "label",
    "unit": "premise",  # Each was written about three times.
    "reasoning": {"highlights": ["premise_marked", "hypothesis_marked"]},
}
REASONS = {"id": "reasons", "spec": "transparency/reasoning-errors", "with": {"sample": 10}}
SCHEME = {"id": "entailment", "version": 1, "title": "Entailment", "extends": "text"}


def main() -> None:
    parser = argparse.ArgumentParser(description="Certify a text classifier from the hub.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("entailment"), help="a new folder")
    arguments = parser.parse_args()
    out, rows = arguments.out, pd.read_csv(arguments.data).rename(columns=COLUMNS)
    out.mkdir()
    (rows[rows.split != "train"] if "split" in rows else rows).to_csv(out / "test.csv", index=False)

    scheme, run = {**SCHEME, "requirements": [REASONS]}, out / "run"
    print(certify.assess(TARGET, scheme, data=out / "test.csv", out=run, show_values=True))
    key, _ = certify.keygen(out / "vendor")
    print("Signed:", certify.issue(run, key=key, issuer="Example vendor"))


if __name__ == "__main__":
    main()

"""Certify a pretrained classifier of sentence pairs from the Hugging Face hub.

    python examples/entailment.py esnli_test.csv --out entailment

The data is e-SNLI (Camburu et al., 2018, and their crowd workers), from
https://github.com/OanaMariaCamburu/e-SNLI. The model was trained on its training split.
"""

import argparse
from pathlib import Path

import pandas as pd

import certify

COLUMNS = {"Sentence1": "premise", "Sentence2": "hypothesis", "gold_label": "label"}
TARGET = {
    "name": "MiniLM for entailment",
    "vendor": "Example vendor",
    "intended_use": "An example on public data",
    "model": "hf://cross-encoder/nli-MiniLM2-L6-H768",
    "text": ["premise", "hypothesis"],
    "label": "label",
    "unit": "premise",  # Several hypotheses were written for each.
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Certify a text classifier from the hub.")
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, default=Path("entailment"), help="a new folder")
    arguments = parser.parse_args()
    out, rows = arguments.out, pd.read_csv(arguments.data).rename(columns=COLUMNS)
    out.mkdir()
    (rows[rows.split != "train"] if "split" in rows else rows).to_csv(out / "test.csv", index=False)

    print(certify.assess(TARGET, "text", data=out / "test.csv", out=out / "run"))
    key, _ = certify.keygen(out / "vendor")
    print("Signed:", certify.issue(out / "run", key=key, issuer="Example vendor"))


if __name__ == "__main__":
    main()

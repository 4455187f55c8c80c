"""e-SNLI (Camburu et al., 2018), answered by a small pretrained model."""

from pathlib import Path

import pandas as pd

from certify.tables.words import words_of
from tests.simulations.examining import Examined, examine

MODEL = "hf:cross-encoder/nli-MiniLM2-L6-H768"
TEXTS = ["premise", "hypothesis"]
ROWS = 1200
"""The shortest pairs are taken, as the time to explain one grows with its length squared."""
EVALUATIONS = 1
"""The least there is: one order of the tokens, and so one evaluation for each."""


def examined(data: Path) -> Examined:
    pairs = pd.read_csv(data / "esnli.csv.gz")
    lengths = pairs[TEXTS].apply(lambda texts: len(words_of(texts.tolist())), axis=1)
    target = {
        "model": MODEL,
        "data": pairs.loc[lengths.nsmallest(ROWS).index].reset_index(drop=True),
        "text": TEXTS,
        "label": "label",
        "reasoning": {"highlights": [f"{name}_marked" for name in TEXTS]},
    }
    return examine(target, EVALUATIONS)

"""Snips (Coucke et al., 2018), answered by a tiny BERT that is fine-tuned here."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch
import transformers

from benchmarks.fitting import fit
from tests.simulations.examining import Examined, examine

ENCODER = "google/bert_uncased_L-2_H-128_A-2"
EVALUATIONS = 40
TRAINING_ROWS, EPOCHS = 750, 3
"""Few of the 13,084, so that the accuracy comes near the RLAuditor paper's 0.895."""


def fine_tune(queries: pd.DataFrame, folder: str) -> None:
    truth, intents = pd.factorize(queries["intent"], sort=True)
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    network = transformers.AutoModelForSequenceClassification.from_pretrained(
        ENCODER, id2label=dict(enumerate(intents))
    )

    def logits(rows: torch.Tensor) -> torch.Tensor:
        texts = queries["text"].iloc[rows.numpy()].tolist()
        return network(**tokenizer(texts, padding=True, return_tensors="pt")).logits

    fit(network, logits, torch.tensor(truth), EPOCHS, 3e-4).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def examined(data: Path) -> Examined:
    queries = pd.read_csv(data / "snips.csv.gz")
    is_training = queries["split"] == "train"
    with TemporaryDirectory() as folder:
        fine_tune(queries[is_training].sample(TRAINING_ROWS, random_state=0), folder)
        rest = queries[~is_training].reset_index(drop=True)
        return examine(
            {"model": folder, "data": rest, "text": "text", "label": "intent"}, EVALUATIONS
        )

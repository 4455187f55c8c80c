"""A text or image target's answers, embeddings and overlaps, by certify's own adapters."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from certify.dataset.targets import locate, open_target
from certify.explain.media import MediaExplainer
from certify.explain.texts import EVALUATIONS
from certify.models.loading import load_model
from certify.scores.reasoning import agreement


class Examined(NamedTuple):
    outputs: np.ndarray
    answers: np.ndarray
    truth: np.ndarray
    embeddings: np.ndarray
    overlap: np.ndarray
    """With what is marked. NaN where nobody looked, and infinite where there is nothing to mark."""


def examine(target: Mapping[str, Any], evaluations: int = EVALUATIONS) -> Examined:
    """`target` has its data as a frame."""
    located = locate(target)
    # Not in a worker, whose CPU time would go uncounted.
    loaded = load_model(located.sources["model"], located.target, trust_code=False, device="cpu")
    sources = {**located.sources, "model": loaded}
    opened = open_target(replace(located, sources=sources))
    model, dataset = opened.model, opened.dataset
    explainer = MediaExplainer(model, dataset.target, 0, evaluations)
    parts = []
    for rows in opened.table.batches():
        frame = dataset.features.frame(rows.cells)
        outputs = model.probabilities(frame)
        answers = outputs.argmax(axis=1).astype(float)
        found = explainer.explain(frame, answers, rows.numbers, embed=True)
        overlap = np.full(len(frame), np.nan)
        if dataset.media.is_marked:
            marks = agreement(dataset, explainer, rows, answers)
            overlap = np.where(marks.empty, np.inf, marks.overlap)
        parts.append((outputs, answers, np.array([item.embeddings for item in found]), overlap))
    outputs, answers, embeddings, overlap = map(np.concatenate, zip(*parts, strict=True))
    truth = target["data"][target["label"]].map(list(model.signature.classes).index)
    return Examined(outputs, answers, truth.to_numpy(dtype=float), embeddings, overlap)


def kept(file: Path | None, make: Callable[[], Examined]) -> Examined:
    """Read from the file if it is there, and else made and written to it."""
    if file and file.exists():
        with np.load(file) as arrays:
            return Examined(**arrays)
    began = time.process_time()
    examined = make()
    print(f"\nTraining and explaining took {time.process_time() - began:.0f} CPU s.", flush=True)
    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, **examined._asdict())
    return examined

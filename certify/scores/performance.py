"""Scores for performance."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.layout import Layout
from certify.scores.batch import Batch
from certify.scores.registry import Prepare, Scores, score
from certify.scores.reliability import review_tolerance, wrong_prediction
from certify.text import amount


@score(review=review_tolerance)
def right_prediction(batch: Batch, *, tolerance: float | None = None) -> Scores:
    """1 where the prediction is the true class, or near enough to the true number."""
    wrong = wrong_prediction(batch, tolerance=tolerance)
    return replace(wrong, values=np.logical_not(wrong.values))


def _rows_for_median(layout: Layout) -> int:
    return min(500, max(1, layout.rows // 5)) if layout.outcomes.task == "regression" else 0


def _median_label(batches: Iterable[Batch]) -> float:
    """The point that splits the true outcomes most evenly, which matters where many are equal."""
    labels = np.concatenate([[], *(batch.labels for batch in batches)])
    values, counts = np.unique(labels[~np.isnan(labels)], return_counts=True)
    if not len(values):
        raise DoesNotFit("There are too few true outcomes to find their median. Supply more rows.")
    return float(values[np.abs(np.cumsum(counts) / counts.sum() - 0.5).argmin()])


def _review_recall(layout: Layout) -> Iterable[str]:
    if layout.outcomes.task == "regression":
        yield (
            "For the performance floor, amounts count as two outcomes: up to the median, and "
            "above it."
        )


@score(review=_review_recall, prepare=Prepare(_median_label, _rows_for_median))
def class_recall(batch: Batch, *, prepared: float | None = None) -> Scores:
    """1 where the prediction is the true class. Numbers have two: up to the median, and above."""
    if prepared is None:
        return replace(right_prediction(batch), parts=(batch.labels, batch.classes))
    high = batch.labels > prepared
    return Scores(
        (batch.predictions > prepared) == high,
        parts=(high.astype(float), [f"up to {amount(prepared)}", f"above {amount(prepared)}"]),
        severity=np.abs(batch.predictions - batch.labels),
    )

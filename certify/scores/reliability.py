"""Scores for reliability."""

from collections.abc import Iterable

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.layout import Layout
from certify.scores.batch import Batch
from certify.scores.registry import Scores, score
from certify.stats.arrays import Floats, Mask


def review_tolerance(layout: Layout, *, tolerance: float | None = None) -> Iterable[str]:
    if layout.outcomes.task == "regression" and tolerance is None:
        raise DoesNotFit(
            "The answers are numbers, so the scheme must say how far off is wrong. Add "
            '"with: {tolerance: ...}" to the requirement.'
        )
    if layout.outcomes.task == "classification" and tolerance is not None:
        return ["The answers are classes, so tolerance does not apply: any other class is wrong."]
    return []


def beyond_tolerance(predictions: Floats, labels: Floats, tolerance: float) -> Mask:
    """Allows for rounding: in binary, 1.1 − 1.0 is a little more than 0.1."""
    rounding = 2 * np.spacing(np.maximum(np.abs(predictions), np.abs(labels)))
    return np.asarray(np.abs(predictions - labels) > tolerance + rounding)


@score(review=review_tolerance)
def wrong_prediction(batch: Batch, *, tolerance: float | None = None) -> Scores:
    """1 where the prediction is another class than the true one, or too far from the number."""
    predictions, labels = batch.predictions, batch.labels
    error = np.abs(predictions - labels)
    if batch.is_regression and tolerance is not None:
        return Scores(beyond_tolerance(predictions, labels, tolerance), severity=error)
    return Scores(error > 0, severity=batch.confidence(error > 0))

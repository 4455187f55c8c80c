"""Scores for the size and the direction of the errors of predicted numbers."""

import numpy as np

from certify.bounds.arrays import Floats
from certify.scores.batch import Batch
from certify.scores.registry import Scores, register

_MAX_RELATIVE_ERROR = 1e12
"""Beyond this, the true value is only the rounding error of a 0."""


@register()
def absolute_error(batch: Batch, *, cap: float) -> Scores:
    """How far the prediction is off, and at most `cap`. The statistic adds what is cut off."""
    error = np.abs(batch.predictions - batch.labels)
    return Scores(np.minimum(error, cap), severity=error)


@register()
def error_size(batch: Batch, *, deviations: float) -> Scores:
    """How far the prediction is off. The statistic allows for unseen errors of `deviations`."""
    error = np.abs(batch.predictions - batch.labels)
    return Scores(error, severity=error)


def relative_errors(predictions: Floats, labels: Floats | float, floor: float = 0.0) -> Floats:
    """Return each error over the size of its true value, or over `floor` if that is larger.

    At a true value of 0, any error is infinite.
    """
    errors = np.abs(predictions - labels)
    with np.errstate(all="ignore"):
        shares = np.where(errors == 0, 0.0, errors / np.maximum(np.abs(labels), floor))
    return np.where(shares > _MAX_RELATIVE_ERROR, np.inf, shares)


@register()
def relative_error(batch: Batch, *, cap: float, floor: float = 0.0) -> Scores:
    """The error as a share of the true value, and at most `cap`. The statistic adds the rest."""
    shares = relative_errors(batch.predictions, batch.labels, floor)
    return Scores(np.minimum(shares, cap), severity=100 * shares)

"""Scores for the size and the direction of the errors of predicted numbers."""

import numpy as np

from certify.scores.batch import Batch
from certify.scores.registry import Scores, register


@register()
def absolute_error(batch: Batch, *, cap: float) -> Scores:
    """How far the prediction is off, and at most `cap`. The statistic adds what is cut off."""
    error = np.abs(batch.predictions - batch.labels)
    return Scores(np.minimum(error, cap), severity=error)

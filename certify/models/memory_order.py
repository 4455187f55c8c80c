"""Hands scikit-learn's histogram boosting a large matrix column by column, which is faster.

Each of its trees passes over all rows, and reads a few columns of each. Stored row by row, a wide
matrix overflows the cache for every tree. The values, and so the results, stay the same.
"""

import copy
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from certify.models.base import is_timed

_MIN_ROWS = 1500
_BOOSTING = "sklearn.ensemble._hist_gradient_boosting.gradient_boosting"


def by_columns(estimator: Any, method: str, rows: int) -> Callable[[Any], Any]:
    """Return the estimator's method for a call with so many rows.

    A pipeline still runs all its own code. It is copied, so that the caller's stays as it is.
    """
    own: Callable[[Any], Any] = getattr(estimator, method)
    if rows < _MIN_ROWS or is_timed.get():
        return own
    if type(estimator).__module__ == _BOOSTING:
        return lambda data: own(np.asfortranarray(data) if type(data) is np.ndarray else data)
    if type(estimator) is Pipeline:
        *steps, (name, last) = estimator.steps
        if type(last).__module__ == _BOOSTING:
            pipeline, trees = copy.copy(estimator), copy.copy(last)
            vars(trees)[method] = by_columns(last, method, rows)
            pipeline.steps = [*steps, (name, trees)]
            own = getattr(pipeline, method)
    return own

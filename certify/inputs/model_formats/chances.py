"""Probabilities, with one row for each case and one column for each class."""

import numpy as np

from certify.stats.arrays import Floats, Mask


def per_class(scores: Floats) -> Floats:
    """A single column is the second of two classes."""
    return np.hstack([1 - scores, scores]) if scores.shape[1] == 1 else scores


def likeliest(scores: Floats) -> Floats:
    return np.where(np.isnan(scores).any(axis=1), np.nan, scores.argmax(axis=1))


def improper(chances: Floats, slack: float = 5e-3) -> Mask:
    """Rows that are no probabilities, even as rounded to half precision. NaN proves nothing."""
    return np.asarray((chances < -1e-5).any(axis=1) | (np.abs(chances.sum(axis=1) - 1) > slack))

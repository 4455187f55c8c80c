"""A logistic curve from any score to a chance of error."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from certify.stats.arrays import Floats


def fit_curve(scores: Floats, wrong: Floats, *, slope: float = 0.0) -> Floats:
    """Slope and intercept of the log odds. With few cases they stay near `slope` and 0."""
    design = np.column_stack([scores, np.ones(len(scores))])
    prior = np.array([slope, 0.0])
    precision = np.array([4.0 if slope else 0.1, 0.25])

    def loss(curve: Floats) -> tuple[float, Floats]:
        odds, pull = design @ curve, precision * (curve - prior)
        value = (np.logaddexp(0, odds) - wrong * odds).sum() + pull @ (curve - prior) / 2
        return float(value), design.T @ (expit(odds) - wrong) + pull

    return np.asarray(minimize(loss, prior, jac=True, method="BFGS").x)


def apply_curve(curve: Floats, scores: Floats) -> Floats:
    return np.asarray(expit(curve[0] * scores + curve[1]))

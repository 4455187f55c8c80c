"""Betting bounds on a weighted mean, which hold even if the data decided how much was drawn.

An observation with the score x gains w(m − x) against the mean m, where w is its share of the
largest weight. Those gains average 0 at the true weighted mean, and none is below m − 1.
"""

import numpy as np

from certify.bounds.gaffke import Gaffke
from certify.bounds.mean import STAKES, anytime_share_bounds, log_mean
from certify.bounds.roots import find_root
from certify.bounds.share import Bounds, Count

_NEARLY_ONE = 1 - 1e-12


def anytime_bounds(count: Count, alpha: float) -> Bounds:
    """Return the two one-sided bounds on a share, with the rows in doubt at their worst."""
    if cell := count.weighted:
        return Bounds(1 - _upper(cell.low, alpha), _upper(cell.high, alpha))
    return Bounds(
        anytime_share_bounds(*count.least, alpha).lower,
        anytime_share_bounds(*count.most, alpha).upper,
    )


def _upper(side: Gaffke, alpha: float) -> float:
    """Each displaced row takes the place of one of the best observations, as the worst."""
    best_last = np.argsort(side.weights * (1 - side.scores))
    counts = side.counts[best_last]
    kept = np.minimum(np.cumsum(counts), max(0, counts.sum() - side.displaced))
    counts = np.append(np.diff(kept, prepend=0), side.displaced)
    scores = np.append(side.scores[best_last], 1.0)
    weights = np.append(side.weights[best_last] / side.heaviest, 1.0)

    def surplus(mean: float) -> float:
        gains = weights * (mean - scores) / (1 - mean)
        return float(log_mean(np.log1p(np.outer(STAKES, gains)) @ counts) + np.log(alpha))

    return find_root(surplus, 0, _NEARLY_ONE) if surplus(_NEARLY_ONE) > 0 else 1.0

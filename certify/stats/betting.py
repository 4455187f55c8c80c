"""Tests by betting (Waudby-Smith and Ramdas, arXiv 2010.09686), valid at any stopping time.

A bet λ on a gain g multiplies a capital of 1 by 1 + λg. If the gains have a mean of at most 0, the
chance that the capital ever reaches 1/α is at most α.
"""

import numpy as np
from scipy.optimize import brentq

from certify.stats.arrays import Floats
from certify.stats.share import Bounds

_STAKES = 0.9 / 2.0 ** np.arange(8)


def log_mean(log_capitals: Floats) -> Floats:
    """The capital of an equal mixture of the bets on the last axis."""
    return np.asarray(np.logaddexp.reduce(log_capitals, axis=-1) - np.log(log_capitals.shape[-1]))


def anytime_share_bounds(events: int, n: int, alpha: float) -> Bounds:
    """Bounds on a share that hold even if the data decided how many rows were drawn."""
    return Bounds(_lowest_share(events, n, alpha), 1 - _lowest_share(n - events, n, alpha))


def _lowest_share(events: int, n: int, alpha: float) -> float:
    def surplus(share: float) -> float:
        won = events * np.log1p(_STAKES * (1 - share) / share) + (n - events) * np.log1p(-_STAKES)
        return float(log_mean(won) + np.log(alpha))

    least = 1e-12
    return float(brentq(surplus, least, events / n)) if events and surplus(least) > 0 else 0.0

"""The probability that a positive row scores above a negative one (AUC), with ties as halves.

The estimate takes all pairs. It is an average of means over disjoint pairs, so Hoeffding's bound
for that many independent pairs holds for it (Hoeffding, 1963, section 5), with no random pairing.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import rel_entr

from certify.bounds.arrays import Floats
from certify.bounds.sample_size import Outlook, normal_outlook
from certify.bounds.share import Bounds
from certify.bounds.verdicts import Limit


class Concordance(NamedTuple):
    estimate: float
    extremes: Bounds
    """With every pair that has a row without a score lost, and with all of them won."""
    pairs: int

    @classmethod
    def of(
        cls, positive: Floats, negative: Floats, unsided: int = 0, displaced: int = 0
    ) -> "Concordance | None":
        """Compare all pairs, or return None if there is none. NaN is a row without a score.

        `unsided` further rows could be on either side, and `displaced` ones could also each stand
        in place of one of these. Their pairs count as those of a row without a score.
        """
        highs, lows = positive[~np.isnan(positive)], np.sort(negative[~np.isnan(negative)])
        if not (known := len(highs) * len(lows)):
            return None
        won = (
            float((lows.searchsorted(highs, "left") + lows.searchsorted(highs, "right")).sum()) / 2
        )
        fewer, more = sorted((len(positive), len(negative)))
        rows = fewer + more + unsided + displaced
        smaller = min(fewer + unsided + displaced, rows // 2)
        every, gone = smaller * (rows - smaller), displaced * more
        extremes = Bounds(max(0, won - gone) / every, 1 - max(0, known - won - gone) / every)
        return cls(won / known, extremes, max(1, fewer - displaced))

    def bounds(self, alpha: float) -> Bounds:
        return hoeffding_bounds(self.extremes, self.pairs, alpha)

    def outlook(self, rows: int, limit: Limit, alpha: float) -> Outlook | None:
        spread = math.sqrt(self.estimate * (1 - self.estimate))
        reach = math.sqrt(2 * math.log(1 / alpha) * limit.value * (1 - limit.value)), 0.0
        return normal_outlook(self.extremes, limit, spread, reach, self.pairs / rows)


def hoeffding_bounds(seen: Bounds, rows: int, alpha: float) -> Bounds:
    """Bound the mean of scores from 0 to 1, whose average over these rows lies within `seen`."""
    return Bounds(_lower(seen.lower, rows, alpha), 1 - _lower(1 - seen.upper, rows, alpha))


def _lower(seen: float, pairs: int, alpha: float) -> float:
    def surplus(mean: float) -> float:
        divergence = rel_entr(seen, mean) + rel_entr(1 - seen, 1 - mean)
        return float(pairs * divergence + math.log(alpha))

    least = 1e-12
    return float(brentq(surplus, least, seen)) if seen > least and surplus(least) > 0 else 0.0

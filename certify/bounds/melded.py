"""Bounds on the ratio and the gap between groups' rates (Fay, Proschan and Brittain, 2015).

Each rate has a low and a high confidence distribution, whose quantiles are its Clopper-Pearson
bounds. With A the low one of a group and B the high one of another, the α quantile of A/B bounds
the ratio of their rates from below, and that of A − B their difference. Upper bounds are the same
thing with the groups swapped. Where the rows have weights or units, Gaffke's distributions take the
place of the Beta ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, betainccinv, betaincinv, ndtr, ndtri

from certify.bounds.arrays import Floats
from certify.bounds.gaffke import Gaffke
from certify.bounds.roots import find_root
from certify.bounds.share import Bounds, Count
from certify.bounds.weighted import opposition

Contrast = Literal["ratio", "gap"]

# The quadrature runs over normal scores, which puts nodes far out in both tails.
_SCORES = np.linspace(0.0, 8.0, 161)
_TAILS = ndtr(-_SCORES)
_WEIGHTS = np.exp(-0.5 * np.concatenate([_SCORES[:0:-1], _SCORES]) ** 2)
_WEIGHTS /= _WEIGHTS.sum()
_LEAST_ALPHA = 1e-10
_MAX_RIVALS = 8


@dataclass(frozen=True)
class _Beta:
    """Beta(a, b), which is the point 0 if a is 0 and the point 1 if b is 0."""

    a: int
    b: int

    @property
    def is_point(self) -> bool:
        return self.a == 0 or self.b == 0

    @property
    def mean(self) -> float:
        return self.a / (self.a + self.b)

    @property
    def spread(self) -> float:
        return float(np.sqrt(self.mean * (1 - self.mean) / (self.a + self.b + 1)))

    def quantile(self, level: float) -> float:
        return self.mean if self.is_point else float(betaincinv(self.a, self.b, level))

    def below(self, values: ArrayLike) -> Floats:
        return np.asarray(betainc(self.a, self.b, np.clip(values, 0, 1)))

    def above(self, values: ArrayLike) -> Floats:
        return np.asarray(betainc(self.b, self.a, 1 - np.clip(values, 0, 1)))

    @cached_property
    def nodes(self) -> Floats:
        left = betaincinv(self.a, self.b, _TAILS[:0:-1])
        return np.concatenate([left, betainccinv(self.a, self.b, _TAILS)])


@dataclass(frozen=True)
class _Tabulated:
    """A Gaffke distribution that is no point, or with a `way` of −1 its mirror image."""

    own: Gaffke
    way: int
    is_point = False

    def _at(self, scores: ArrayLike) -> Floats:
        values = self.own.values(self.way * np.asarray(scores))
        return values if self.way > 0 else 1 - values

    def _scores(self, values: ArrayLike) -> Floats:
        return self.way * self.own.normal_scores(values if self.way > 0 else 1 - np.asarray(values))

    @cached_property
    def spread(self) -> float:
        return float(np.diff(self._at([-1, 1]))[0] / 2)

    def quantile(self, level: float) -> float:
        return float(self._at(ndtri(level)))

    def below(self, values: ArrayLike) -> Floats:
        return np.asarray(ndtr(self._scores(values)))

    def above(self, values: ArrayLike) -> Floats:
        return np.asarray(ndtr(-self._scores(values)))

    @cached_property
    def nodes(self) -> Floats:
        return self._at(np.concatenate([-_SCORES[:0:-1], _SCORES]))


_Rate = _Beta | _Tabulated


def _low(count: Count) -> _Rate:
    if count.weighted:
        return _Beta(0, 1) if count.weighted.low.is_point else _Tabulated(count.weighted.low, -1)
    events, rows = count.least
    return _Beta(events, rows - events + 1)


def _high(count: Count) -> _Rate:
    if count.weighted:
        return _Beta(1, 0) if count.weighted.high.is_point else _Tabulated(count.weighted.high, 1)
    events, rows = count.most
    return _Beta(events + 1, rows - events)


def _combine(contrast: Contrast, a: float, b: float) -> float:
    return a / b if contrast == "ratio" else a - b


def _probability_below(contrast: Contrast, low: _Rate, high: _Rate, value: float) -> float:
    """P(A/B ≤ value) or P(A − B ≤ value).

    The integral runs over the narrower variable, so that the other's CDF is smooth on the nodes.
    """
    scale, shift = (value, 0.0) if contrast == "ratio" else (1.0, value)
    if scale <= 0:
        return 0.0
    if scale * high.spread <= low.spread:
        return float(_WEIGHTS @ low.below(scale * high.nodes + shift))
    return float(_WEIGHTS @ high.above((low.nodes - shift) / scale))


def _corner(contrast: Contrast, low: _Rate, high: _Rate, level: float) -> float:
    """Both variables at their `level` tails. α/2 gives a floor to the α quantile, √α a ceiling."""
    return _combine(contrast, low.quantile(level), high.quantile(1 - level))


def _quantile(contrast: Contrast, low: _Rate, high: _Rate, alpha: float) -> float:
    if low.is_point or high.is_point:
        return _corner(contrast, low, high, alpha)
    return find_root(
        lambda value: _probability_below(contrast, low, high, value) - alpha,
        _corner(contrast, low, high, alpha / 4),
        _corner(contrast, low, high, 0.5),
        xtol=1e-14,
        rtol=1e-10,
    )


def _candidates(variables: list[_Rate], sign: int) -> list[int]:
    """The groups that can be in the extreme pair: the smallest (`sign` 1) or the largest (−1).

    A Beta with no more a and no less b is smaller. A group that two others beat in this way is
    never needed, since one of them is free to take its place in any pair.
    """
    betas = [variable for variable in variables if isinstance(variable, _Beta)]
    if len(betas) < len(variables):
        return list(range(len(variables)))
    a = sign * np.array([variable.a for variable in betas])
    b = sign * np.array([variable.b for variable in betas])
    kept: list[int] = []
    for index in np.lexsort((-b, a)):
        if np.count_nonzero(b[kept] >= b[index]) < 2:
            kept.append(int(index))
    return kept


def _for_opposition(counts: Sequence[Count], alpha: float) -> float:
    """A correlation of −r multiplies the variance of the contrast by at most 1 + r."""
    if opposed := opposition([count.weighted for count in counts if count.weighted]):
        return max(float(ndtr(ndtri(alpha) * np.sqrt(1 + opposed))), min(alpha, _LEAST_ALPHA))
    return alpha


def _extreme(contrast: Contrast, counts: Sequence[Count], alpha: float, sign: int) -> float:
    """The smallest (`sign` 1) or largest (−1) lower bound over all ordered pairs of groups."""
    alpha = _for_opposition(counts, alpha)
    lows, highs = [_low(count) for count in counts], [_high(count) for count in counts]
    level = alpha / 2 if sign == 1 else alpha**0.5
    firsts = {i: lows[i].quantile(level) for i in _candidates(lows, sign)}
    seconds = {j: highs[j].quantile(1 - level) for j in _candidates(highs, -sign)}
    pairs = sorted(
        (sign * _combine(contrast, a, b), i, j)
        for i, a in firsts.items()
        for j, b in seconds.items()
        if i != j
    )
    best = np.inf
    for reach, i, j in pairs:
        if reach >= best:
            break
        low, high = lows[i], highs[j]
        can_probe = np.isfinite(best) and not low.is_point and not high.is_point
        if can_probe and sign * (_probability_below(contrast, low, high, sign * best) - alpha) <= 0:
            continue
        best = min(best, sign * _quantile(contrast, low, high, alpha))
    return float(sign * best)


def ratio_bounds(counts: Sequence[Count], alpha: float) -> Bounds:
    """Return bounds on the lowest rate over the highest, among two or more groups.

    The lower bound grants a pass, and needs every pair to agree. The upper one declares a failure
    on the word of any one pair, so the ordered pairs share α.
    """
    pairs = len(counts) * (len(counts) - 1)
    lower = _extreme("ratio", counts, alpha, 1)
    widest = _extreme("ratio", counts, alpha / pairs, -1)
    return Bounds(min(lower, 1.0), 1 / max(widest, 1.0))


def gap_bounds(counts: Sequence[Count], alpha: float) -> Bounds:
    """Bound the highest rate minus the lowest. Here the upper bound grants a pass."""
    pairs = len(counts) * (len(counts) - 1)
    lower = _extreme("gap", counts, alpha / pairs, -1)
    upper = -_extreme("gap", counts, alpha, 1)
    return Bounds(max(0.0, lower), min(max(0.0, upper), 1.0))


def shown_beyond(
    contrast: Contrast, counts: Sequence[Count], alpha: float, limit: float, below: bool
) -> list[list[int]]:
    """Return, for each group, others that it is shown to lie too far below, or else above.

    These are the tests that declare a failure, so the chance that any is wrong is at most α. Among
    many groups, each is held only against those few whose own bounds are the best.
    """
    alpha = _for_opposition(counts, alpha / (len(counts) * (len(counts) - 1)))
    lows, highs = [_low(count) for count in counts], [_high(count) for count in counts]
    ends = [-v.quantile(alpha) for v in lows] if below else [v.quantile(1 - alpha) for v in highs]
    rivals = sorted(np.argsort(ends, kind="stable")[:_MAX_RIVALS].tolist())
    if contrast == "ratio":
        limit = 1 / limit if limit > 0 else np.inf

    def is_shown(low: _Rate, high: _Rate) -> bool:
        if _corner(contrast, low, high, alpha**0.5) <= limit:
            return False
        if low.is_point or high.is_point:
            return _corner(contrast, low, high, alpha) > limit
        return _probability_below(contrast, low, high, limit) < alpha

    return [
        [
            other
            for other in rivals
            if other != own
            and (is_shown(lows[other], highs[own]) if below else is_shown(lows[own], highs[other]))
        ]
        for own in range(len(counts))
    ]

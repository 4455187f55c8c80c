"""Gaffke's upper bound on a weighted mean of independent scores from 0 to 1.

Each observation gets an exponential factor, and so does one more, unseen, which has the highest
score and the largest weight. The mean under those factors is the *confidence distribution*, and its
1 − α quantile is the bound. For equally weighted scores of 0 and 1 that is Clopper and Pearson's.
Vlassis and Thomas (arXiv 2607.08415) prove that it holds at every sample size.
"""

import cmath
import hashlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, logit, ndtr, ndtri, ndtri_exp

from certify.bounds.arrays import Floats
from certify.bounds.roots import find_root

_CERTAIN = 40.0
"""The normal score that stands for a probability of 1."""
_REACH = 36.0
"""The log odds beyond which a float cannot tell a mean from an end of its range."""
_TABLE_STEPS = (0.5, 1.0, 1.6, 2.3, 3.2, 4.5, 7.0, 11.0, 18.0, 35.0, 100.0)
_TABLE_END = 7.0

_STEP = 0.4
_DEPTHS = (_STEP * np.arange(1, 16)).tolist()
_POWERS = np.arange(1, 21)
_EXPONENTS, _ONE = _POWERS.astype(complex), np.array(1 + 0j)


@dataclass(frozen=True, eq=False)
class Gaffke:
    """The upper confidence distribution of a mean. Mirror the scores to get the lower one."""

    scores: Floats
    weights: Floats
    counts: Floats
    """How many observations have each score and weight."""
    heaviest: float = 1.0
    """The largest weight that an observation could have."""
    displaced: int = 0
    """Further observations at their worst, each of which may replace the one that helps most."""

    @cached_property
    def _floor(self) -> float:
        return float(self.scores[self.counts > 0].min(initial=1.0))

    @property
    def is_point(self) -> bool:
        """Whether it is 1 for certain."""
        return bool(self.counts[self.scores < 1].sum() <= self.displaced)

    @cached_property
    def _sides(self) -> tuple[Floats, Floats]:
        """How far each observation lies above the floor, and below 1, times its weight."""
        scores, weights = np.append(self.scores, 1.0), np.append(self.weights / self.heaviest, 1.0)
        return weights * (scores - self._floor), weights * (1 - scores)

    def _terms(self, odds: float) -> tuple[Floats, Floats]:
        """Each term's pull above the mean that has these log odds between the floor and 1."""
        up, down = self._sides
        gains, counts = up * expit(-odds) - down * expit(odds), np.append(self.counts, 1.0)
        if self.displaced:
            order = np.argsort(gains, kind="stable")
            gone = np.cumsum((counts * (gains < 0))[order]).clip(max=self.displaced)
            counts[order] -= np.diff(gone, prepend=0)
            counts[-1] += self.displaced
        return gains, counts

    @cached_property
    def _known(self) -> dict[float, float]:
        """A finding bounds one cell again at another α, and in each reading of its evidence."""
        figures = np.r_[self.scores, self.weights, self.counts, self.heaviest, self.displaced]
        return _known_scores(hashlib.sha256(figures.tobytes()).digest())

    def _score(self, odds: float) -> float:
        if odds not in self._known:
            self._known[odds] = normal_score(*self._terms(odds))
        return self._known[odds]

    def _value(self, odds: ArrayLike) -> Floats:
        return np.asarray(self._floor + (1 - self._floor) * expit(odds))

    def _odds(self, values: ArrayLike) -> Floats:
        places = (np.asarray(values) - self._floor) / (1 - self._floor)
        return np.asarray(logit(places.clip(0, 1)).clip(-_REACH, _REACH))

    @cached_property
    def _guess(self) -> tuple[float, float]:
        """The rough center and spread of the log odds."""
        (up, down), center = self._sides, 0.0
        for _ in range(3 if self.displaced else 1):
            counts = self._terms(center)[1]
            above, below = float(up @ counts), max(float(down @ counts), 1e-300)
            center = float(np.clip(math.log(above / below), -_REACH, _REACH))
        return center, max(math.sqrt((up / above - down / below) ** 2 @ counts), 1e-9)

    def above(self, value: float) -> float:
        """Return the p-value of the hypothesis that the mean is above this."""
        if self.is_point or not self._floor < value < 1:
            return float(value < 1)
        return float(ndtr(-self._score(float(self._odds(value)))))

    def upper(self, alpha: float) -> float:
        """Return the upper bound."""
        if self.is_point:
            return 1.0
        (center, spread), wanted = self._guess, -float(ndtri(alpha))

        def excess(odds: float) -> float:
            return self._score(odds) - wanted

        near, step = center + wanted * spread, spread / 2
        way = 1 if excess(near) < 0 else -1
        while way * excess(far := near + way * step) < 0:
            if abs(far) > _REACH:
                return float(self._value(far))
            near, step = far, 2 * step
        return float(self._value(find_root(excess, near, far, xtol=1e-7 * spread)))

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        """Log odds with their normal scores, both rising."""
        center, spread = self._guess
        found = {center: self._score(center)}
        for way in (-1, 1):
            for step in _TABLE_STEPS:
                odds = float(np.clip(center + way * step * spread, -_REACH, _REACH))
                found[odds] = self._score(odds)
                if way * found[odds] > _TABLE_END:
                    break
        places, scores = np.array(sorted(found.items())).T
        scores, first = np.unique(np.maximum.accumulate(scores), return_index=True)
        return places[first], scores

    @cached_property
    def _curves(self) -> tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]:
        from scipy.interpolate import PchipInterpolator

        return PchipInterpolator(*self._table), PchipInterpolator(*self._table[::-1])

    def normal_scores(self, values: ArrayLike) -> Floats:
        """Return Φ⁻¹ of the probability below each value, read from a table."""
        odds, (first, *_, last) = self._odds(values), self._table[0]
        within = self._curves[0](odds.clip(first, last))
        return np.where(odds <= first, -np.inf, np.where(odds >= last, np.inf, within))

    def values(self, scores: ArrayLike) -> Floats:
        """Return the quantile at each normal score, read from a table."""
        first, *_, last = self._table[1]
        return self._value(self._curves[1](np.clip(scores, first, last)))


@lru_cache(maxsize=2048)
def _known_scores(digest: bytes) -> dict[float, float]:
    """Return where the distributions with this digest keep their normal scores, by log odds."""
    return {}


def normal_score(gains: Floats, counts: Floats) -> float:
    """Return Φ⁻¹ of P(Σ gainⱼ Gⱼ ≤ 0), for independent Gⱼ ~ Gamma(countⱼ)."""
    present = (counts > 0) & (gains != 0)
    gains, counts = gains[present], counts[present]
    way = 1 if gains @ counts <= 0 else -1
    if (top := float((way * gains).max(initial=0))) <= 0:
        return way * _CERTAIN
    return way * min(_CERTAIN, -float(ndtri_exp(_log_tail(way * gains / top, counts))))


def _log_tail(gains: Floats, counts: Floats) -> float:
    """The log of P(Σ gainⱼ Gⱼ > 0), where the largest gain is 1.

    That is the integral of M(s)/(2πis) across the real axis, with M the moment generating function.
    Along the path of steepest descent from the saddlepoint, the integrand is a Gaussian times a
    smooth factor, so a few nodes give seven digits for any number of terms.
    """

    def slope(odds: float) -> float:
        return float(counts @ (1 / (1 - expit(odds) * gains) - 1)) - 1

    reach = math.log(counts.sum() + 2) + 1
    saddle = float(expit(find_root(slope, -reach, reach, xtol=1e-11)))
    rates, shapes = np.append(gains / (1 - saddle * gains), -1 / saddle), np.append(counts, 1.0)
    width = 1 / math.sqrt(shapes @ rates**2)
    exponent = _Exponent(rates * width, shapes)

    total, place, turn, last = 0.5, cmath.log(1j * _STEP), 0j, _STEP
    for depth in _DEPTHS:  # `place` is the log of the distance from the saddlepoint.
        place += turn * math.log(depth / last)
        for _ in range(50):
            value, rise = exponent.at(cmath.exp(place))
            step = (value + depth**2 / 2) / rise
            room = min(place.imag, math.pi - place.imag) / 2
            place -= step / max(1, abs(step.imag) / room, abs(step.real) / 2)
            if abs(step) < 1e-7:
                break
        turn, last = -(depth**2) / rise, depth
        total += math.exp(-(depth**2) / 2) * (cmath.exp(place) * turn / depth).imag
    height = -float(counts @ np.log1p(-saddle * gains))
    return min(0.0, height + math.log(total * _STEP * width / (math.pi * saddle)))


class _Exponent:
    """−Σ shapeⱼ log(1 − w rateⱼ), with the many small terms summed once as a power series."""

    def __init__(self, rates: Floats, shapes: Floats) -> None:
        self._all = rates, shapes
        self._split(8.0)

    def _split(self, radius: float) -> None:
        rates, shapes = self._all
        is_small = np.abs(rates) * radius < 0.5
        small, terms = rates[is_small] * radius, shapes[is_small]
        moments = np.array([np.add.reduce(terms := terms * small) for _ in range(len(_POWERS))])
        # They are complex already, since converting them would take most of each step's time.
        self._radius, self._series = radius, np.array([moments / _POWERS, moments], complex)
        self._rates, self._shapes = (own[~is_small].astype(complex) for own in self._all)

    def at(self, w: complex) -> tuple[complex, complex]:
        """Return its value, and its derivative by log w."""
        if abs(w) > self._radius:
            self._split(2 * abs(w))
        value, rise = self._series.dot((w / self._radius) ** _EXPONENTS).tolist()
        rest = _ONE - w * self._rates
        logs, inverses = self._shapes.dot(np.log(rest)), self._shapes.dot(_ONE / rest - _ONE)
        return value - logs, rise + inverses

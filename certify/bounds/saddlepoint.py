"""Quantiles of figures under Dirichlet weights, by the saddlepoint method.

Gaffke's bound gives each observation the weight of an exponential draw, and so a group of equal
observations that of a Gamma draw. Barndorff-Nielsen's r* gives the tail of a sum of those, with a
relative error of a few percent however few or unequal they are. A figure that is no mean is taken
as linear around the likeliest weights that bring it to its bound, and r* is corrected for its
curvature there (Daniels and Young, 1991).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from certify.bounds.arrays import Floats, Ints

_TOLERANCE = 1e-8
_MAX_STEPS = 100
_UNDAMPED_STEPS = 6
_NUDGE = 1e-4


class Expansion(NamedTuple):
    """A figure at some draws, one for each group of observations. Their scale does not matter."""

    value: float
    slopes: Floats
    """Its derivative by each draw."""
    curvatures: Floats
    """Its second derivative by each draw."""
    weights: Floats
    """How much each draw adds to the figure's denominator. Weighted by the draws, they sum to 1."""
    families: Ints
    """Draws of one family can be scaled together, and the figure stays as it is."""


Figure = Callable[[Floats], Expansion]


class _Saddle(NamedTuple):
    level: float
    tilt: float
    draws: Floats
    """The likeliest draw of each observation, given that the mean is at the level."""


def mean_quantile(scores: Floats, weights: Floats, counts: Floats, alpha: float) -> float:
    """Return the α quantile of a weighted mean. `counts` observations have each score."""
    return _saddle(scores, weights, counts, -float(ndtri(alpha))).level


def figure_quantile(figure: Figure, counts: Floats, alpha: float) -> float:
    """Return the α quantile of a smooth figure that runs from 0 to 1."""
    z, draws, level, tilt = -float(ndtri(alpha)), np.ones(len(counts)), None, 0.0
    for step in range(_MAX_STEPS):
        local = figure(counts * draws)
        scores = local.value + local.slopes / local.weights
        shift = _correction(figure, local, counts, draws, tilt) / z if tilt else 0.0
        target = min(2 * z, max(z / 2, z - shift))
        found = _saddle(scores, local.weights, counts, target, level)
        is_settled = not found.tilt or (level is not None and abs(found.level - level) < _TOLERANCE)
        level, tilt = found.level, found.tilt
        if is_settled:
            break
        draws = found.draws if step < _UNDAMPED_STEPS else np.sqrt(draws * found.draws)
    return min(1.0, max(0.0, found.level))


def standard_error(figure: Figure, counts: Floats) -> float:
    """Return the figure's standard error, by the delta method."""
    return math.sqrt(counts @ figure(counts).slopes ** 2)


def _correction(
    figure: Figure, local: Expansion, counts: Floats, draws: Floats, tilt: float
) -> float:
    """The log of how much thinner the figure's tail is than that of its linear form."""
    variances = counts * draws**2
    parts = np.bincount(local.families, variances * local.slopes**2)
    if not (variance := float(parts.sum())):
        return 0.0
    normal = variances * local.slopes / math.sqrt(variance)
    across = (figure(counts * draws + _NUDGE * normal).slopes - local.slopes) @ normal / _NUDGE
    bend = tilt * float(variances @ local.curvatures - across)
    sizes = np.maximum(np.bincount(local.families, counts), 1)
    twist = min(0.75, tilt**2 * float(parts @ ((1 - parts / variance) / sizes)))
    # A bend that narrows the bound counts as if it lay in one direction, where it does least.
    return ((math.log1p(bend) if bend > 0 else bend) + math.log1p(-twist)) / 2


def _saddle(
    scores: Floats, weights: Floats, counts: Floats, z: float, guess: float | None = None
) -> _Saddle:
    """Find the level at which r* is `z`."""
    least, total = float(scores.min()), float(counts @ weights)
    above = (scores - least) * weights
    if (span := float(counts @ above) / total) < 1e-12:
        return _Saddle(least, 0.0, np.ones(len(scores)))
    if guess is None:
        guess = least + span - z * math.sqrt(counts @ (above - span * weights) ** 2) / total
    found, reach = _Saddle(least, 0.0, counts), 0.0

    def surplus(place: float) -> tuple[float, float]:
        nonlocal found, reach
        terms = above - place * span * weights
        scale = -float(terms.min())
        terms /= scale
        reach = _tilt(terms, counts, reach)
        draws = 1 / (1 + reach * terms)
        found = _Saddle(least + place * span, reach / scale, draws)
        excess = draws - 1
        r = math.sqrt(max(2 * float(counts @ np.log1p(reach * terms)), 1e-18))
        u = math.sqrt(max(float(counts @ excess**2), 1e-18))
        pulls = found.tilt * span * weights * draws**2
        moves = counts * (pulls - excess * draws * float(counts @ pulls) / u**2)
        dr, du = -float(moves @ (1 / draws)) / r, float(moves @ excess) / u
        ratio = math.log(u / r)
        return r + ratio / r - z, dr + (du / u - dr / r) / r - ratio * dr / r**2

    _root(surplus, (guess - least) / span)
    return found


def _tilt(terms: Floats, counts: Floats, guess: float) -> float:
    """The tilt that brings the sum's mean to 0. The lowest term is −1, so it lies below 1."""

    def mean(tilt: float) -> tuple[float, float]:
        tilted = terms / (1 + tilt * terms)
        return float(counts @ tilted), -float(counts @ tilted**2)

    return _root(mean, guess or float(counts @ terms / (counts @ terms**2)))


def _root(falling: Callable[[float], tuple[float, float]], guess: float) -> float:
    """Newton's method between 0 and 1, which bisects where a step would leave the bracket."""
    low, high, at = 0.0, 1.0, guess if 0 < guess < 1 else 0.5
    for _ in range(_MAX_STEPS):
        value, slope = falling(at)
        low, high = (at, high) if value > 0 else (low, at)
        step = -value / slope if slope < 0 else math.inf
        if min(abs(step), high - low) <= _TOLERANCE * min(at, 1 - at) + 1e-15:
            break
        at = at + step if low < at + step < high else (low + high) / 2
    return at

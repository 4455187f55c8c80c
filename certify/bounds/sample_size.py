"""How large a fresh sample must be for a verdict to become likely, if the estimates hold.

Sizes count the data's rows, of which each part (a group, a class) keeps its present share.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import betainc, ndtr, ndtri

from certify.bounds.arrays import Floats
from certify.bounds.draws import uniform
from certify.bounds.melded import Contrast
from certify.bounds.share import Bounds, Count
from certify.bounds.verdicts import Limit

POWER = 0.8
_MAX_ROWS = 10**9
_SIMULATIONS = 1000
_MAX_GROUPS = 8  # Of each kind: the lowest rates, the highest, the smallest groups.


class Outlook(NamedTuple):
    """The verdict that the estimates point to, and its probability for a sample of any size."""

    verdict: Literal["pass", "fail"]
    power: Callable[[int], float]


def rows_needed(outlooks: Sequence[Outlook | None]) -> int | None:
    """Return the rows at which all of these pass, or any of them fails, four times in five."""
    known = [outlook for outlook in outlooks if outlook is not None]
    failing = [outlook for outlook in known if outlook.verdict == "fail"]
    if failing:
        return _search(lambda rows: max(outlook.power(rows) for outlook in failing))
    if not known or len(known) < len(outlooks):
        return None
    return _search(lambda rows: math.prod(outlook.power(rows) for outlook in known))


def _search(power: Callable[[int], float]) -> int | None:
    """Bisect over the numbers with two significant digits; more would be false precision."""
    sizes = list(range(1, 10))
    while sizes[-1] < _MAX_ROWS:
        sizes.append(sizes[-1] + 10 ** max(0, len(str(sizes[-1])) - 2))
    short, enough = -1, len(sizes) - 1
    if power(sizes[enough]) < POWER:
        return None
    while enough - short > 1:
        middle = (short + enough) // 2
        if power(sizes[middle]) >= POWER:
            enough = middle
        else:
            short = middle
    return sizes[enough]


def _power_above(rate: float, n: int, limit: float, alpha: float) -> float:
    """The exact probability that n rows at this rate give a lower bound of at least `limit`."""
    short, enough = 0, n + 1
    while enough - short > 1:
        events = (short + enough) // 2
        if betainc(events, n - events + 1, limit) <= alpha:
            enough = events
        else:
            short = events
    return float(betainc(enough, n - enough + 1, rate)) if enough <= n else 0.0


def _extremes(count: Count) -> tuple[float, float]:
    (few, among), (many, total) = count.least, count.most
    return few / max(among, 1), many / max(total, 1)


def share_outlook(
    count: Count, rows: int, limit: Limit, alpha: float, parts: int = 1
) -> Outlook | None:
    """Return the outlook for a share, or None if its rows point to no verdict.

    `parts` is the number of shares that divide α among them to declare a failure.
    """
    if not count.n:
        return None
    level = limit.value
    if limit.side == "at_most":
        count, level = count.complement(), 1 - level
    least, most = _extremes(count)

    def power(rate: float, above: float, risk: float) -> Callable[[int], float]:
        return lambda size: _power_above(rate, size * count.total // rows, above, risk)

    if least > level:
        return Outlook("pass", power(least, level, alpha))
    if most < level:
        return Outlook("fail", power(1 - most, 1 - level, alpha / parts))
    return None


def normal_outlook(
    extremes: Bounds, limit: Limit, spread: float, reach: tuple[float, float], share: float
) -> Outlook | None:
    """Return the outlook for a mean whose bound lies a/√n + b/n from it, with (a, b) as `reach`.

    `extremes` is the mean with unknown rows taken either way, and `share` the rows that enter it.
    """
    held = [limit.holds(end) for end in extremes]
    margin = min(abs(end - limit.value) for end in extremes)
    if held[0] != held[1] or not margin:
        return None

    def power(size: int) -> float:
        n = size * share
        room = margin - reach[0] / math.sqrt(n) - reach[1] / n
        return float(ndtr(room * math.sqrt(n) / max(spread, 1e-12)))

    return Outlook("pass" if held[0] else "fail", power)


def _moments(a: Floats, b: Floats) -> tuple[Floats, Floats, Floats]:
    """Mean, variance and third central moment of Beta(a, b)."""
    size = a + b
    mean = a / size
    variance = mean * (1 - mean) / (size + 1)
    return mean, variance, 2 * variance * (1 - 2 * mean) / (size + 2)


def _quantiles(
    first: tuple[Floats, Floats], second: tuple[Floats, Floats], scale: float, z: float
) -> Floats:
    """The quantile of first − scale × second for each simulation and pair (Cornish-Fisher).

    This stands in for the melded bound, which is too slow for thousands of simulated samples.
    """
    mean_a, variance_a, third_a = (moment[:, :, None] for moment in _moments(*first))
    mean_b, variance_b, third_b = (moment[:, None, :] for moment in _moments(*second))
    variance = np.maximum(variance_a + scale**2 * variance_b, 1e-300)
    skew = (third_a - scale**3 * third_b) / variance * (z * z - 1) / 6
    quantiles = mean_a - scale * mean_b + z * np.sqrt(variance) + skew
    return np.asarray(quantiles[:, ~np.eye(quantiles.shape[1], dtype=bool)])


def groups_outlook(
    contrast: Contrast, counts: Sequence[Count], rows: int, limit: Limit, alpha: float
) -> Outlook | None:
    """Return the outlook for a ratio or a gap, by simulating samples.

    Both limits have one form: for every pair, one rate − scale × another ≥ floor.
    """
    pairs = len(counts) * (len(counts) - 1)
    complete = all(count.n for count in counts)
    counts = [count for count in counts if count.n]
    if len(counts) < 2:
        return None
    scale, floor = (limit.value, 0.0) if contrast == "ratio" else (1.0, -limit.value)
    totals = np.array([count.total for count in counts], dtype=float)
    least, most = np.array([_extremes(count) for count in counts]).T
    kept = np.unique([np.argsort(by, kind="stable")[:_MAX_GROUPS] for by in (least, -most, totals)])
    totals, least, most = totals[kept], least[kept], most[kept]
    draws = uniform(0, "rows needed", np.arange(_SIMULATIONS * len(kept)))
    noise = ndtri(draws).reshape(_SIMULATIONS, len(kept))

    def sample(size: int) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
        n = np.floor(size * totals / rows)
        few, many = (
            np.clip(np.round(n * rate + noise * np.sqrt(n * rate * np.abs(1 - rate))), 0, n)
            for rate in (least, most)
        )
        return (few, n - few + 1), (many + 1, n - many)

    def power_to_pass(size: int) -> float:
        low, high = sample(size)
        return float((_quantiles(low, high, scale, ndtri(alpha)).min(axis=1) >= floor).mean())

    def power_to_fail(size: int) -> float:
        low, high = sample(size)
        upper = _quantiles(high, low, scale, -ndtri(alpha / pairs))
        return float((upper.min(axis=1) < floor).mean())

    if most.min() - scale * least.max() < floor:
        return Outlook("fail", power_to_fail)
    if complete and least.min() - scale * most.max() > floor:
        return Outlook("pass", power_to_pass)
    return None

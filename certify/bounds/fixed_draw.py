"""An error rate from a draw whose size is fixed beforehand, with a few planned looks.

Each row of the pool has a risk and a priority. By a look, it has been sent to a person with the
probability min(1, floor × priority), where the floor rises from look to look. One random number a
row serves all looks, so each look is a Poisson sample that contains the earlier ones. A row's term
is that of `few_labels`, and is at most 1/floor, so Gaffke's bound applies to the terms' mean.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.gaffke import Gaffke
from certify.bounds.roots import find_root
from certify.bounds.share import Bounds

_LEAST_DOUBT = 0.15
"""Stored audits are drawn again with it, so it must never change."""

SHARES = (0.3, 0.1, 0.4, 0.12, 0.08)
"""Of α, for the places at which a look can be. Places that fall together make one look."""
_HEADROOM, _LEAST_HEADROOM = 1.2, 1.1
"""The main look and the last are sized for a limit that is so many times the error rate."""
_UNKNOWN_HEADROOM = 3
"""The same for the first look, if there are no risks to tell what to expect."""
_SECOND_CHANCE = 2.2
_POWER = 0.8
_GROWTH = 1.5
"""A look is dropped unless the next has so many times its rows."""
FEWEST = 30
_LEAST_FLOOR, _KINDS = 1e-4, 200


def priorities_of(risks: Floats) -> Floats:
    """Return how many times likelier each row is asked about than one that is in no doubt."""
    return np.asarray(np.maximum(np.sqrt(risks * (1 - risks)) / _LEAST_DOUBT, 1.0))


def probabilities_at(floor: float, priorities: Floats) -> Floats:
    return np.asarray(np.minimum(floor * priorities, 1.0))


def first_looks(draws: Floats, floors: Sequence[float], priorities: Floats) -> Ints:
    """Return the look, from 1, by which each row is asked about, and 0 if it never is."""
    later = sum((draws >= floor * priorities).astype(np.int64) for floor in floors)
    return np.where(later == len(floors), 0, later + 1)


def terms_of(risks: Floats, probabilities: Floats, asked: Mask, errors: Floats) -> Floats:
    """Return each row's term. Its mean is the row's error, whatever the risk."""
    terms = risks.copy()
    terms[asked] += (errors[asked] - risks[asked]) / probabilities[asked]
    return np.where(probabilities == 1, errors, terms)


def look_bounds(for_lower: Floats, for_upper: Floats, floor: float, alpha: float) -> Bounds:
    """Return one look's bounds, each from the terms that are worst for it."""
    return Bounds(
        1 - upper_bound(1 - for_lower, floor, alpha), upper_bound(for_upper, floor, alpha)
    )


def upper_bound(terms: Floats, floor: float, alpha: float) -> float:
    """Return the upper bound on the terms' mean. Give it 1 minus each for the lower one."""
    return _upper_of(terms.tobytes(), floor, alpha)


@lru_cache(maxsize=16)  # A review asks after every judgement, and a complete look seldom changes.
def _upper_of(stored: bytes, floor: float, alpha: float) -> float:
    terms, counts = np.unique(np.frombuffer(stored), return_counts=True)
    top = float(terms.max(initial=1 / floor))
    span = 2 * top - 1
    scores = ((terms + (top - 1)) / span).clip(0, 1)
    bound = Gaffke(scores, np.ones(len(scores)), counts.astype(float)).upper(alpha)
    return min(1.0, max(0.0, bound * span - (top - 1)))


def floor_for_size(size: float, priorities: Floats) -> float:
    """Return the floor at which about so many rows are asked about, or 1 if there are fewer."""
    falling = np.sort(priorities)[::-1]
    if size >= len(falling):
        return 1.0
    sure = np.arange(len(falling))
    return min(1.0, float(((size - sure) / np.cumsum(falling[::-1])[::-1]).max()))


def floor_for_pass(
    rate: float, risks: Floats, priorities: Floats, limit: float, alpha: float
) -> float:
    """Return the lowest floor at which a model with this error rate is likely to pass, or 1.

    The risks are taken to rank the errors rightly. Errors that they do not expect are spread
    evenly. The bound is approximated from three moments, which affects only the size.
    """
    if not len(risks):
        return 1.0
    rows, expected = len(risks), float(risks.mean())
    kinds = np.argsort(risks)[((np.arange(_KINDS) + 0.5) * rows / _KINDS).astype(int)]
    risk, priority = risks[kinds], priorities[kinds]
    if expected >= rate:
        chance = risk * rate / max(expected, 1e-12)
    else:
        chance = risk + (1 - risk) * (rate - expected) / (1 - expected)
    z = -float(ndtri(alpha))

    def excess(log_floor: float) -> float:
        top = np.exp(-log_floor)
        asked = probabilities_at(1 / top, priority)
        shares = np.array([1 - asked, asked * chance, asked * (1 - chance)]) * (rows / _KINDS)
        terms = np.array([risk, risk + (1 - risk) / asked, risk - risk / asked]) - rate
        squares = shares * terms**2
        second, third = squares.sum(), (squares * terms).sum()
        spread = second + top**2
        width = top + z * np.sqrt(spread) + (z**2 - 1) / 3 * (third + top**3) / spread
        return float(rate + (width + ndtri(_POWER) * np.sqrt(second)) / rows - limit)

    least = np.log(_LEAST_FLOOR)
    if excess(0) > 0:
        return 1.0
    return float(np.exp(least if excess(least) <= 0 else find_root(excess, least, 0, xtol=1e-3)))


def floors_for_limit(risks: Floats, priorities: Floats, limit: float, alpha: float) -> Floats:
    """Return a floor for each of the `SHARES`.

    The main look is sized for the limit. If the risks promise a verdict well before it, two looks
    come earlier. Otherwise it gets their shares, and a second chance follows it.
    """

    def needed(rate: float, share: float) -> float:
        if rate > limit:
            return floor_for_pass(1 - rate, 1 - risks, priorities, 1 - limit, alpha * share)
        return floor_for_pass(rate, risks, priorities, limit, alpha * share)

    expected = float(risks.mean()) if _differ(risks) else limit / _UNKNOWN_HEADROOM
    first, main = needed(expected, SHARES[0]), needed(limit / _HEADROOM, sum(SHARES[:3]))
    last = needed(limit / _LEAST_HEADROOM, SHARES[-1])
    if first * _GROWTH >= main:
        return np.array([main, main, main, min(1, _SECOND_CHANCE * main), last])
    main = needed(limit / _HEADROOM, SHARES[2])
    return np.array([first, np.sqrt(first * main), main, last, last])


def _differ(risks: Floats) -> bool:
    return bool((risks != risks[:1]).any())


def sequential_needs_fewer(wanted: Floats, risks: Floats, priorities: Floats, sheet: float) -> bool:
    """Return whether a test at every row is the better design, with a sheet of so many rows.

    It is unless the risks put the rate near the limit, or its sheet could well run out. That must
    hold three times the first look's rows, or without risks, more than the main look's.
    """
    look, reserve = (wanted[0], 3) if _differ(risks) else (wanted[2], _GROWTH)
    is_ample = reserve * probabilities_at(look, priorities).sum() <= sheet
    return bool(wanted[0] < wanted[2] and is_ample)


def planned_looks(wanted: Floats, priorities: Floats, budget: float) -> list[tuple[float, float]]:
    """Return each look's floor and share of α, from the floors that the `SHARES` call for.

    None goes past the budget. A look that is close to the next one gives it its share.
    """
    least, most = (floor_for_size(size, priorities) for size in (FEWEST, budget))
    floors = np.minimum(np.maximum.accumulate(np.maximum(wanted, least)), most)
    looks: list[tuple[float, float]] = []
    following = np.inf
    for floor, share in zip(floors[::-1].tolist(), SHARES[::-1], strict=True):
        size = float(probabilities_at(floor, priorities).sum())
        if size * _GROWTH < following or not looks:
            looks.insert(0, (floor, share))
            following = size
        else:
            looks[0] = (looks[0][0], round(looks[0][1] + share, 6))
    return looks

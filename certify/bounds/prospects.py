"""The probability of a verdict in a fresh sample, averaged over what the truth may be.

The average runs over the truths that deserve that verdict. Over all of them, a noisy pilot would
leave no size that reaches 80%. This is the expected power of Kunzmann and others (2021).
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import ndtri

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.outlooks import Name, Outlook
from certify.bounds.power import (
    Moments,
    Sample,
    high_moments,
    low_moments,
    lowest_pair,
    observed,
    power_under,
)
from certify.bounds.shrinkage import Pilot, normal_draws, plausible_means, shrunk_sizes

_MIN_DRAWS, _MAX_DRAWS, _MAX_VALUES = 200, 2000, 100_000
_PRIOR_ROWS = 10
"""A cell's variance leans on that of the others, as far as on so many rows of its own."""
_ROUNDING = 1e-12


class Oversampling(NamedTuple):
    """A sample in which some groups have more than their share, and weights make up for that."""

    gains: Mapping[Name, float]
    """By group, its share of the sample over its share of real use."""
    others: float
    """The same for every row in none of those groups. It is the lowest."""
    design_effect: float
    """Kish's, for a figure that takes in all groups."""

    def gain(self, name: Name) -> float | None:
        """Return that of a cell, or None if it takes in rows of several of the groups."""
        attributes, values = dict(next(iter(self.gains))), dict(name)
        if not attributes.keys() <= values.keys():
            return None
        return self.gains.get(tuple((key, values[key]) for key in attributes), self.others)


class Prospect:
    """The outlooks of one kind, which must all pass."""

    def __init__(self, outlooks: Sequence[Outlook]) -> None:
        self._limit = first = outlooks[0]
        cells = [cell for outlook in outlooks for cell in outlook.cells]
        means, least, most, variances, sizes, heaviest, counts = np.array(cells, dtype=float).T
        self._names = [
            name for item in outlooks for name, _ in item.groups or [((), 0.0)] * len(item.cells)
        ]
        lengths = np.array([len(outlook.cells) for outlook in outlooks])
        owners = np.repeat(np.arange(len(outlooks)), lengths)
        starts = np.cumsum(lengths) - lengths
        self._sets = [starts[lengths == k, None] + np.arange(k) for k in np.unique(lengths)]
        self._sample = Sample(sizes, _dispersions(means, variances, sizes), heaviest, counts > 0)

        draws = min(_MAX_DRAWS, max(_MIN_DRAWS, _MAX_VALUES // len(cells)))
        truths, expected, unsure = np.tile(means, (draws, 1)), sizes, np.zeros(len(cells))
        pools = owners if first.contrast else 0 * owners
        if not first.is_stated:
            truths = plausible_means(Pilot(means, self._sample.dispersions, sizes, pools), draws)
            expected, kept = shrunk_sizes(sizes)
            unsure = kept / np.maximum(expected, 1)
        is_seen = sizes > 0
        estimates = np.where(is_seen, means, truths.mean(axis=0))
        truths = np.vstack([estimates, truths])
        lows = np.clip(truths - is_seen * (means - least), 0, 1)
        highs = np.clip(truths + is_seen * (most - means), 0, 1)
        meets = self._margins(lows, highs) > _ROUNDING
        misses = self._margins(highs, lows) < -_ROUNDING

        self.verdict: Literal["pass", "fail"] | None = None
        """What the pilot points to, if anything."""
        self.chance_met = float(meets[1:].mean())
        """The probability that enough rows would show the limit to hold."""
        is_alone, has_rates = len(cells) == 1, bool(np.bincount(pools, sizes).all())
        self.is_unseen = not (has_rates and expected.all())
        """Whether the pilot leaves a cell's size or mean unknown."""
        if not self.is_unseen and (meets[0] or (not is_alone and self.chance_met >= 0.5)):
            self.verdict = "pass"
        elif has_rates and misses[0] and (is_alone or misses.mean() >= 0.5):
            self.verdict = "fail"
        deserving = np.flatnonzero(meets if self.verdict == "pass" else misses)
        chosen = np.resize(deserving, draws)
        self._lows, self._highs = lows[chosen], highs[chosen]
        self._shares = expected / np.array([outlook.rows for outlook in outlooks])[owners]
        self._unsure, self._is_plain = unsure, bool(counts.all() and (least == most).all())
        self._size_noise = normal_draws("fresh size", draws, len(cells))
        self._noise = normal_draws("fresh mean", draws, len(cells))

    def power(self, rows: float, oversampling: Oversampling | None = None) -> float:
        """Return the probability that a fresh sample of these rows gives the verdict."""
        shares, sample = self._shares, self._sample
        if oversampling:
            mixed = 1 / oversampling.design_effect
            own = [oversampling.gain(name) for name in self._names]
            gains = np.array([gain or mixed for gain in own])
            # Groups that alone set their rows' weights are compared as if they had none.
            are_strata = bool(self._limit.contrast) and all(own) and self._is_plain
            heavier = np.ones(len(gains)) if are_strata else gains / oversampling.others
            is_count = sample.is_count & (heavier == 1)
            sample = sample._replace(heaviest=sample.heaviest * heavier, is_count=is_count)
            shares = shares * gains
        expected = rows * shares
        noise = np.sqrt(np.maximum(1 - shares, 0) * (expected + self._unsure * expected**2))
        sizes = np.maximum(expected + noise * self._size_noise, expected / 4)
        sample = sample._replace(sizes=np.where(sample.is_count, np.round(sizes), sizes))
        decides = self._groups_decide if self._limit.contrast else self._cells_decide
        return float(decides(sample).mean())

    def _margins(self, lows: Floats, highs: Floats) -> Floats:
        limit = self._limit
        if limit.contrast:
            none = np.zeros(lows.shape)
            return self._pair_margins(Moments(lows, none, none), Moments(highs, none, none), 0.5)
        floor = -np.inf if limit.at_least is None else limit.at_least
        ceiling = np.inf if limit.at_most is None else limit.at_most
        return np.asarray(np.minimum(lows - floor, ceiling - highs).min(axis=1))

    def _pair_margins(self, first: Moments, second: Moments, level: float) -> Floats:
        """Ratios and gaps have one form: for every pair, a rate − scale × another ≥ −gap."""
        limit, margins = self._limit, []
        scale = 1.0 if limit.at_least is None else limit.at_least
        for places in self._sets:
            groups = places.shape[1]
            shared = 1 - (1 - level) / (groups * (groups - 1)) if level > 0.5 else level
            sides = (_taken(first, places), _taken(second, places))
            margins.append(lowest_pair(*sides, scale, float(ndtri(shared))).min(axis=1))
        return np.asarray(np.min(margins, axis=0) + (limit.at_most or 0.0))

    def _groups_decide(self, sample: Sample) -> Mask:
        low = low_moments(observed(self._lows, sample, self._noise), sample)
        high = high_moments(observed(self._highs, sample, self._noise), sample)
        if self.verdict == "pass":
            return self._pair_margins(low, high, self._limit.alpha) >= 0
        return self._pair_margins(high, low, 1 - self._limit.alpha / self._limit.parts) < 0

    def _cells_decide(self, sample: Sample) -> Floats:
        limit, lows, highs = self._limit, self._lows, self._highs
        passes = self.verdict == "pass"
        alpha = limit.alpha if passes else limit.alpha / limit.parts
        sides = []
        if (ceiling := limit.at_most) is not None:
            sides.append((highs, ceiling) if passes else (1 - lows, 1 - ceiling))
        if (floor := limit.at_least) is not None:
            sides.append((1 - lows, 1 - floor) if passes else (highs, floor))
        either = np.sum([power_under(means, sample, level, alpha) for means, level in sides], 0)
        if passes:
            return np.asarray(np.clip(either - len(sides) + 1, 0, 1).prod(axis=1))
        return np.asarray(1 - np.clip(1 - either, 0, 1).prod(axis=1))


def prospects(outlooks: Sequence[Outlook]) -> list[Prospect]:
    """Return a prospect for each kind of outlook."""
    kinds: dict[object, list[Outlook]] = defaultdict(list)
    for outlook in outlooks:
        kinds[outlook._replace(cells=(), rows=0, groups=())].append(outlook)
    return [Prospect(members) for members in kinds.values()]


def power_of_all(
    members: Sequence[Prospect], rows: float, oversampling: Oversampling | None = None
) -> float:
    """Return the probability that all give their verdict, were they independent."""
    return math.prod(member.power(rows, oversampling) for member in members)


def _taken(moments: Moments, places: Ints) -> Moments:
    return Moments(*(own[:, places] for own in moments))


def _dispersions(means: Floats, variances: Floats, sizes: Floats) -> Floats:
    """A cell with all scores at one end shows no variance, and is taken to vary as a share does."""
    most = means * (1 - means)
    rows = sizes * (most > 0)
    if not rows.any():
        return np.ones(len(means))
    own = variances / np.maximum(most, _ROUNDING)
    common = rows @ own / rows.sum()
    return np.asarray((rows * own + _PRIOR_ROWS * common) / (rows + _PRIOR_ROWS))

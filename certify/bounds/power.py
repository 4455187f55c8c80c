"""Whether the bounds of a fresh sample will meet a limit, for given true means from 0 to 1.

The real bounds are too slow for thousands of samples. So Gaffke's distribution, which for a share
is Clopper and Pearson's, is taken by its first three moments (Cornish and Fisher).
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtr, ndtri

from certify.bounds.arrays import Floats, Mask

_EXACT_VARIANCE = 500
"""A count with more variance than this is as good as normal."""
_CANDIDATES = 4
"""On each side, the groups among which the worst pair is sought."""


class Sample(NamedTuple):
    """What the cells of a fresh sample are like. The last axis runs over them."""

    sizes: Floats
    dispersions: Floats
    """The variance of one observation, over that of a share with the same mean."""
    heaviest: Floats
    """How many observations the further worst one counts for."""
    is_count: Mask


class Moments(NamedTuple):
    mean: Floats
    variance: Floats
    third: Floats

    def quantile(self, z: float) -> Floats:
        skew = self.third / np.maximum(self.variance, 1e-300) * (z * z - 1) / 6
        return np.asarray(self.mean + z * np.sqrt(self.variance) + skew)


def high_moments(means: Floats, sample: Sample) -> Moments:
    """Return the moments of the upper confidence distribution. Scores are skewed as a Beta is."""
    n, dispersion, extra, _ = sample
    total, variance = n + extra, dispersion * means * (1 - means)
    third = 2 * variance * dispersion / (1 + dispersion) * (1 - 2 * means)
    shift = extra * (1 - means) / total
    worst = n * shift
    squares = n * (variance + shift * shift) + worst * worst
    cubes = n * (third - shift * (3 * variance + shift * shift)) + worst * worst * worst
    scale = total * (total + extra)
    return Moments(means + shift, squares / scale, 2 * cubes / scale / (total + 2 * extra))


def low_moments(means: Floats, sample: Sample) -> Moments:
    """Return those of the lower one."""
    mean, variance, third = high_moments(1 - means, sample)
    return Moments(1 - mean, variance, -third)


def observed(means: Floats, sample: Sample, normals: Floats) -> Floats:
    """Return the means that samples would show, for these standard normal draws."""
    n = np.maximum(sample.sizes, 1)
    seen = means + normals * np.sqrt(sample.dispersions * means * (1 - means) / n)
    return np.clip(np.where(sample.is_count, np.round(seen * n) / n, seen), 0, 1)


def power_under(means: Floats, sample: Sample, limit: float, alpha: float) -> Floats:
    """Return the probability that each cell's upper bound is at most the limit."""
    if not 0 < limit < 1:
        return np.full(means.shape, float(limit >= 1))
    n, power = sample.sizes, np.zeros(means.shape)
    is_exact = sample.is_count & (n * limit * (1 - limit) < _EXACT_VARIANCE)
    if not is_exact.all():
        z, most = -ndtri(alpha), np.full(means.shape, limit)
        for _ in range(4):
            trial = np.clip(most, 0, 1)
            most = limit - (high_moments(trial, sample).quantile(z) - trial)
        error = np.sqrt(sample.dispersions * means * (1 - means) / np.maximum(n, 1))
        power = (most >= 0) * ndtr((most - means) / np.maximum(error, 1e-12))
    if is_exact.any():
        sizes, places = np.unique(n[is_exact], return_inverse=True)
        allowed = _most_events(sizes, limit, alpha)[places]
        power[is_exact] = _at_most(allowed, n[is_exact], means[is_exact])
    return power


def _at_most(events: Floats, n: Floats, rates: Floats | float) -> Floats:
    """The binomial distribution function, for fewer events than rows."""
    return np.where(events < 0, 0.0, betainc(n - events, np.maximum(events, 0) + 1, 1 - rates))


def _most_events(n: Floats, limit: float, alpha: float) -> Floats:
    """The most events whose Clopper-Pearson bound is within the limit, or −1."""
    within, beyond = np.full(len(n), -1.0), np.ceil(n * limit)
    while (beyond - within > 1).any():
        middle = (within + beyond) // 2
        holds = _at_most(middle, n, limit) <= alpha
        within, beyond = np.where(holds, middle, within), np.where(holds, beyond, middle)
    return within


def lowest_pair(first: Moments, second: Moments, scale: float, z: float) -> Floats:
    """Return the lowest z-quantile of first − scale × second, over pairs of different groups."""
    (a, rows), (b, columns) = _candidates(first, 1, z), _candidates(second, -1, z)
    pairs = Moments(
        a.mean[..., None] - scale * b.mean[..., None, :],
        a.variance[..., None] + scale**2 * b.variance[..., None, :],
        a.third[..., None] - scale**3 * b.third[..., None, :],
    )
    quantiles = np.where(rows[..., None] == columns[..., None, :], np.inf, pairs.quantile(z))
    return np.asarray(quantiles.min(axis=(-2, -1)))


def _candidates(moments: Moments, sign: int, z: float) -> tuple[Moments, Floats]:
    """A group bears between 0.7 and 1 times its own standard deviation in a pair."""
    groups = moments.mean.shape[-1]
    if groups <= _CANDIDATES:
        return moments, np.arange(groups, dtype=float)
    reach = sign * moments.mean + 0.85 * z * np.sqrt(moments.variance)
    places = np.argpartition(reach, _CANDIDATES, axis=-1)[..., :_CANDIDATES]
    return Moments(*(np.take_along_axis(own, places, -1) for own in moments)), places.astype(float)

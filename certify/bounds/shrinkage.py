"""What the true means of a pilot's cells may be, given the noise in their estimates.

The lowest and the highest of many estimates lie far apart by chance alone. So cells that are alike
are shrunk towards their common mean, by a normal hierarchical model (Gelman and others, Bayesian
Data Analysis, section 5.4). A cell that differs beyond chance keeps its own estimate.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betainc, ndtri

from certify.bounds.arrays import Floats, Ints, Mask
from certify.bounds.draws import uniform

_OUTLIER_RISK = 0.002
"""The probability that one of any number of equal cells is taken to differ."""
_GRID = (np.arange(200) + 0.5) / 200
_TINY = 1e-12


class Pilot(NamedTuple):
    """One entry for each cell. Scores run from 0 to 1."""

    means: Floats
    dispersions: Floats
    """The variance of one observation, over that of a share with the same mean."""
    sizes: Floats
    """The effective sample sizes."""
    pools: Ints
    """Cells with one number here scatter around one mean. All pools scatter equally far."""


def normal_draws(purpose: str, draws: int, columns: int) -> Floats:
    """Return fixed standard normal draws, spread evenly within each column (a Latin hypercube)."""
    order, within = uniform(0, purpose, np.arange(2 * draws * columns)).reshape(2, draws, columns)
    return np.asarray(ndtri((order.argsort(axis=0) + within) / draws))


def plausible_means(pilot: Pilot, draws: int) -> Floats:
    """Return draws of the true means, with a column for each cell."""
    means, dispersions, sizes, pools = pilot
    noise = normal_draws("own mean", draws, len(means))
    own = _around(means, dispersions / np.maximum(sizes, _TINY), noise)
    alike = _alike(pilot)
    free = int(alike.sum()) - len(np.unique(pools[alike]))
    if not free and sizes.all():
        return own

    centers, variances = _pooled(pilot, alike)
    errors = variances / np.maximum(sizes, _TINY)
    # The more cells there are, the further the extremes of a small scatter reach. So the prior
    # leans towards no scatter as the cells grow in number. For two it is uniform.
    scatters = _GRID[:, None] ** (2 * np.log2(max(2, free + 1))) * variances
    precisions = alike / (errors + scatters)
    totals = np.maximum(_pool_sums(precisions, pools), _TINY)
    fitted = _pool_sums(precisions * means, pools) / totals
    members = np.maximum(_pool_sums(alike[None].astype(float), pools), 1)
    terms = np.log(errors + scatters) + np.log(totals) / members
    fits = -0.5 * (alike * terms + precisions * (means - fitted) ** 2).sum(axis=1)
    mass = np.cumsum(np.exp(fits - fits.max()))
    drawn = mass.searchsorted((np.arange(draws) + 0.5) / draws * mass[-1])

    common = normal_draws("common mean", draws, int(pools.max()) + 1)[:, pools]
    ceiling = np.maximum(centers * (1 - centers), _TINY)
    center = _around(fitted[drawn], 1 / totals[drawn] / ceiling, common)
    kept = (scatters / (errors + scatters))[drawn]
    shrunk = center + kept * (means - center) + np.sqrt(kept) * (own - means)
    unseen = center + np.sqrt(scatters[drawn]) * noise
    return np.clip(np.where(sizes == 0, unseen, np.where(alike, shrunk, own)), 0, 1)


def shrunk_sizes(sizes: Floats) -> tuple[Floats, Floats]:
    """Return each cell's expected size, and how much of its own count's noise remains in that.

    The counts that could share the median's expectation are shrunk together (James and Stein).
    """
    chance = -ndtri(_OUTLIER_RISK / 2 / len(sizes))
    alike = 2 * np.abs(np.sqrt(sizes) - np.sqrt(np.median(sizes))) < chance
    if alike.sum() < 4:
        return sizes, np.ones(len(sizes))
    center = sizes[alike].mean()
    scatter = max(float(((sizes[alike] - center) ** 2).sum()), _TINY)
    kept = np.where(alike, max(0.0, 1 - (alike.sum() - 3) * center / scatter), 1.0)
    return center + kept * (sizes - center), kept


def _around(means: Floats, noise: Floats, normals: Floats) -> Floats:
    """Add noise on the arcsine scale, where a share's is the same at any rate, also at 0."""
    angles = np.arcsin(np.sqrt(np.clip(means, 0, 1)))
    return np.asarray(np.sin(angles + normals * np.sqrt(noise) / 2) ** 2)


def _pool_sums(values: Floats, pools: Ints) -> Floats:
    """Give each column the sum of the columns in its pool."""
    sums = np.zeros((int(pools.max()) + 1, len(values)))
    np.add.at(sums, pools, values.T)
    return np.asarray(sums[pools].T)


def _pooled(pilot: Pilot, among: Mask) -> tuple[Floats, Floats]:
    """For each cell, the mean and the variance of all observations in its pool."""
    means, dispersions, sizes, pools = pilot
    squares = dispersions * means * (1 - means) + means**2
    rows, first, second = _pool_sums(among * sizes * np.array([means**0, means, squares]), pools)
    centers = first / np.maximum(rows, _TINY)
    return centers, np.maximum(second / np.maximum(rows, _TINY) - centers**2, _TINY)


def _alike(pilot: Pilot) -> Mask:
    """The cells that chance can explain, judged as shares of the same precision.

    One large cell that differs would draw the mean away from all others, so the median serves.
    """
    means, _, sizes, pools = pilot
    seen = sizes > 0
    alike = seen.copy()
    for pool in np.unique(pools[seen]):
        members = np.flatnonzero(seen & (pools == pool))
        middle = np.median(means[members])
        reach = 3 * np.sqrt(0.25 / sizes[members]) + np.abs(means[members] - middle).min()
        alike[members] = np.abs(means[members] - middle) <= reach
    centers, variances = _pooled(pilot, alike)
    rows = np.maximum(sizes * centers * (1 - centers) / variances, _TINY)
    events = np.maximum(rows * means, _TINY)
    misses = np.maximum(rows * (1 - means), _TINY)
    centers = np.clip(centers, _TINY, 1 - _TINY)
    tails = np.minimum(
        betainc(events, misses + 1, centers), betainc(misses, events + 1, 1 - centers)
    )
    return np.asarray(seen & (tails > _OUTLIER_RISK / 2 / len(means)))

"""Dependence along a series: how long it lasts, and whether there is any."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, fdtrc, log_ndtr, ndtr, ndtri, ndtri_exp, stdtrit

from certify.bounds.arrays import Floats, Ints

MIN_BLOCKS = 8
"""Fewer blocks cannot show whether they are long enough."""

_SPAN = 4
"""A block is this many times as long as the longest stretches that resemble their neighbors."""
_FAINT, _CLEAR, _CERTAIN = 1.0, 2.25, 3.25
"""Standard errors of a correlation. From faint to clear, blocks grow to their full length."""
_HEDGE = 0.6
"""Chance alone would often give long blocks. So they are at most twice as long as the dependence
that is certain asks for, or else hold this times the root of all the rows."""
_MIN_STRETCHES = 6
_LONG, _FAINT_BLOCK = 1000, 10
"""A shorter series cannot rule out a faint drift, and gets blocks of up to so many periods."""
_FEW_CHANGES, _UNSEEN_SPELL = 6, 20
"""Scores that change fewer times cannot show their spells, which are taken to last this long."""

_SLOWEST = 6
"""The variance is judged on at least so many of the slowest waves."""
_CHANCE = 0.1
"""For independent rows, at most this share of tables get an inflation."""
_COMPUTED, _FARTHEST = 5.0, 12.0
"""Standard errors up to which a bound is computed, and widened. Without an end, a step between two
parts of a table would undo any pass."""

_ALARM = 4.0
"""Standard errors at which a correlation stands in the way of a pass."""
_MATERIAL = 0.05
_WINDOW = 32


class Series(NamedTuple):
    """Some rows' values, each with its place in time. Several rows may share a place."""

    periods: Ints
    values: Floats


@dataclass(frozen=True)
class Blocks:
    count: int
    enough: bool
    """False where the series is too short for its dependence."""


def choose_blocks(
    periods: int, whole: Sequence[Series], cells: Sequence[Series] = (), *, in_spells: bool = True
) -> Blocks:
    """Return into how many blocks of equal length the periods are to be cut.

    `whole` has series over all the rows, and `cells` those of single groups. Of many cells, some
    look dependent by chance, so each needs stronger evidence. `in_spells` says that scores which
    hardly ever change may be a long calm between spells of errors.
    """
    length, enough = 1.0, periods >= MIN_BLOCKS
    root = periods / max([1, *(len(series.values) for series in whole)]) ** 0.5
    hedge = _HEDGE * root
    if in_spells and max(map(_changes, whole), default=0) < _FEW_CHANGES:
        length = max(length, min(root, _UNSEEN_SPELL))
    if (shortness := min(1, 2 - 2 * periods / _LONG)) > 0:
        faint = root * shortness * max(map(_faint_drift, whole), default=0)
        length = max(length, min(faint, _FAINT_BLOCK))
    for rivals, group in ((len(whole), whole), (len(cells) + 1, cells)):
        for series in group:
            own, residuals = _by_period(series)
            if not (found := list(_correlations(residuals))):
                continue
            stretches, z = np.array(found).T
            z = ndtri_exp(rivals * log_ndtr(z.clip(-30, 30)))
            full = _SPAN * stretches * (own[-1] - own[0] + 1) / len(own)
            wanted = np.max(full ** np.clip((z - _FAINT) / (_CLEAR - _FAINT), 0, 1))
            certain = full[z >= _CERTAIN].max(initial=0)
            length = max(length, min(wanted, max(2 * certain, hedge)))
            enough &= bool(MIN_BLOCKS * certain <= periods)
    return Blocks(max(periods // round(length), min(periods, MIN_BLOCKS)), enough)


def _changes(series: Series) -> int:
    _, sums, counts = _totals(series)
    return int(np.count_nonzero(np.diff(sums / counts)))


def _faint_drift(series: Series) -> float:
    """From 0 to 1, how much the slowest waves in a share suggest a drift.

    The bound on any other mean is wide enough for a faint one, since it allows for a whole range.
    """
    power = _power(series)[:8]
    if not len(power) or len(np.unique(series.values)) > 2:
        return 0.0
    return float(np.clip((power.mean() - 0.25) / 2, 0, 1))


def _power(series: Series) -> Floats:
    """The variance in each cosine wave, slowest first. Independent rows give 1 on average."""
    from scipy.fft import dct

    residuals = _by_period(series)[1]
    if not residuals.any():
        return np.zeros(0)
    return np.asarray(dct(residuals, norm="ortho")[1:] ** 2 / series.values.var())


def inflation(series: Series, rivals: int = 1, skipped: int = 0) -> float:
    """Return how many times the variance of the mean exceeds that for independent rows, or else 1.

    The slowest waves vary as much as the mean does, whatever the kind of dependence. Few of them
    show a slow drift, and many a weak one, so the largest estimate that is beyond chance counts.
    `rivals` is the number of series that are tried, and `skipped` that of the waves left out.
    """
    power = _power(series)[skipped:]
    if len(power) < 2 * _SLOWEST:
        return 1.0
    waves = _SLOWEST * 2 ** np.arange(int(np.log2(len(power) / _SLOWEST)) + 1)
    sums = np.cumsum(power)[waves - 1]
    is_clear = chdtrc(waves, sums) < _CHANCE / (rivals * len(waves))
    # Each is raised by a standard error, since so few waves give only a rough estimate.
    return float((sums / waves * (1 + np.sqrt(2 / waves)))[is_clear].max(initial=1))


def possible_inflation(series: Series, fewest: int) -> float:
    """Return the inflation that a series cannot rule out, whether or not it shows one.

    A mean over the root of the variance in q slow waves has Student's distribution with q degrees
    of freedom (Müller 2007). The `fewest` waves allow for the longest dependence, and cost most.
    """
    power = _power(series)
    if len(power) < fewest:
        return 1.0
    waves = fewest * 2 ** np.arange(min(3, int(np.log2(len(power) / fewest)) + 1))
    allowance = (stdtrit(waves, 0.95) / ndtri(0.95)) ** 2
    return float((np.cumsum(power)[waves - 1] / waves * allowance).max(initial=1))


def widening(alpha: float, factor: float) -> tuple[float, float]:
    """Return how a bound for independent rows can allow for so many times the variance.

    It is taken at the smaller α, and its margin is then multiplied by the second number.
    """
    errors = _errors(alpha, factor)
    return min(alpha, float(ndtr(-min(errors, _COMPUTED)))), max(1.0, errors / _COMPUTED)


def _errors(alpha: float, factor: float) -> float:
    return min(-float(ndtri(alpha)) * factor**0.5, _FARTHEST)


def stricter(alpha: float, factor: float) -> float:
    """Return the α at which a test for independent rows allows for so many times the variance."""
    return min(alpha, float(ndtr(-_errors(alpha, factor))))


def stretch_for(alpha: float, factor: float) -> float:
    """Return how many times as wide a margin at this α must be for that."""
    return max(1.0, _errors(alpha, factor) / _errors(alpha, 1)) if alpha < 0.5 else 1.0


def in_blocks(rate: float, blocks: float, alpha: float) -> tuple[float, float]:
    """Return the bounds on a share that is the same in so many blocks.

    They allow for a spell that all of those have missed.
    """
    seen = alpha ** (1 / blocks)
    return rate * seen, 1 - (1 - rate) * seen


def _totals(series: Series) -> tuple[Ints, Floats, Floats]:
    """The periods that have rows, with the sum and the number of those."""
    start = series.periods.min(initial=np.iinfo(np.int64).max)
    counts = np.bincount(series.periods - start)
    own = np.flatnonzero(counts)
    sums = np.bincount(series.periods - start, series.values)
    return own + start, sums[own].astype(float), counts[own].astype(float)


def _by_period(series: Series) -> tuple[Ints, Floats]:
    """The periods that have rows, and how far each is off the mean, all on one scale."""
    own, sums, counts = _totals(series)
    if not len(own) or np.ptp(series.values) <= 1e-9 * np.abs(series.values).max():
        return own, np.zeros(len(own))
    return own, (sums - counts * sums.sum() / counts.sum()) / np.sqrt(counts)


def _correlations(residuals: Floats) -> Iterator[tuple[int, float]]:
    """Yield lengths of stretches, with the correlation of adjacent ones in standard errors.

    Noise averages out over a long stretch, so a slow drift shows there if not between periods.
    """
    running = np.concatenate([[0], np.cumsum(residuals - residuals.sum() / max(1, len(residuals)))])
    stretch = 1
    while (count := len(residuals) / stretch) >= _MIN_STRETCHES:
        sums = running[stretch:] - running[:-stretch]
        if (variance := sums @ sums / len(sums)) > 1e-18:
            covariance = sums[stretch:] @ sums[:-stretch] / (len(sums) - stretch)
            excess = covariance / variance + 1 / (count - 1)
            overlap = (2 + stretch**-2) / 3  # Stretches from every start tell more than one set.
            yield stretch, float(excess * ((count - 1) / overlap) ** 0.5)
        stretch = max(stretch + 1, stretch * 3 // 2)


def drifts(series: Series) -> bool:
    """Return whether near periods are alike beyond chance, over stretches of any length."""
    sums = _by_period(series)[1]
    while len(sums) >= _WINDOW // 2:
        sums = sums - sums.mean()
        # Rare events meet by chance now and then. Leaving out two meetings also lowers the sum.
        products, count = np.sort(sums[1:] * sums[:-1])[:-2], len(sums)
        least = max(_MATERIAL, _ALARM / count**0.5 - np.log(count) / count * 2)
        if products.sum() > least * (sums @ sums) > 1e-18:
            return True
        sums = sums[: count // 2 * 2].reshape(-1, 2).sum(axis=1)
    return False


def neighbors_agree(series: Series, segments: Ints | None = None) -> bool:
    """Return whether near periods are alike beyond chance, a smooth curve and a few steps.

    That tells dependence from errors that merely differ with a column by which the rows are in
    order. `segments` gives each period a number that never falls. No two of those are compared.
    """
    own, sums, counts = _totals(series)
    segment = np.zeros(len(own), dtype=np.int64) if segments is None else segments[own]
    for stretch, fewest in ((1, 3), (4, 8), (16, 8)):
        size = stretch * _WINDOW
        starts = np.searchsorted(segment, segment, "left")
        ends = np.searchsorted(segment, segment, "right")
        first = np.flatnonzero((np.arange(len(own)) - starts) % size == 0)
        places = first[first + size <= ends[first], None] + np.arange(size)
        shape = len(places), _WINDOW, stretch
        means = sums[places].reshape(shape).sum(axis=2) / counts[places].reshape(shape).sum(axis=2)
        found = np.sort(_window_correlations(means))
        if len(found) >= fewest:
            found = found[: -max(1, len(found) // 16, fewest // 4)]  # These may hold a step.
            if found.mean() > max(_MATERIAL, _ALARM / np.sqrt(_WINDOW * len(found))):
                return True
    return False


def _window_correlations(windows: Floats) -> Floats:
    """For each window that varies around its own line, the correlation of neighbors, unbiased."""
    line = np.arange(_WINDOW) - (_WINDOW - 1) / 2
    around = windows - windows.mean(axis=1, keepdims=True)
    around -= np.outer(around @ line / (line @ line), line)
    squares = (around**2).sum(axis=1)
    varies = squares > 1e-18 * (windows**2).sum(axis=1)
    products = (around[:, 1:] * around[:, :-1]).sum(axis=1)
    return np.asarray(products[varies] / squares[varies] + 2 / _WINDOW)


def periods_differ(series: Series, *, from_next: bool) -> bool:
    """Return whether the rows of one period are alike, as a one-way analysis of variance tells.

    With `from_next`, each period is compared with the next, so that a smooth curve does not count.
    """
    own, sums, counts = _totals(series)
    spare = len(series.values) - len(own)
    if len(own) < 10 or spare < len(own) / 2:
        return False
    within = (series.values @ series.values - (sums**2 / counts).sum()) / spare
    if from_next:
        squares = np.diff(sums / counts) ** 2 / (1 / counts[1:] + 1 / counts[:-1])
    else:
        squares = counts * (sums / counts - series.values.mean()) ** 2
    squares = np.sort(squares)[:-2]
    ratio = squares.mean() / max(within, 1e-9 * series.values.var(), 1e-18)
    return bool(ratio > 1.3 and fdtrc(len(squares) / (1 + from_next), spare, ratio) < 1e-4)


def is_pattern(values: Floats, most_turns: int = 6, most_kinds: int = 0) -> bool:
    """Return whether values were laid out rather than observed.

    They were if they turn from rising to falling at most `most_turns` times, if each run of equal
    values tells the next, or if those runs are of at most `most_kinds` kinds.
    """
    values = (values / max(float(np.abs(values).max(initial=0)), 1e-300)).round(7)
    starts = np.flatnonzero(np.diff(values, prepend=np.nan))
    if np.count_nonzero(np.diff(np.sign(np.diff(values[starts])))) <= most_turns:
        return True
    levels = np.unique(values[starts[1:-1]], return_inverse=True)[1]
    kinds, runs = np.unique(levels * len(values) + np.diff(starts[1:]), return_inverse=True)
    successions = len(np.unique(runs[:-1] * len(kinds) + runs[1:]))
    repeats = len(runs) >= 1.9 * successions and successions <= 1.25 * len(kinds) + 2
    return repeats or len(kinds) <= most_kinds

"""Bounds on a share in another population: each part's own share, weighted by its size there.

The upper bound is the 1 − α quantile of Σ wᵢBᵢ, where Bᵢ has the distribution of the upper bound on
part i. It can only rise when a row is put in doubt, and what no part covers counts in full. Where
the sizes come from a sample, the wᵢ have Dirichlet weights too, with one more row uncovered.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import betainc

from certify.bounds.arrays import Floats, Ints
from certify.bounds.outlooks import Summary
from certify.bounds.saddlepoint import Expansion, figure_quantile, mean_quantile, standard_error
from certify.bounds.share import Bounds, Count
from certify.bounds.units import best_units
from certify.bounds.weighted import Observations, Weighted, kish

_STEPS = 2**16
_NO_UNIT = np.iinfo(np.int64).min


class _Entries(NamedTuple):
    """What groups of observations have in the parts. Each pair of the two occurs once."""

    observations: Ints
    parts: Ints
    scores: Floats
    weights: Floats


@dataclass(frozen=True)
class _Mix:
    """The parts' means, weighted by their shares. What those leave of 1 counts as 0."""

    entries: _Entries
    counts: Floats
    families: Ints
    shares: Floats
    sampled: int = 0
    """The rows that the shares were counted on, if any. Their draws follow the observations'."""

    @property
    def draws(self) -> Floats:
        rest = max(0.0, 1 - float(self.shares.sum())) * self.sampled + 1
        real = (self.shares * self.sampled, [rest]) if self.sampled else ()
        return np.concatenate([self.counts, *real])

    def __call__(self, draws: Floats) -> Expansion:
        (observations, parts, scores, weights), size = self.entries, len(self.counts)
        real = draws[size:]
        shares = real[:-1] / real.sum() if self.sampled else self.shares
        drawn = weights * draws[observations]
        totals = np.bincount(parts, drawn)
        means = np.bincount(parts, drawn * scores) / totals
        value, portions = float(shares @ means), weights / totals[parts]
        own = shares[parts] * portions
        moves = own * (scores - means[parts])
        each: list[Floats] = [
            np.bincount(observations, v, size).astype(float)
            for v in (moves, -2 * moves * portions, own)
        ]
        if self.sampled:
            moves = (np.append(means, 0) - value) / real.sum()
            added = moves, -2 * moves / real.sum(), np.full(len(real), 1 / real.sum())
            each = list(map(np.append, each, added))
        families = np.append(self.families, np.full(len(real), len(shares)))
        return Expansion(value, each[0], each[1], each[2] / (each[2] @ draws), families)

    def lower(self, alpha: float) -> float:
        return figure_quantile(self, self.draws, alpha)


class _Side(NamedTuple):
    """The parts' observations, where the rows in doubt make their means lowest."""

    entries: _Entries
    counts: Floats
    unseen: Floats
    """What one more observation could weigh in each part."""
    is_shared: bool = False
    """Whether one unit could be at its worst in all parts at once."""

    @classmethod
    def of(cls, counts: Sequence[Count]) -> "_Side":
        if cells := [count.weighted for count in counts if count.weighted]:
            return cls._of_cells(cells)
        ends = [count.least for count in counts]
        rows = np.array([(n - events, events) for events, n in ends], dtype=float).ravel()
        parts, scores = np.divmod(np.flatnonzero(rows), 2)
        entries = _Entries(np.arange(len(parts)), parts, scores.astype(float), np.ones(len(parts)))
        return cls(entries, rows[rows > 0], np.ones(len(counts)))

    @classmethod
    def _of_cells(cls, cells: Sequence[Weighted]) -> "_Side":
        found, unseen, displaced = [], [], cells[0].displaced
        for part, cell in enumerate(cells):
            worst = cell.rows._replace(scores=cell.rows.least)
            own = replace(cell, parts=(worst,)).observations
            unseen.append(float(own.weights.max(initial=cell.heaviest)))
            units, scores, weights = _displacing(own, displaced, unseen[-1])
            found.append(_Entries(units, np.full(len(units), part), scores, weights))
        entries = _Entries(*map(np.concatenate, zip(*found, strict=True)))
        units, index = np.unique(entries.observations, return_inverse=True)
        counts = np.where(units == _NO_UNIT, displaced, 1.0)
        rows = np.concatenate([cell.rows.units for cell in cells])
        is_shared = displaced > 0 or len(np.unique(rows)) < len(rows)
        return cls(entries._replace(observations=index), counts, np.array(unseen), is_shared)

    def mix(self, shares: Floats, sampled: int = 0, unseen: float = 1.0) -> _Mix:
        """Add one more observation at its worst to each part, with this share of its weight."""
        parts = np.arange(len(shares))
        further = 0 * parts if self.is_shared else parts
        added = _Entries(
            len(self.counts) + further, parts, np.zeros(len(parts)), self.unseen * unseen
        )
        entries = _Entries._make(map(np.append, self.entries, added))
        counts = np.append(self.counts, np.ones(further.max() + 1))
        families = np.zeros(len(counts), dtype=np.int64)
        families[entries.observations] = 0 if self.is_shared else entries.parts
        return _Mix(entries, counts, families, shares, sampled)


def _displacing(own: Observations, rows: int, heaviest: float) -> Observations:
    """Put one group of observations at its worst in place of the best ones."""
    if not rows:
        return own
    best = best_units(own.weights * own.scores, own.weights * (own.mean or 0), rows)
    kept = (np.delete(values, best) for values in own)
    return Observations(*map(np.append, kept, (_NO_UNIT, 0.0, heaviest)))


class Projection:
    """The share in a mix of parts. Each part has a rate, and a share above 0.

    `sampled` is the number of rows on which the shares were counted, or 0 if they are known.
    """

    def __init__(self, counts: Sequence[Count], shares: Sequence[float], sampled: int = 0) -> None:
        self._counts, self._shares, self._sampled = counts, np.array(shares), sampled
        self._rates = np.array([count.rate for count in counts], dtype=float)
        self.covered = min(1.0, sum(shares))
        self.estimate = min(1.0, float(self._shares @ self._rates) / self.covered)
        """The share in what the parts cover."""

    @cached_property
    def _events(self) -> _Side:
        return _Side.of(self._counts)

    @cached_property
    def _misses(self) -> _Side:
        return _Side.of([count.complement() for count in self._counts])

    def upper(self, alpha: float) -> float:
        return 1 - self._lower(alpha, of_misses=True)

    def bounds(self, alpha: float) -> Bounds:
        return Bounds(self._lower(alpha, of_misses=False), self.upper(alpha))

    def _lower(self, alpha: float, *, of_misses: bool) -> float:
        counts = self._counts
        if self._sampled or counts[0].weighted:
            side = self._misses if of_misses else self._events
            return side.mix(self._shares, self._sampled).lower(alpha)
        others = counts if of_misses else [count.complement() for count in counts]
        return max(0.0, self.covered - _convolved(others, self._shares.tolist(), alpha))

    def unsampled(self, alpha: float) -> float:
        """Return how far the sample of the shares raises the upper bound, were the rates known."""
        if not self._sampled:
            return 0.0
        rows = np.append(self._shares * self._sampled, (1 - self.covered) * self._sampled + 1)
        misses = np.append(1 - self._rates, 0)
        lowest = mean_quantile(misses, np.ones(len(rows)), rows, alpha)
        return max(0.0, float(self._shares @ misses[:-1]) - lowest)

    @property
    def summary(self) -> Summary:
        """The share as if it were one mean. What no part covers is in doubt."""
        events, misses = (side.mix(self._shares, 0, 1e-12) for side in (self._events, self._misses))
        parts, shares = list(map(Summary.of_count, self._counts)), self._shares / self.covered
        size = 1 / float(shares @ [1 / part.effective for part in parts])
        heaviest = size * float(shares @ [part.heaviest / part.effective for part in parts])
        variance = standard_error(misses, misses.draws) ** 2
        least, most = events(events.draws).value, 1 - misses(misses.draws).value
        return Summary(self.estimate, least, most, variance * size, size, heaviest)

    @property
    def effective(self) -> float | None:
        """Kish's size, with each unit weighted as the mix weights it. None for a plain sample."""
        each = [count.weighted.observations for count in self._counts if count.weighted]
        if not each:
            return None
        index = np.unique(np.concatenate([own.units for own in each]), return_inverse=True)[1]
        pairs = zip(self._shares, each, strict=True)
        weights = np.concatenate([share * own.weights / own.weights.sum() for share, own in pairs])
        return kish(np.bincount(index, weights).astype(float))


def _convolved(counts: Sequence[Count], weights: Sequence[float], alpha: float) -> float:
    """The upper bound for a plain sample. Each term is rounded up, so it is never too low."""
    from scipy.fft import irfft, next_fast_len, rfft

    certain, total = 0.0, np.ones(1)
    for count, weight in zip(counts, weights, strict=True):
        events, rows = count.most
        if events == rows:
            certain += weight
            continue
        shares = (np.arange(np.ceil(weight * _STEPS) + 1) / (weight * _STEPS)).clip(max=1)
        term = np.diff(betainc(events + 1, rows - events, shares), prepend=0)
        size = len(total) + len(term) - 1
        padded = next_fast_len(size, real=True)
        total = irfft(rfft(total, padded) * rfft(term, padded), padded)[:size]
    return certain + int(np.count_nonzero(np.cumsum(total) < 1 - alpha)) / _STEPS

"""Bounds on a weighted sum of shares, melded from each share's Clopper-Pearson distribution.

The upper bound is the 1 − α quantile of Σ wᵢBᵢ, with Bᵢ ~ Beta(xᵢ + 1, nᵢ − xᵢ), or 1 where
xᵢ = nᵢ. It can only rise when a row is put in doubt, and a part without rows counts in full.
"""

from collections.abc import Sequence

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft
from scipy.special import betainc

from certify.stats.share import Bounds, Count

_STEPS = 2**16


def weighted_bounds(counts: Sequence[Count], weights: Sequence[float], alpha: float) -> Bounds:
    """Bound the whole's share. What the weights leave of 1 could go either way."""
    rest = max(0.0, 1 - sum(weights))
    misses = _upper([count.complement() for count in counts], weights, alpha) + rest
    return Bounds(max(0.0, 1 - misses), min(1.0, _upper(counts, weights, alpha) + rest))


def _upper(counts: Sequence[Count], weights: Sequence[float], alpha: float) -> float:
    """Each term is rounded up on a grid, so the quantile is never too low."""
    certain, total = 0.0, np.ones(1)
    for count, weight in zip(counts, weights, strict=True):
        events, rows = count.most
        if events == rows or not weight:
            certain += weight
            continue
        shares = (np.arange(np.ceil(weight * _STEPS) + 1) / (weight * _STEPS)).clip(max=1)
        term = np.diff(betainc(events + 1, rows - events, shares), prepend=0)
        size = len(total) + len(term) - 1
        padded = next_fast_len(size, real=True)
        total = irfft(rfft(total, padded) * rfft(term, padded), padded)[:size]
    return certain + int(np.count_nonzero(np.cumsum(total) < 1 - alpha)) / _STEPS

"""Where a model's errors gather, in words.

A pattern must pass Fisher's exact test with a correction for every pattern that could have been
named, so errors that are spread at random give one at most 5% of the time. The best is taken, its
rows are set aside, and the search goes on among the rest.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaln

from certify.evidence.conditions import conditions
from certify.stats.arrays import Floats, Ints, Mask

_ALPHA = 0.05
_MOST_CONDITIONS = 3
_LEAST_CASES = 4
_BEAM = 30

Bits = NDArray[np.uint64]
"""A set of rows along the last axis, 64 to a number."""


class Pattern(NamedTuple):
    words: str
    wrong: int
    cases: int
    """All the rows that the words describe, also those of an earlier pattern."""

    def __str__(self) -> str:
        return f"{self.words}: {self.wrong:,} of {self.cases:,} wrong"


def find_patterns(frame: pd.DataFrame, wrong: Mask, most: int = 5) -> list[Pattern]:
    """The strongest first. They describe these rows: among picked ones, they are no error rates."""
    wrong = np.asarray(wrong)
    if wrong.shape != (len(frame),) or not np.isin(wrong, (0, 1)).all():
        raise ValueError(f"wrong must be true or false for each of the {len(frame):,} rows")
    if wrong.all() or not wrong.any():
        return []
    distinct: dict[bytes, str] = {}
    for text, holds in conditions(frame):
        if _LEAST_CASES <= holds.sum() < len(frame):
            distinct.setdefault(_packed(holds).tobytes(), text)
    if not distinct:
        return []
    words, sets = list(distinct.values()), np.array([np.frombuffer(k, np.uint64) for k in distinct])
    errors, left = _packed(wrong.astype(bool)), _packed(np.ones(len(frame), dtype=bool))
    patterns: list[Pattern] = []
    while len(patterns) < most and (chosen := _strongest(sets, errors, left)):
        rows = np.bitwise_and.reduce(sets[list(chosen)])
        found, cases = int(_count(rows & errors)), int(_count(rows))
        mostly_new = 2 * _count(rows & errors & left) > found
        if mostly_new and found / cases > wrong.mean():
            patterns.append(Pattern(" and ".join(words[at] for at in chosen), found, cases))
        left &= ~rows
    return patterns


def _packed(mask: Mask) -> Bits:
    return np.packbits(np.pad(mask, (0, -len(mask) % 64))).view(np.uint64)


def _count(rows: Bits) -> Ints:
    return np.asarray(np.bitwise_count(rows).sum(axis=-1, dtype=np.int64))


def _strongest(sets: Bits, errors: Bits, among: Bits) -> tuple[int, ...]:
    """The conditions with the lowest corrected p-value, if it is low enough; a beam search."""
    rows, wrong = int(_count(among)), int(_count(among & errors))
    best: tuple[int, ...] = ()
    lowest = math.log(_ALPHA / _MOST_CONDITIONS)
    beam: list[tuple[int, ...]] = [()]
    for size in range(1, min(_MOST_CONDITIONS, len(sets)) + 1):
        chances = np.empty((len(beam), len(sets)))
        for at, start in enumerate(beam):
            narrowed = sets & np.bitwise_and.reduce([among, *sets[list(start)]])
            chances[at] = _log_chance(_count(narrowed & errors), _count(narrowed), wrong, rows)
            chances[at, list(start)] = np.inf
        order = np.argsort(chances, axis=None, kind="stable")[: size * _BEAM]
        places = (divmod(int(at), len(sets)) for at in order if chances.flat[at] < np.inf)
        beam = list(dict.fromkeys(tuple(sorted((*beam[i], j))) for i, j in places))[:_BEAM]
        corrected = chances.min() + math.log(math.comb(len(sets), size))
        # A further condition must earn more than luck would give the best of them all.
        if corrected < lowest - (math.log(1 / _ALPHA) if best else 0):
            best, lowest = beam[0], corrected
    return best


def _log_chance(found: Ints, cases: Ints, wrong: int, rows: int) -> Floats:
    """A close upper bound on Fisher's one-sided p-value: its terms fall faster than a series."""

    def log_ways(n: Ints | int, k: Ints | int) -> Floats:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    first = log_ways(wrong, found) + log_ways(rows - wrong, cases - found) - log_ways(rows, cases)
    ratio = (wrong - found) * (cases - found) / ((found + 1) * (rows - wrong - cases + found + 1))
    above = (found * rows > cases * wrong) & (ratio < 1) & (cases >= _LEAST_CASES)
    return np.where(above, first - np.log1p(-np.where(above, ratio, 0)), 0)

"""Describes where a model's errors gather, by plain conditions such as age over 60.

They come from the columns alone, never from which rows are wrong.

A pattern must pass Fisher's exact test with a correction for every pattern that could have been
named, so errors that are spread at random give one at most 5% of the time. The best is taken, its
rows are set aside, and the search goes on among the rest.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import gammaln

from certify.auditor.learning.traits import Condition, figure, shown
from certify.bounds.arrays import Floats, Ints, Mask

_MAX_VALUES = 30
_FEW_NUMBERS = 12
_ROWS_FOR_A_CUT = 8
_MAX_CUTS = 24

_ALPHA = 0.05
_MAX_CONDITIONS = 3
_MIN_CASES = 4
_BEAM = 30

Bits = NDArray[np.uint64]
"""A set of rows along the last axis, 64 to a number."""


def conditions(frame: pd.DataFrame) -> Iterator[Condition]:
    """Yield plain conditions on each column, as words with the rows that meet them."""
    for label, column in frame.items():
        name = shown(label)
        texts = column.astype(object).map(str).str.strip()
        blank = (column.isna() | (texts == "")).to_numpy(dtype=bool)
        numbers = _numbers(texts.mask(blank))
        if numbers is None:
            yield from _on_values(name, texts.mask(blank))
        else:
            yield from _on_numbers(name, numbers)
        yield f"{name} is blank", blank
        yield f"{name} is not blank", ~blank


def _numbers(texts: "pd.Series[Any]") -> Floats | None:
    """Return a column's numbers, or None for text and for codes with leading zeros."""
    try:
        numbers = texts.to_numpy(dtype=object, na_value=np.nan).astype(float)
    except ValueError:
        return None
    return None if np.isnan(numbers).all() or texts.str.match(r"0\d", na=False).any() else numbers


def _on_values(name: str, texts: "pd.Series[Any]") -> Iterator[Condition]:
    codes, values = pd.factorize(texts, sort=True)
    counts = np.bincount(codes[codes >= 0])
    common = np.argsort(-counts, kind="stable")[:_MAX_VALUES]
    yield from ((f"{name} is {shown(values[code])}", codes == code) for code in common)
    yield from ((f"{name} is not {shown(values[code])}", codes != code) for code in common)


def _on_numbers(name: str, numbers: Floats) -> Iterator[Condition]:
    finite = numbers[np.isfinite(numbers)]
    values = np.unique(finite)
    cuts = values[:-1]
    if len(values) <= _FEW_NUMBERS and all(float(f"{value:.6g}") == value for value in values):
        yield from ((f"{name} is {figure(value)}", numbers == value) for value in values)
    else:
        cuts = _round_cuts(finite)
    for cut in cuts:
        yield f"{name} over {figure(cut)}", numbers > cut
        yield f"{name} up to {figure(cut)}", numbers <= cut


def _round_cuts(numbers: Floats) -> Floats:
    """Return quantiles, each moved to the roundest number that keeps it from its neighbors."""
    count = int(np.clip(len(numbers) // _ROWS_FOR_A_CUT, 3, _MAX_CUTS))
    tails = [0.01, 0.02, 0.98, 0.99] if count == _MAX_CUTS else []
    quantiles = np.unique(np.quantile(numbers, [*np.linspace(0, 1, count + 2), *tails]))
    if len(quantiles) < 2:
        return quantiles
    gaps = np.diff(quantiles)
    room = 1.5 * np.minimum(gaps, np.append(gaps[0], gaps[:-1]))
    if (numbers == np.round(numbers)).all():
        room = np.maximum(room, 1)
    powers = 10 ** np.floor(np.log10(room))
    steps = powers * np.where(room >= 5 * powers, 5, 1)
    cuts = np.round(quantiles[:-1] / steps) * steps
    return np.unique([float(f"{cut:.12g}") for cut in cuts])


class Pattern(NamedTuple):
    words: str
    wrong: int
    cases: int
    """All the rows that the words describe, also those of an earlier pattern."""

    def __str__(self) -> str:
        return f"{self.words}: {self.wrong:,} of {self.cases:,} wrong"


def find_patterns(frame: pd.DataFrame, wrong: Mask, most: int = 5) -> list[Pattern]:
    """Return the patterns of errors, the strongest first.

    They describe these rows. Among picked ones, they are no error rates.
    """
    wrong = np.asarray(wrong)
    if wrong.shape != (len(frame),) or not np.isin(wrong, (0, 1)).all():
        raise ValueError(f"wrong must be true or false for each of the {len(frame):,} rows")
    if wrong.all() or not wrong.any():
        return []
    distinct: dict[bytes, str] = {}
    for text, holds in conditions(frame):
        if _MIN_CASES <= holds.sum() < len(frame):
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
    """Return the conditions with the lowest corrected p-value, if low enough, by beam search."""
    rows, wrong = int(_count(among)), int(_count(among & errors))
    best: tuple[int, ...] = ()
    lowest = math.log(_ALPHA / _MAX_CONDITIONS)
    beam: list[tuple[int, ...]] = [()]
    for size in range(1, min(_MAX_CONDITIONS, len(sets)) + 1):
        log_p = np.empty((len(beam), len(sets)))
        for at, start in enumerate(beam):
            narrowed = sets & np.bitwise_and.reduce([among, *sets[list(start)]])
            log_p[at] = _log_p_value(_count(narrowed & errors), _count(narrowed), wrong, rows)
            log_p[at, list(start)] = np.inf
        order = np.argsort(log_p, axis=None, kind="stable")[: size * _BEAM]
        places = (divmod(int(at), len(sets)) for at in order if log_p.flat[at] < np.inf)
        beam = list(dict.fromkeys(tuple(sorted((*beam[i], j))) for i, j in places))[:_BEAM]
        corrected = log_p.min() + math.log(math.comb(len(sets), size))
        # A further condition must earn more than luck would give the best of them all.
        if corrected < lowest - (math.log(1 / _ALPHA) if best else 0):
            best, lowest = beam[0], corrected
    return best


def _log_p_value(found: Ints, cases: Ints, wrong: int, rows: int) -> Floats:
    """Return the log of a close upper bound on Fisher's one-sided p-value.

    The terms of its sum fall faster than those of a geometric series.
    """

    def log_ways(n: Ints | int, k: Ints | int) -> Floats:
        return np.asarray(gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1))

    first = log_ways(wrong, found) + log_ways(rows - wrong, cases - found) - log_ways(rows, cases)
    ratio = (wrong - found) * (cases - found) / ((found + 1) * (rows - wrong - cases + found + 1))
    above = (found * rows > cases * wrong) & (ratio < 1) & (cases >= _MIN_CASES)
    return np.where(above, first - np.log1p(-np.where(above, ratio, 0)), 0)

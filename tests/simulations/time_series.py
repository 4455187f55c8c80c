"""Simulates scores that run in time order, their bounds over blocks, and the check for them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import bdtr, ndtr, ndtri

from certify.bounds.gaffke import Gaffke
from certify.bounds.serial import Series, choose_blocks, widening
from certify.dataset.ordering import runs_on
from certify.statistics.in_order import (
    Course,
    Time,
    inflation_in_order,
    inflation_in_time,
    runs_in_order,
    runs_in_time,
)

ALPHA = 0.05
RATE = 0.15
CAP = 4
MEAN = 2 * (1 - np.exp(-(CAP**2) / 2)) / np.sqrt(2 * np.pi) / CAP + 2 * ndtr(-CAP)
"""That of min(|Z|, CAP) / CAP, for a standard normal Z."""


def autoregressive(random, rho, size):
    """A stationary AR(1) series of standard normal values."""
    shocks = random.normal(size=size)
    shocks[1:] *= np.sqrt(1 - rho**2)
    return lfilter([1], [1, -rho], shocks)


class Process(NamedTuple):
    """Standard normal errors, of which a part is common to the rows of each period."""

    common: Callable
    part: float = 1.0
    """Its share of the variance."""
    rows: int = 1
    """The rows in each period."""

    def errors(self, random, periods):
        common = np.repeat(self.common(random, periods), self.rows)
        own = random.normal(size=len(common))
        return np.sqrt(self.part) * common + np.sqrt(1 - self.part) * own

    def series(self, random, periods, kind):
        """The scores, and then whatever else the evidence shows.

        A score is an error's size up to `CAP` for a `mean`. For a share, it says whether the error
        is among the worst `RATE`: of a `class`, or beyond a `tolerance`, where its size is seen.
        """
        errors, places = self.errors(random, periods), np.repeat(np.arange(periods), self.rows)
        sizes = np.abs(errors)
        found = {
            "class": [errors > ndtri(1 - RATE)],
            "tolerance": [sizes > ndtri(1 - RATE / 2), sizes],
            "mean": [np.minimum(sizes / CAP, 1)],
        }
        return [Series(places, values.astype(float)) for values in found[kind]]


def ar(rho, part=1.0, rows=1):
    return Process(lambda random, size: autoregressive(random, rho, size), part, rows)


def wave(length, part):
    """A season of this length, which begins anywhere. Its values are spread as normal ones are."""

    def common(random, size):
        turns = (np.arange(size) / length + random.random()) % 1
        return ndtri(np.abs(2 * turns - 1).clip(1e-9, 1 - 1e-9))

    return Process(common, part)


def echo(lag, rho):
    """Each period is like the one `lag` before it, and unlike those between."""

    def common(random, size):
        strands = [autoregressive(random, rho, size // lag + 1) for _ in range(lag)]
        return np.column_stack(strands).ravel()[:size]

    return Process(common)


def truth(kind):
    return MEAN if kind == "mean" else RATE


def holds(scores, blocks, limit, alpha=ALPHA):
    """Whether the upper bound over these blocks of rows is at most the limit."""
    rows, sums, mean = np.bincount(blocks) * 1.0, np.bincount(blocks, scores), scores.mean()
    if mean + np.linalg.norm(sums - mean * rows) / len(scores) >= limit:
        return False  # Within one standard error, which saves computing the bound.
    if len(rows) == len(scores) and np.isin(scores, (0, 1)).all():
        return bdtr(scores.sum(), len(scores), limit) <= alpha  # The same bound, but quicker.
    pairs, counts = np.unique(sums / rows + 1j * rows, return_counts=True)
    return Gaffke(pairs.real, pairs.imag, counts * 1.0, rows.max(), 0).above(limit) <= alpha


def passes(series, limit):
    """Whether a requirement passes with `time`."""
    places, scores = series[0]
    if scores.mean() >= limit:
        return False
    blocks = choose_blocks(places[-1] + 1, series)
    return blocks.enough and holds(scores, places * blocks.count // (places[-1] + 1), limit)


def passes_by_rows(series, limit):
    return holds(series[0].values, np.arange(len(series[0].values)), limit)


def passes_unnamed(series, how, limit):
    """Whether a requirement passes without `time`, given what `is_noticed` takes."""
    if not passes_by_rows(series, limit) or is_noticed(series, how):
        return False
    time = Time("date", series[0].periods * 1.0, is_clock=True, is_input=how == "input")
    factor = max(
        inflation_in_order(item.values, len(series))
        if how == "rows"
        else inflation_in_time(time, item.values, rivals=len(series))
        for item in series
    )
    return survives(series[0].values, factor, limit)


def survives(scores, factor, limit):
    alpha, stretch = widening(ALPHA, factor)
    limit = scores.mean() + (limit - scores.mean()) / stretch
    return factor == 1 or holds(scores, np.arange(len(scores)), limit, alpha)


def passes_as_series(series, course, limit):
    """Whether a pass without `time` stands, in a table that shows this course, if any."""
    if course is None:
        return True
    scores, found = series[0].values, course.allowing([item.values for item in series])
    if not survives(scores, found.factor, limit):
        return False
    blocks = np.arange(len(scores)) * (found.blocks or 0) // len(scores)
    return not found.blocks or passes([Series(blocks, item.values) for item in series], limit)


def course_of(series, how, random):
    """What shows the series: even dates, or else an input with a correlation of 0.9 per period."""
    periods = series[0].periods
    if how != "rows":
        return Course.along(Time("date", periods * 1.0, True, is_input=how == "input"), [])
    shows = runs_on(autoregressive(random, 0.9, periods[-1] + 1)[periods])
    return Course(None, np.arange(len(periods)), is_plain=True) if shows else None


def is_noticed(series, how):
    """Whether the check finds the scores to run in order: by a `date`, an `input` or the `rows`."""
    if how == "rows":
        return any(runs_in_order(item.values) for item in series)
    time = Time("date", series[0].periods * 1.0, is_clock=True, is_input=how == "input")
    return any(runs_in_time(time, item.values) for item in series)

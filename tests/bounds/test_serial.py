"""Blocks are as long as the dependence, and the bounds over them hold."""

import numpy as np
import pytest

from certify.bounds.serial import MIN_BLOCKS, Blocks, Series, choose_blocks, is_pattern
from tests.simulations import time_series as simulation
from tests.simulations.time_series import ar, echo


def drawn(process, periods, kind, runs):
    random = np.random.default_rng(0)
    return [process.series(random, periods, kind) for _ in range(runs)]


def lengths(process, periods=2000):
    return [periods / choose_blocks(periods, s).count for s in drawn(process, periods, "class", 30)]


def test_blocks_grow_with_the_dependence():
    medians = [np.median(lengths(ar(rho))) for rho in (0, 0.5, 0.9, 0.98)]
    assert medians == sorted(medians)
    assert medians[0] < 5
    assert medians[2] > 2 * (1 + 0.9) / (1 - 0.9)  # Twice the time over which errors stay alike.


def test_a_slow_drift_under_heavy_noise_gets_long_blocks():
    assert np.median(lengths(ar(0.98, part=0.1), 4000)) > 1 / (1 - 0.98)


def test_scores_that_never_differ_keep_single_periods():
    assert choose_blocks(100, [Series(np.arange(100), np.full(100, 0.1))]) == Blocks(100, True)


def test_a_trend_is_too_long_for_any_blocks():
    values = np.linspace(0, 1, 1000) + np.random.default_rng(0).normal(0, 0.2, 1000)
    assert choose_blocks(1000, [Series(np.arange(1000), values)]) == Blocks(MIN_BLOCKS, False)


def test_groups_that_drift_in_opposite_ways_get_blocks():
    drift, periods = simulation.autoregressive(np.random.default_rng(0), 0.9, 1000), np.arange(1000)
    whole = Series(np.tile(periods, 2), np.concatenate([drift > 0, drift <= 0]) * 1.0)
    cells = [Series(periods, (drift > 0) * 1.0), Series(periods, (drift <= 0) * 1.0)]
    assert choose_blocks(1000, [whole]).count == 1000
    assert choose_blocks(1000, [whole], cells).count < 1000 / 19


@pytest.mark.parametrize(
    ("process", "periods", "kind"),
    [
        (ar(0.9), 1000, "class"),
        (ar(0.98), 1000, "mean"),
        (echo(7, 0.8), 1000, "tolerance"),
        (ar(0.9, part=0.2, rows=20), 200, "class"),
    ],
)
def test_a_limit_at_the_true_value_passes_by_rows_but_seldom_by_blocks(process, periods, kind):
    series, truth = drawn(process, periods, kind, 100), simulation.truth(kind)
    assert np.mean([simulation.passes(item, truth) for item in series]) <= 0.05
    assert np.mean([simulation.passes_by_rows(item, truth) for item in series]) > 0.1


def test_a_sound_model_with_independent_errors_passes():
    limit = 0.15 + 6 * np.sqrt(0.15 * 0.85 / 1000)
    assert np.mean([simulation.passes(s, limit) for s in drawn(ar(0), 1000, "class", 50)]) > 0.9


@pytest.mark.parametrize("how", ["date", "input", "rows"])
def test_the_check_tells_dependent_errors_from_independent_ones(how):
    assert all(simulation.is_noticed(item, how) for item in drawn(ar(0.9), 1000, "mean", 10))
    assert not any(simulation.is_noticed(item, how) for item in drawn(ar(0), 1000, "class", 20))


def test_runs_and_repeats_are_patterns_and_observed_scores_are_not():
    rows = np.arange(2000)
    for values in (rows < 100, rows % 100 < 7, rows % 50 / 7, np.abs(rows - 700.0)):
        assert is_pattern(values * 1.0)
    assert not any(is_pattern(item[0].values) for item in drawn(ar(0.9), 2000, "class", 10))

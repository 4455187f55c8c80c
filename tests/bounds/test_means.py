"""Bounds on means and rankings."""

import math

import numpy as np
import pytest
from scipy.stats import binom, norm

from certify.bounds.concordance import Concordance
from certify.bounds.mean import Scored
from certify.bounds.sample_size import rows_needed
from certify.bounds.verdicts import Limit


@pytest.mark.parametrize("n", [5, 50, 2000])
@pytest.mark.parametrize("rate", [0.01, 0.3, 0.9])
def test_a_mean_of_two_values_is_covered_by_enumeration(n, rate):
    counts = np.arange(binom.ppf(1e-6, n, rate), binom.isf(1e-6, n, rate) + 1)
    bounds = np.array(
        [
            Scored.of(np.array([-1.0, 3]), -1, 3, rows=np.array([n - k, k])).bounds(0.05)
            for k in counts
        ]
    )
    chances, truth = binom.pmf(counts, n, rate), 4 * rate - 1
    assert chances[bounds[:, 0] > truth].sum() <= 0.05
    assert chances[bounds[:, 1] < truth].sum() <= 0.05


def test_a_means_bounds_follow_its_spread_and_not_only_its_range():
    scores = np.random.default_rng(0).normal(5, 0.5, 20_000)
    lower, upper = Scored.of(scores, 0, 10).bounds(0.05)
    error = 0.5 / math.sqrt(len(scores))
    assert 1.645 * error < scores.mean() - lower < 3.5 * error
    assert 1.645 * error < upper - scores.mean() < 3.5 * error


def test_parts_merge_in_any_order_and_unknown_rows_are_taken_both_ways():
    scores = np.random.default_rng(0).random(500)
    merged = Scored.of(scores[200:][::-1], 0, 1, 30) + Scored.of(scores[:200], 0, 1, 20)
    least, most = (Scored.of(np.append(scores, [end] * 50), 0, 1).bounds(0.05) for end in (0, 1))
    assert merged.bounds(0.05) == pytest.approx((least.lower, most.upper))
    assert merged.mean == pytest.approx(scores.mean())


def test_the_rows_needed_for_a_mean_settle_it_about_four_times_in_five():
    random, limit = np.random.default_rng(0), Limit("at_most", 0.32)
    pilot = Scored.of(random.beta(3, 7, 100_000), 0, 1)
    size = rows_needed([pilot.outlook(100_000, limit, 0.05)])
    passes = [
        Scored.of(random.beta(3, 7, size), 0, 1).bounds(0.05).upper <= 0.32 for _ in range(200)
    ]
    assert 0.7 < np.mean(passes) < 0.95


def test_a_rankings_bounds_cover_the_true_area():
    random, truth = np.random.default_rng(0), norm.cdf(1 / math.sqrt(2))
    samples = (
        Concordance.of(random.normal(1, 1, 30), random.normal(0, 1, 300)) for _ in range(400)
    )
    lower, upper = np.array([found.bounds(0.05) for found in samples]).T
    assert max((lower > truth).mean(), (upper < truth).mean()) <= 0.05

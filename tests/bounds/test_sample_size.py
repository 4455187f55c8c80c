"""Sample sizes, against arithmetic and against samples that the real bounds judge."""

import numpy as np
import pytest
from scipy import stats

from certify.bounds.mean import Scored
from certify.bounds.outlooks import Summary, cell_outlook, groups_outlook, share_outlook
from certify.bounds.power import Sample, high_moments
from certify.bounds.prospects import prospects
from certify.bounds.sample_size import rows_needed
from certify.bounds.share import Count
from certify.bounds.shrinkage import shrunk_sizes
from certify.bounds.verdicts import Limit
from tests.simulations.planning import FOUR_FIFTHS, Population, planned

EQUAL = Population.of_equal_groups([0.5] * 100)
ERRORS = Limit("at_most", 0.1)


def power(outlook, rows):
    (prospect,) = prospects([outlook])
    return prospect.power(rows)


def test_the_moments_of_a_share_are_those_of_its_beta_distribution():
    one = np.ones(1)
    found = high_moments(0.15 * one, Sample(20 * one, one, one, one > 0))
    mean, variance, skew = stats.beta(4, 17).stats("mvs")
    assert np.ravel(found) == pytest.approx([mean, variance, skew * variance**1.5])


def test_the_power_for_a_stated_share_is_the_binomial_one():
    most = max(x for x in range(50) if stats.beta.ppf(0.95, x + 1, 500 - x) <= 0.1)
    stated = share_outlook(Count(7, 100), 100, ERRORS, 0.05)._replace(is_stated=True)
    assert power(stated, 500) == pytest.approx(stats.binom.cdf(most, 500, 0.07))


def test_two_groups_of_a_thousand_pass_78_percent_of_the_time():
    """The figure of the melded bound for rates of 0.45 and 0.5."""
    stated = Population.of_equal_groups([0.45, 0.5]).stated()
    assert power(stated, 2000) == pytest.approx(0.78, abs=0.02)


def test_a_noisier_pilot_asks_for_more_rows_and_a_huge_one_for_as_many_as_stated_rates():
    outlooks = [share_outlook(Count(7 * n, 100 * n), 100 * n, ERRORS, 0.05) for n in (2, 10, 10**5)]
    small, large, huge = (rows_needed([outlook]) for outlook in outlooks)
    assert small > large > huge == rows_needed([outlooks[0]._replace(is_stated=True)])


def test_a_hundred_groups_pass_at_the_size_from_a_noisy_pilot_and_not_at_half_of_it():
    random = np.random.default_rng(0)
    size = planned(EQUAL.pilot(5000, random))
    assert np.mean([EQUAL.passes(size, random) for _ in range(20)]) >= 0.65
    assert np.mean([EQUAL.passes(size // 2, random) for _ in range(10)]) <= 0.5


def test_following_the_advice_for_a_thousand_equal_groups_does_not_multiply_it():
    """At 270,000 rows, the estimates of equal groups miss the limit by chance alone."""
    thousand = Population.of_equal_groups([0.5] * 1000)
    (prospect,) = prospects([thousand.pilot(270_000, np.random.default_rng(0))])
    assert prospect.verdict == "pass"
    assert prospect.power(1_400_000) < 0.8 < prospect.power(2_400_000)


def test_one_group_that_clearly_differs_is_not_shrunk_away():
    counts = [*[Count(100, 200)] * 99, Count(50, 200)]
    (prospect,) = prospects([groups_outlook("ratio", counts, 20_000, FOUR_FIFTHS, 0.05)])
    assert prospect.verdict == "fail"


def test_noise_in_many_small_slices_foresees_no_failure():
    errors = np.random.default_rng(0).binomial(30, 0.1, 100).tolist()
    assert max(errors) / 30 > 0.2
    limit = Limit("at_most", 0.2)
    (prospect,) = prospects([share_outlook(Count(x, 30), 3000, limit, 0.05, 100) for x in errors])
    assert prospect.verdict == "pass"


def test_group_sizes_that_differ_by_chance_are_evened_out_and_others_are_kept():
    counts = np.random.default_rng(0).poisson(20, 1000).astype(float)
    sizes, _ = shrunk_sizes(np.append(counts, 5000))
    assert (counts.min() < 10, sizes.min() > 17, sizes[-1]) == (True, True, 5000)


def test_a_bias_of_zero_must_be_shown_on_both_sides():
    """One side needs (z(0.95) + z(0.8))² σ²/L² rows, and both need z(0.9) in place of z(0.8)."""
    cell = Summary(0.5, 0.5, 0.5, 0.04, 1)
    upper = cell_outlook(cell, 1, Limit("at_most", 0.502), 0.05)._replace(is_stated=True)
    assert rows_needed([upper]) == pytest.approx(2.487**2 * 10**4, rel=0.03)
    both = upper._replace(at_least=0.498)
    assert rows_needed([both]) == pytest.approx(2.926**2 * 10**4, rel=0.03)


def test_the_size_for_a_mean_without_spread_makes_room_for_one_worst_row():
    """The bound is then 2 + 8 × (1 − 0.05^(1/n)), which is 2.4 at n = 59."""
    pilot = Scored.of(np.full(500, 2.0), 0, 10)
    assert 59 <= rows_needed([pilot.outlook(500, Limit("at_most", 2.4), 0.05)]) <= 65


def test_rows_in_doubt_that_use_up_the_room_leave_no_size():
    assert rows_needed([share_outlook(Count(70, 950, 50), 1000, ERRORS, 0.05)]) is None

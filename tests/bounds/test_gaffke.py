"""Gaffke's bound, alone and with weights, units and groups."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr
from scipy.stats import beta

from certify.bounds.gaffke import Gaffke, normal_score
from certify.bounds.mean import Scored
from certify.bounds.melded import gap_bounds, ratio_bounds
from certify.bounds.share import Count, share_bounds
from certify.bounds.weighted import opposition
from tests.simulations import means
from tests.simulations.means import cell, count

NAN = np.nan


def test_the_reference_values():
    scores = np.repeat(np.arange(10) * 0.05, 10)
    assert Scored.of(scores, 0, 1).bounds(0.05) == pytest.approx((0.1992, 0.2596), abs=1e-4)
    assert cell(scores).bounds(0.05) == pytest.approx((0.1992, 0.2596), abs=1e-4)


@pytest.mark.parametrize("alpha", [0.05, 1e-7])
@pytest.mark.parametrize(
    ("events", "n"), [(0, 1), (0, 59), (1, 2), (70, 1000), (999, 1000), (0, 10**9), (10**8, 10**9)]
)
def test_for_zeros_and_ones_it_is_clopper_and_pearsons(events, n, alpha):
    found = Gaffke(np.array([0.0, 1]), np.ones(2), np.array([n - events, events], dtype=float))
    assert found.upper(alpha) == pytest.approx(beta.isf(alpha, events + 1, n - events), rel=1e-6)


@given(st.lists(st.integers(-12, 12).filter(bool), min_size=1, max_size=7, unique=True))
def test_the_probability_equals_the_sum_of_partial_fractions(powers):
    gains = np.sign(powers) * 3.0 ** np.abs(powers)
    above = sum(np.prod([c / (c - other) for other in gains if other != c]) for c in gains if c > 0)
    assert ndtr(-normal_score(gains, np.ones(len(gains)))) == pytest.approx(above, abs=1e-6)


def test_with_weights_it_is_the_quantile_of_the_reweighted_mean():
    random = np.random.default_rng(0)
    scores, weights = random.beta(1, 4, 30), random.lognormal(0, 1, 30)
    factors = random.exponential(size=(200_000, 31)) * [*weights, 20]
    lower, upper = (
        np.quantile(factors @ [*scores, end] / factors.sum(axis=1), level)
        for end, level in ((0, 0.05), (1, 0.95))
    )
    found = cell(scores, weights, heaviest=20)
    assert found.bounds(0.05) == pytest.approx((lower, upper), abs=4e-3)
    assert found.mean == pytest.approx(np.average(scores, weights=weights))
    assert found.effective == pytest.approx(weights.sum() ** 2 / (weights**2).sum())


def test_distributions_that_differ_in_one_figure_share_no_result():
    scores, ones, counts = np.array([0.0, 1.0]), np.ones(2), np.array([30.0, 10.0])
    for displaced in (0, 2):
        own = Gaffke(scores, ones, counts, displaced=displaced)
        assert own.above(0.4) == pytest.approx(beta.sf(0.4, 11 + displaced, 30 - displaced))
    assert Gaffke(scores, ones, counts, heaviest=3).above(0.4) > 2 * beta.sf(0.4, 11, 30)


def test_the_scale_of_the_weights_does_not_matter():
    scores, weights = [0, 1, 0, 0.5], np.array([1, 2, 3, 4])
    for scale in (1e-200, 1e200):
        assert cell(scores, weights * scale).bounds(0.05) == pytest.approx(
            cell(scores, weights).bounds(0.05)
        )


def test_each_unit_counts_once_however_its_rows_are_batched():
    first = cell([0] * 500 + [1], units=[7] * 500 + [8])
    whole = first + cell([0] * 500 + [0, 1], units=[7] * 500 + [8, 9])
    assert (whole.mean, whole.effective) == pytest.approx((0.5, 3))
    assert whole.bounds(0.05) == pytest.approx(cell([0, 0.5, 1]).bounds(0.05))


def test_rows_in_doubt_count_as_they_do_in_a_plain_sample():
    plain = Count(10, 40, unknown=3, stray_events=2, stray_misses=4, displaced=2)
    own = cell([1] * 10 + [0] * 30 + [NAN] * 3)
    strays = cell([1] * 2 + [0] * 4, units=np.arange(100, 106)).as_strays()
    found = type(own)((own + strays).parts, displaced=2)
    assert found.bounds(0.05) == pytest.approx(share_bounds(plain, 0.05))
    assert found.mean == 0.25


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0.3, 1]), st.integers(1, 9), st.integers(0, 4), st.booleans()
        ),
        min_size=1,
        max_size=12,
    )
)
def test_putting_rows_in_doubt_never_narrows_the_bounds(rows):
    scores, weights, units, hidden = map(np.array, zip(*rows, strict=True))
    lower, upper = cell(scores, weights, units).bounds(0.05)
    least, most = cell(np.where(hidden, NAN, scores), weights, units).bounds(0.05)
    assert least <= lower + 1e-6
    assert most >= upper - 1e-6


@pytest.mark.parametrize("pair", [((450, 1000), (500, 1000)), ((1, 5), (5, 5)), ((0, 3), (2, 4))])
def test_melding_equal_weights_gives_the_melded_beta_bounds(pair):
    weighted = [
        count(cell(np.arange(n) < events, units=np.arange(n) + 1000 * at))
        for at, (events, n) in enumerate(pair)
    ]
    for bounds in (ratio_bounds, gap_bounds):
        expected = bounds([Count(*own) for own in pair], 0.05)
        assert bounds(weighted, 0.05) == pytest.approx(expected, abs=1e-4)


def test_groups_that_share_units_get_wider_bounds_only_if_they_move_apart():
    lean = np.tile([-0.2, 0.2], 200)
    first, apart = cell(0.5 + lean), cell(0.5 - lean, units=np.arange(400, 800))
    alike, opposed = cell(0.5 + lean), cell(0.5 - lean)
    assert [opposition([first, other]) for other in (apart, alike, opposed)] == [0, 0, 1]
    usual, wide = (gap_bounds([count(first), count(own)], 0.05).upper for own in (apart, opposed))
    assert usual < 1.645 * 0.4 / 20 < wide  # Each unit's gap is ±0.4.


def test_the_bound_on_1000_skewed_errors_is_at_most_2_1_standard_errors_wide():
    scores = beta.ppf((np.arange(1000) + 0.5) / 1000, 0.5, 4.5)
    reach = (Scored.of(scores, 0, 1).bounds(0.05).upper - scores.mean()) / scores.std() * 1000**0.5
    assert 1.645 < reach <= 2.1


def test_120_correlated_units_pass_four_times_in_five():
    assert means.passes_with_units(120, 300) > 0.8


@pytest.mark.parametrize("case", ["Rare outliers", "Rare heavy weights, `max_weight` stated"])
def test_a_sample_that_misses_the_rare_rows_does_not_exclude_the_truth(case):
    assert means.wrong_bounds(case, 20, 300) <= 0.05

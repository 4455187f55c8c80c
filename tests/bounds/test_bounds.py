import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from certify.bounds.draws import mix, uniform
from certify.bounds.melded import gap_bounds, ratio_bounds
from certify.bounds.outlooks import groups_outlook, share_outlook
from certify.bounds.sample_size import rows_needed
from certify.bounds.share import Count, lowest_share_bounds, share_bounds
from certify.bounds.verdicts import Limit, decide, overall
from tests.simulations import error_rates

counts = st.integers(1, 400).flatmap(
    lambda n: st.integers(0, n).map(lambda events: Count(events, n))
)


@pytest.mark.parametrize(
    ("count", "expected"),
    [((0, 59), (0, 0.04951)), ((0, 58), (0, 0.05034)), ((70, 1000), (0.05718, 0.08474))],
)
def test_share_bounds_match_the_reference_values(count, expected):
    assert share_bounds(Count(*count), 0.05) == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [((450, 1000), (500, 1000), (0.831, 0.989)), ((30, 100), (60, 100), (0.363, 0.710))],
)
def test_ratio_bounds_match_the_reference_values_in_either_order(first, second, expected):
    for pair in ((first, second), (second, first)):
        assert ratio_bounds([Count(*c) for c in pair], 0.05) == pytest.approx(expected, abs=5e-4)


@given(counts)
def test_share_bounds_match_scipys_exact_test(count):
    interval = stats.binomtest(count.events, count.n).proportion_ci(0.9)
    assert share_bounds(count, 0.05) == pytest.approx(tuple(interval), abs=1e-9)


@pytest.mark.parametrize(
    ("low", "high"),
    [
        ((1, 5), (4000, 5000)),
        ((300, 9561), (4, 5)),
        ((2, 46), (30, 66)),
        ((40, 10**6), (90, 10**6)),
    ],
)
def test_melded_bounds_leave_alpha_in_the_tail_by_adaptive_integration(low, high):
    a, b = stats.beta(low[0], low[1] - low[0] + 1), stats.beta(high[0] + 1, high[1] - high[0])
    pair = [Count(*low), Count(*high)]
    ratio, gap = ratio_bounds(pair, 0.05).lower, gap_bounds(pair, 0.05).upper
    for tail in (lambda u: a.cdf(ratio * b.ppf(u)), lambda u: a.cdf(b.ppf(u) - gap)):
        assert integrate.quad(tail, 0, 1, epsabs=1e-6)[0] == pytest.approx(0.05, abs=1e-4)


@given(st.lists(counts, min_size=3, max_size=5))
def test_skipping_pairs_changes_no_bound(several):
    pairs, ordered = list(itertools.combinations(several, 2)), len(several) * (len(several) - 1)
    ratio = (
        min(ratio_bounds(p, 0.05).lower for p in pairs),
        min(ratio_bounds(p, 0.1 / ordered).upper for p in pairs),
    )
    gap = (
        max(gap_bounds(p, 0.1 / ordered).lower for p in pairs),
        max(gap_bounds(p, 0.05).upper for p in pairs),
    )
    assert ratio_bounds(several, 0.05) == pytest.approx(ratio, abs=1e-6)
    assert gap_bounds(several, 0.05) == pytest.approx(gap, abs=1e-6)


@given(counts, counts, st.integers(1, 5), st.integers(0, 5))
def test_bounds_with_unknown_rows_cover_every_way_they_could_have_gone(
    first, second, unknown, good
):
    actual = [Count(first.events + min(good, unknown), first.n + unknown), second]
    for bounds in (ratio_bounds, gap_bounds, lowest_share_bounds):
        wide, known = bounds([first._replace(unknown=unknown), second], 0.05), bounds(actual, 0.05)
        assert wide.lower <= known.lower + 1e-6
        assert wide.upper >= known.upper - 1e-6


def test_a_bound_on_the_limit_passes_and_never_fails():
    most, least = Limit("at_most", 0.2), Limit("at_least", 0.2)
    assert [decide(0.1, 0.2, most), decide(0.2, 0.3, most), decide(0.21, 0.3, most)] == [
        "pass",
        "inconclusive",
        "fail",
    ]
    assert [decide(0.2, 0.3, least), decide(0.1, 0.2, least), decide(0.1, 0.19, least)] == [
        "pass",
        "inconclusive",
        "fail",
    ]
    assert overall(["reported", "pass"]) == "pass"
    assert overall(["pass", "inconclusive"]) == "inconclusive"
    assert overall(["inconclusive", "fail"]) == "fail"


@pytest.mark.parametrize("size", error_rates.SIZES)
@pytest.mark.parametrize("measure", error_rates.MEASURES)
def test_wrong_passes_just_past_the_limit_are_not_above_five_percent(measure, size):
    """These runs can show only an excess beyond chance. The benchmark has enough to show none."""
    runs = 400 if size > 100 and measure.startswith("group") else 2000
    most = stats.binom.ppf(0.999, runs, 0.05) / runs
    assert error_rates.wrong_passes(measure, size, size, runs) <= most


@pytest.mark.parametrize("sizes", [(5, 5), (5, 60), (25, 25)])
def test_the_exact_chance_of_a_wrong_pass_is_at_most_alpha_for_small_groups(sizes):
    events = np.array(list(itertools.product(*(range(n + 1) for n in sizes))))
    lower = np.array([ratio_bounds(list(map(Count, row, sizes)), 0.05).lower for row in events])
    for ratio, high in itertools.product((0.3, 0.5, 0.8), (0.4, 0.7, 1.0)):
        chances = stats.binom.pmf(events, sizes, (ratio * high, high)).prod(axis=1)
        assert chances[lower > ratio].sum() <= 0.05


@pytest.mark.parametrize("measure", ["group_ratio", "group_gap"])
def test_a_fair_model_fails_at_most_five_percent_of_the_time_on_adults_groups(measure):
    assert error_rates.wrong_failures(measure, 200) <= 0.05


def test_no_errors_need_59_rows_to_show_five_percent():
    assert rows_needed([share_outlook(Count(0, 1000), 1000, Limit("at_most", 0.05), 0.05)]) == 59


def test_an_estimate_on_the_limit_has_no_rows_needed():
    assert rows_needed([share_outlook(Count(10, 100), 100, Limit("at_most", 0.1), 0.05)]) is None


@pytest.mark.parametrize(
    ("measure", "seen", "verdict"),
    [
        ("share", [(9, 20)], "pass"),
        ("share", [(11, 20)], "fail"),
        ("group_ratio", [(45, 100), (50, 100)], "pass"),
        ("group_ratio", [(4, 10), (60, 100), (30, 50)], "fail"),
        ("group_gap", [(10, 10), (49, 50)], "pass"),
    ],
)
def test_a_fresh_sample_of_rows_needed_settles_it_about_four_times_in_five(measure, seen, verdict):
    seen, limit = [Count(*count) for count in seen], error_rates.MEASURES[measure][1]
    rows = sum(count.n for count in seen)
    if measure == "share":
        outlook = share_outlook(seen[0], rows, limit, 0.05)
    else:
        outlook = groups_outlook(measure.removeprefix("group_"), seen, rows, limit, 0.05)

    def chance(size):
        sizes = [size * count.n // rows for count in seen]
        return error_rates.verdict_rates(measure, sizes, [c.rate for c in seen], 200)[verdict]

    needed = rows_needed([outlook._replace(is_stated=True)])
    assert chance(needed * 2 // 3) < 0.73 <= chance(needed)


def test_the_mixer_is_splitmix64():
    """The first output of the reference generator for seed 0."""
    assert mix(np.array([0x9E3779B97F4A7C15], dtype=np.uint64))[0] == 0xE220A8397B1DCDAF


def test_draws_are_uniform_and_depend_on_seed_purpose_and_row_alone():
    rows = np.arange(20_000)
    draws = uniform(1, "a", rows)
    assert stats.kstest(draws, "uniform").pvalue > 0.001
    assert (uniform(1, "a", rows[::-7]) == draws[::-7]).all()
    for other in (uniform(2, "a", rows), uniform(1, "b", rows), np.roll(draws, 1)):
        assert abs(np.corrcoef(draws, other)[0, 1]) < 0.03

"""The sequential methods, against plain row-by-row versions and in simulations."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from certify.bounds.alarms import Bank, Stream, Unused, pair_up
from certify.bounds.mean import anytime_share_bounds
from certify.comparator.bandit import Rule, eliminate, thompson
from certify.comparator.simulation import UNDECIDED, replay_experiments
from tests.simulations import comparing, monitoring
from tests.simulations.comparing import plain_thompson


def outcomes(rates, rows, seed):
    return (np.random.default_rng(seed).random((len(rates), rows)) < np.c_[rates]).astype(float)


@pytest.mark.parametrize(
    ("burn_in", "rows", "seed"), [(0, 900, 0), (100, 900, 1), (1400, 2000, 2), (1400, 50, 3)]
)
def test_batched_thompson_makes_the_same_draws_as_the_plain_version(burn_in, rows, seed):
    table, calls = outcomes([0.85, 0.9, 0.95], rows, seed), []

    def pick(arm, places):
        calls.append(len(places))
        return table[arm, places]

    race = thompson(pick, 3, rows, Rule(burn_in=burn_in), seed)
    winner, drawn = plain_thompson(lambda arm, row: table[arm, row], 3, rows, burn_in, seed)
    assert (race.winner, race.rows) == (winner, len(drawn))
    for seen, draws, _ in race.history:
        assert draws == np.bincount(drawn[:seen], minlength=3).tolist()
    if rows == 2000:
        assert len(calls) < len(drawn) / 20
        assert sum(calls) < 2 * len(drawn)


def test_replayed_experiments_behave_like_real_ones_and_make_no_tensor_off_their_device():
    rates, rule = [0.6, 0.75], Rule(burn_in=10)
    with torch.device("meta"):
        winners, draws = replay_experiments(np.tile(rates, (600, 1)), 60, rule, 0, "cpu")
    tables = [outcomes(rates, 60, seed) for seed in range(200)]
    real = [
        thompson(lambda a, at, t=t: t[a, at], 2, 60, rule, seed) for seed, t in enumerate(tables)
    ]
    assert stats.mannwhitneyu(draws, [race.rows for race in real]).pvalue > 0.001
    for tensor, plain in ((1, 1), (UNDECIDED, None)):
        assert (winners == tensor).mean() == pytest.approx(
            np.mean([r.winner == plain for r in real]), abs=0.11
        )


@pytest.mark.parametrize(
    ("case", "median"), list(zip(comparing.CASES, (256, 1864, 5384, 5344), strict=False))
)
def test_elimination_is_rarely_wrong_and_near_the_reference_medians(case, median):
    wrong, evaluations = comparing.by_elimination(comparing.CASES[case], 400)
    assert wrong <= 0.05
    assert evaluations <= 1.25 * median


def test_elimination_is_rarely_wrong_when_the_rival_is_just_past_epsilon():
    assert comparing.by_elimination([0.95, 0.9601], 300)[0] <= 0.05


def test_a_paused_model_resumes_when_its_conqueror_loses_the_lead():
    """Arm 0 soon has a proof against arm 1, and then falls behind arm 2, which has none yet."""
    table, pulled = np.ones((3, 4000)), []
    table[0, 32:] = table[1, :12] = table[1, 16:] = table[2, :4] = 0
    race = eliminate(
        lambda a, i, j: pulled.append((a, i)) or table[a, i:j], 3, 4000, epsilon=0.01, alpha=0.05
    )
    assert race.winner == 2
    assert [start for arm, start in pulled if arm == 1] == [0, 48]


def test_identical_models_need_the_rows_that_epsilon_implies_or_stay_undecided():
    def pull(arm, start, stop):
        return np.ones(stop - start)

    needed = next(
        n for n in range(9999) if np.mean((1 + 0.01 * 0.025 * 2.0 ** np.arange(6)) ** n) >= 20
    )
    assert eliminate(pull, 2, needed - 1, epsilon=0.01, alpha=0.05).winner is None
    assert eliminate(pull, 2, needed, epsilon=0.01, alpha=0.05).winner == 0


def test_anytime_bounds_hold_at_every_look():
    events = np.cumsum(np.random.default_rng(0).random((200, 200)) < 0.3, axis=1)
    lower = {
        (x, n): anytime_share_bounds(x, n, 0.05).lower
        for n in range(5, 201, 15)
        for x in set(events[:, n - 1])
    }
    assert (
        np.mean([any(lower[row[n - 1], n] > 0.3 for n in range(5, 201, 15)) for row in events])
        <= 0.05
    )
    assert (
        0.25
        < anytime_share_bounds(300, 1000, 0.05).lower
        < 0.3
        < anytime_share_bounds(300, 1000, 0.05).upper
        < 0.35
    )


@pytest.mark.parametrize("size", [1, 77, 900])
def test_the_bank_follows_the_plain_recursion_in_batches_of_any_size(size):
    errors = np.random.default_rng(0).random(900) < 0.18
    held, expected, bets, horizon = np.zeros(6), [], 0.1 * 2.0 ** np.arange(6), 10_000
    for t, x in enumerate(errors, 1):
        held = (held + horizon / ((horizon + t - 1) * (horizon + t))) * (1 + bets * (x - 0.15))
        expected.append(held.mean() + horizon / (horizon + t))
    bank, parts = Bank(), [errors[start : start + size] for start in range(0, 900, size)]
    totals = [
        bank.feed(len(part), {"": Stream(np.arange(len(part)), part - 0.15, 0.15)})
        for part in parts
    ]
    assert np.concatenate(totals) == pytest.approx(expected)


def test_streams_that_join_late_create_no_capital():
    bank, still = Bank(), Stream(np.arange(0, 5000, 3), np.zeros(1667), 1)
    for names in ("a", "abc", "c", ""):
        assert bank.feed(5000, dict.fromkeys(names, still)) == pytest.approx(1)
    assert bank.total == pytest.approx(1)


@given(st.lists(st.booleans(), max_size=40), st.integers(0, 40))
def test_each_row_is_paired_with_the_latest_unused_one_of_the_other_group(is_first, cut):
    waiting, expected = [], []
    for row, first in enumerate(is_first):
        if waiting and is_first[waiting[-1]] != first:
            expected.append([row, waiting.pop()][:: 1 if first else -1])
        else:
            waiting.append(row)
    flags, rows = np.array(is_first, dtype=bool), np.arange(len(is_first), dtype=float)
    _, early, unused = pair_up(flags[:cut], rows[:cut], Unused())
    at, late, unused = pair_up(flags[cut:], rows[cut:], unused)
    assert [*early.tolist(), *late.tolist()] == expected
    assert (at + cut).tolist() == late.max(axis=1).tolist()
    assert unused.values == waiting


def test_streams_at_the_limit_rarely_alarm_and_equal_models_are_rarely_swapped():
    random, steady, most = (
        np.random.default_rng(0),
        np.ones(10_000),
        stats.binom.ppf(0.999, 200, 0.05),
    )
    for stream in (
        lambda: monitoring.share_alarm(random, steady * 0.15),
        lambda: monitoring.ratio_alarm(random, steady * 0.8),
        lambda: monitoring.recommendation(random, steady / 10, steady / 10, batch=2000),
    ):
        assert np.isfinite([stream() for _ in range(200)]).sum() <= most


def test_a_jump_after_a_long_good_past_is_caught_within_a_thousand_rows():
    random = np.random.default_rng(0)
    rows = np.array(
        [monitoring.share_alarm(random, monitoring.change(0.1, 0.25, more=1000)) for _ in range(60)]
    )
    assert ((rows >= 50_000) & (rows < 51_000)).mean() >= 0.95

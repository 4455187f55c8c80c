"""Error rates from few labels, against arithmetic and seeded simulations."""

import math

import numpy as np
import pytest

from certify.bounds.few_labels import FewLabels, inclusion_probabilities, lowest_probability
from certify.bounds.verdicts import Limit, decide
from tests.simulations import few_labels as simulation

FLOOR = lowest_probability(0.2)


def pool(rows, seed=0):
    """Risks are right, and the error rate is 0.2."""
    random = np.random.default_rng(seed)
    risks = random.uniform(0, 0.4, rows)
    probabilities = inclusion_probabilities(risks, 0.2)
    return (
        risks,
        probabilities,
        random.random(rows) < probabilities,
        1.0 * (random.random(rows) < risks),
    )


def all_judged(errors):
    ones = np.ones(len(errors))
    return FewLabels(ones * 0, ones, ones == 1, np.array(errors, dtype=float), floor=1)


def verdict(sample, limit):
    return decide(*sample.bounds(0.05, limit), Limit("at_most", limit))


def test_probabilities_follow_the_formula():
    # The doubts are 0.1 (the least), 0.3 and 0.5, with a mean of 0.3.
    expected = [0.2 * (0.7 * doubt / 0.3 + 0.3) for doubt in (0.1, 0.3, 0.5)]
    assert inclusion_probabilities(np.array([0, 0.1, 0.5]), 0.2) == pytest.approx(expected)
    assert inclusion_probabilities(np.array([0.0, 1.0]), 0.2) == pytest.approx([0.2, 0.2])
    assert inclusion_probabilities(np.array([0, 0, 0.5]), 1) == pytest.approx([0.6, 0.6, 1])
    lowest = inclusion_probabilities(np.array([0] + [0.5] * 9999), 0.2)[0]
    assert lowest == pytest.approx(FLOOR, abs=1e-4)


def test_only_the_unbroken_prefix_counts():
    asked, errors = np.array([1, 0, 1, 1, 1], dtype=bool), np.array([1, 1, 0, np.nan, 1])
    sample = FewLabels(np.full(5, 0.2), np.full(5, 0.5), asked, errors, floor=0.5)
    assert (sample.rows, sample.labels) == (3, 2)
    assert sample.estimate == pytest.approx((1.8 + 0.2 - 0.2) / 3)


def test_nothing_judged_shows_nothing():
    sample = all_judged([np.nan, 0, 0])
    assert (sample.estimate, sample.bounds(0.05)) == (None, (0, 1))
    assert sample.proofs(0.5, 0.05) == (None, None)


def test_it_settles_where_the_mixture_of_bets_reaches_twenty():
    bets = [0.9 / (1 - 0.1) / 2**k for k in range(6)]
    rows = next(n for n in range(999) if math.fsum((1 + 0.1 * b) ** n for b in bets) / 6 >= 20)
    assert all_judged([0] * 200).proofs(0.1, 0.05) == (rows, None)
    assert all_judged([1] * 200).proofs(0.9, 0.05) == (None, rows)
    assert all_judged([0] * rows).bounds(0.05).upper < 0.1
    assert all_judged([0] * (rows - 1)).bounds(0.05).upper > 0.1


def test_bounds_and_verdicts_agree_even_at_the_bounds():
    sample = FewLabels(*pool(5000), floor=FLOOR)
    lower, upper = sample.bounds(0.05)
    assert 0.15 < lower < 0.2 < upper < 0.25
    limits = (0, lower - 1e-8, lower + 1e-8, upper - 1e-8, upper, 1)
    verdicts = [verdict(sample, limit) for limit in limits]
    assert verdicts == ["fail"] * 2 + ["inconclusive"] * 2 + ["pass"] * 2
    for limit in (*limits, lower + 1e-9, upper - 1e-9):
        passed, failed = sample.proofs(limit, 0.05)
        proven = "pass" if passed else "fail" if failed else "inconclusive"
        assert verdict(sample, limit) == proven


def test_later_rows_do_not_move_the_point_at_which_it_settled():
    arrays = pool(20_000)
    settled, _ = FewLabels(*arrays, floor=FLOOR).proofs(0.25, 0.05)
    for rows, expected in ((settled, "pass"), (settled - 1, "inconclusive")):
        sample = FewLabels(*(array[:rows] for array in arrays), floor=FLOOR)
        assert verdict(sample, 0.25) == expected


def test_proof_of_both_sides_is_no_pass():
    sample = all_judged([0] * 100 + [1] * 400)
    assert all(sample.proofs(0.2, 0.05))
    assert verdict(sample, 0.2) == "inconclusive"


@pytest.mark.parametrize(
    ("array", "value", "message"),
    [
        (0, np.nan, "risk at 0"),
        (0, 1.5, "risk at 0"),
        (1, 0.01, "probability at 0"),
        (1, 1, "must be asked"),
        (3, 0.5, "0 or 1"),
    ],
)
def test_figures_that_would_void_the_bounds_are_refused(array, value, message):
    arrays = pool(100)
    arrays[array][:] = value
    with pytest.raises(ValueError, match=message):
        FewLabels(*arrays, floor=FLOOR)


def test_bad_auditors_seldom_cause_a_wrong_pass_or_a_wrong_failure():
    doubt, _, _, errors = pool(5000)
    for risks in simulation.auditors(errors, doubt).values():
        results = simulation.simulate(errors, risks, errors.mean(), runs=150, pool=3000)
        for verdict in ("pass", "fail"):
            assert np.mean([result.verdict == verdict for result in results]) <= 0.05


def test_adult_passes_with_few_labels(public_data):
    errors, doubt = simulation.adult(public_data)
    results = simulation.simulate(errors, doubt, errors.mean() + simulation.ROOM, runs=100)
    assert simulation.passes(results) == 1
    assert simulation.mean_labels(results) <= 1100

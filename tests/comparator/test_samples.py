"""Comparisons on rows that have weights, units, times or a joined table."""

import shlex

import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.metrics import accuracy_score
from sklearn.tree import DecisionTreeClassifier

import certify
from certify.bounds.anytime import anytime_bounds
from certify.bounds.mean import anytime_share_bounds
from certify.bounds.share import Count
from certify.bounds.weighted import Weighted, WeightedRows
from certify.comparator.bandit import eliminate
from certify.errors import InputError
from tests.support import ERRORS, TOLD, Rule, given, scheme


def cases(a_wrong, b_wrong, **columns):
    """Each model repeats its own column, and the true outcome is random."""
    y = np.random.default_rng(0).integers(0, 2, len(a_wrong))
    return pd.DataFrame({"y": y, "a": y ^ a_wrong, "b": y ^ b_wrong, **columns})


def compare(data, requirement=ERRORS, **settings):
    models = {name: Rule([name], lambda frame: frame.iloc[:, 0], [0, 1]) for name in "ab"}
    own = scheme(requirement)
    return certify.compare(
        None, own, requirement="errors", models=models, data=data, label="y", **settings
    )


def oversampled(rows=3000):
    """`a` errs on 60% of the light rows, and `b` on 30% of the heavy ones: 6% and 27% in use."""
    heavy, luck = np.arange(rows) % 2 == 0, np.random.default_rng(1).random(rows)
    return cases(~heavy & (luck < 0.6), heavy & (luck < 0.3), w=np.where(heavy, 9, 1))


def test_weights_decide_the_winner():
    assert compare(oversampled()).winner == "b"
    result = compare(oversampled(), weight="w")
    assert (result.winner, result.sampled.weight) == ("a", "w")
    assert 'weighted by "w", with an effective sample size' in str(result)
    assert "no-larger-weights" in [item.id for item in result.assumptions]


def test_a_weighted_figure_is_scikit_learns():
    data = oversampled(16)
    result = compare(data, weight="w", set_aside=0)
    expected = [1 - accuracy_score(data.y, data[name], sample_weight=data.w) for name in "ab"]
    assert [arm.estimate for arm in result.arms] == pytest.approx(expected)
    assert result.sampled.effective == round(data.w.sum() ** 2 / (data.w**2).sum())


@pytest.mark.parametrize("method", ["elimination", "thompson"])
def test_each_unit_counts_once_with_all_its_rows(method):
    """`a` errs on 10 people with 200 rows each, and `b` on one of each other person's two rows."""
    person = np.concatenate([np.arange(2000) // 200, 10 + np.arange(1200) // 2])
    data = cases(person < 10, (person >= 10) & (np.arange(3200) % 2 == 0), who=person + 1)
    more = {"burn_in": 200, "simulations": 0} if method == "thompson" else {}
    result = compare(data, unit="who", method=method, set_aside=0, **more)
    assert (result.winner, result.pool, result.sampled.units) == ("a", 3200, 610)
    assert result.arms[1].estimate == pytest.approx(0.5, abs=0.05)


def test_many_rows_of_a_few_units_prove_nothing():
    person = np.arange(3000) // 500
    data = cases(person < 0, person < 2, who=person + 1)
    result = compare(data, unit="who", set_aside=0, assumptions=TOLD)
    assert (result.winner, result.arms[0].verdict) == (None, "inconclusive")


def test_blanking_the_units_of_its_errors_does_not_make_a_winner():
    wrong = np.arange(2000) % 4 == 0
    who = pd.Series(np.arange(2000) // 2 + 1).where(~wrong)
    result = compare(cases(wrong, np.arange(2000) % 10 == 1, who=who), unit="who")
    assert (result.winner, "independent-rows" in result.reasons[1]) == (None, True)


def test_with_time_the_latest_periods_are_set_aside_and_each_counts_once(project):
    luck = np.random.default_rng(1).random((2, 3000))
    data = cases(luck[0] < 0.05, luck[1] < 0.4, day=np.arange(3000) % 300)
    result = compare(data, time="day", out="c")
    aside = pd.read_parquet(project / "c/set-aside.parquet")
    assert (result.winner, len(aside), aside.day.min()) == ("a", 900, 210)
    assert result.sampled.units <= 210


def test_a_lead_that_comes_in_one_long_spell_is_no_proof():
    spell = np.arange(3000) < 700
    result = compare(
        cases(spell & False, spell, day=np.arange(3000) // 5), time="day", assumptions=TOLD
    )
    assert result.winner is None


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"weight": "w", "method": "thompson"}, "cannot honor the target's weight"),
        ({"time": "day", "method": "thompson"}, "cannot honor the target's time"),
        ({"time": "day", "unit": "who"}, "in two ways"),
        ({"requirement": given(ERRORS, within=["who"])}, "within each who"),
        ({"data": oversampled(20).rename(columns={"w": "fnlwgt"})}, "looks like sampling weights"),
    ],
)
def test_what_it_cannot_honor_is_refused_with_the_reason(settings, reason):
    with pytest.raises(InputError, match=reason):
        compare(**{"data": oversampled(20).assign(day=range(20), who=1), **settings})


def test_the_winners_target_joins_the_same_table_and_keeps_the_weights(project):
    data = oversampled().assign(id=range(3000))
    for name in "ab":
        model = DecisionTreeClassifier().fit(data[[name]], data[name])
        project.write(f"{name}.skops", skops.io.dumps(model))
    project.write("late/labels.csv", data[["id", "y"]].replace({"y": {1: "one"}})[::-1])
    settings = {"join": {"data": "late/labels.csv", "on": "id"}, "weight": "w", "label": "y"}
    read = {"replace": {"y": {"one": "1"}}}
    project.prepare(data.drop(columns="y"), ERRORS, model="a.skops", read=read, **settings)
    result = certify.compare(
        "target.yaml", "scheme.yaml", requirement="errors", models=["a.skops", "b.skops"], out="c"
    )
    assert project.run(*shlex.split(result.command)[1:]).code == 0
    setup = certify.load_report("c-run").setup
    assert (setup.model.name, setup.max_weight, setup.data.rows) == ("a.skops", 9, 900)
    assert setup.files["join"].sha256 == result.joined.sha256


def test_a_weighted_arm_that_is_worse_by_epsilon_rarely_wins():
    """The first arm is better on the light rows, and by weight just ε worse."""
    random, wins = np.random.default_rng(0), 0
    for _ in range(100):
        heavy, luck = random.random(1000) < 0.2, random.random(1000)
        weights = np.where(heavy, 1, 0.25)
        outcomes = np.array([~heavy | (luck > 0.32), heavy | (luck > 0.3)], dtype=float)
        result = eliminate(
            lambda arm, start, stop, own=outcomes: own[arm, start:stop],
            2,
            1000,
            epsilon=0.01,
            alpha=0.05,
            weigh=lambda start, stop, own=weights: own[start:stop],
        )
        wins += result.winner == 0
    assert wins <= 12  # Over three deviations above 5.


@pytest.mark.parametrize("displaced", [0, 3])
def test_with_equal_weights_the_bounds_are_those_of_a_plain_share(displaced):
    scores, ones = (np.arange(200) < 30) * 1.0, np.ones(200)
    rows = WeightedRows(np.arange(200), ones, ones, scores, scores, scores)
    count = Count(30, 200, displaced=displaced, weighted=Weighted((rows,), displaced=displaced))
    lower = anytime_share_bounds(30 - displaced, 200, 0.05).lower
    upper = anytime_share_bounds(30 + displaced, 200, 0.05).upper
    assert anytime_bounds(count, 0.05) == pytest.approx((lower, upper))


def test_precision_is_compared_by_weights_and_units_with_rows_in_doubt():
    """Each model is asked about other rows. Some rows weigh nothing, and some have no label."""
    data = oversampled(4000).assign(who=np.arange(4000) % 2000 + 1)
    data = data.assign(w=data.w.where(data.index % 97 > 0, 0), y=data.y.where(data.index % 500 > 0))
    precision = {"id": "errors", "spec": "performance/precision", "at_least": 0.5}
    result = compare(data, precision, weight="w", unit="who", positive=1)
    assert result.winner == "a"
    assert all(arm.lower < arm.estimate < arm.upper for arm in result.arms)

"""Comparisons on a ratio or a gap between groups."""

import shlex

import numpy as np
import pytest
import skops.io
from scipy.stats import beta

import certify
from certify.bounds.melded import gap_bounds
from certify.bounds.paired import GroupRows, shortfalls
from certify.bounds.share import Count
from certify.bounds.weighted import Weighted, WeightedRows
from certify.errors import InputError
from tests.comparator.candidates import applicants, compare
from tests.simulations.comparing_groups import NEAR_TIES, by_paired_bounds
from tests.support import ERRORS, RATIO, given, people, pipeline

ODDS = {"id": "odds", "spec": "fairness/equalized-odds", "at_most": 0.1}
OPPORTUNITY = {"id": "opportunity", "spec": "fairness/equal-opportunity", "at_most": 0.1}


def group(scores, start=0, displaced=0):
    scores, ones = np.array(scores, dtype=float), np.ones(len(scores))
    rows = WeightedRows(start + np.arange(len(scores)), ones, ones, scores, scores, scores)
    count = Count(int(scores.sum()), len(scores), displaced=displaced)
    return GroupRows(count, Weighted((rows,), displaced=displaced))


def test_twins_differ_by_no_more_than_one_unseen_row_of_a_group():
    """Clopper and Pearson bound the share of rows on which they may differ."""
    groups = [group([0, 1, 1, 1] * 10), group([0, 0, 0, 0, 0, 0, 0, 1] * 2000, 40)]
    found = shortfalls("gap", [[groups, groups]], [0, 1], 0.05, 0)
    assert list(found.values()) == pytest.approx([beta.ppf(0.975, 1, 40)] * 2, rel=0.1)


def test_pairing_is_tighter_than_two_assessments_and_rows_without_a_unit_loosen_it():
    def twins(displaced):
        groups = [group([0, 1] * 200, 0, displaced), group([0, 1, 1, 1] * 100, 400, displaced)]
        return shortfalls("gap", [[groups, groups]], [0, 1], 0.05, 0)[0], groups

    (paired, groups), (loose, _) = twins(0), twins(4)
    lower, upper = gap_bounds([item.count for item in groups], 0.05)
    assert paired < (upper - lower) / 3
    assert loose > paired + 4 * 4 / 400 * 0.9


def test_a_near_tie_in_a_small_group_rarely_gives_a_wrong_winner():
    wrong, named = by_paired_bounds(NEAR_TIES["Gaps .300 and .331, a group of 120, nested"], 60)
    assert wrong <= 0.1
    assert named > 0.5


@pytest.mark.parametrize(
    ("requirement", "protected", "figures"),
    [
        (RATIO, ["sex"], [0.5, 1]),
        (OPPORTUNITY, ["race", "sex"], [0.5, 0]),
        (given(ODDS, by=["sex", "race"]), ["sex", "race"], [0.5, 0]),
    ],
)
def test_the_less_discriminatory_model_wins_and_passes(requirement, protected, figures):
    result = compare(applicants(), "harsh", "fair", requirements=[requirement], protected=protected)
    assert (result.winner, result.cautions) == ("fair", [])
    assert [arm.estimate for arm in result.arms] == pytest.approx(figures)
    assert [arm.verdict for arm in result.arms] == ["fail", "pass"]
    assert "With 95% confidence, no other model beats it." in str(result)
    assert "Fairness against performance" in result._repr_html_()


def test_useless_models_are_perfectly_fair_and_do_not_win():
    data = applicants().assign(
        constant=1,
        coin=lambda frame: frame.x // 4 % 2,
        lax=lambda frame: frame.y.mask(frame.x >= 80, 1),
        weak=lambda frame: frame.y.mask(frame.x // 4 % 5 == 0, 1 - frame.y),
    )
    limits = [RATIO, {**ERRORS, "at_most": 0.15}]
    result = compare(data, "constant", "coin", "lax", "weak", "harsh", requirements=limits)
    assert [arm.estimate for arm in result.arms] == [1, 1, 1, 1, 0.5]
    assert result.winner == "harsh"
    says = ["same prediction", "not shown to predict", "little better", 'fails "Error rate"']
    assert all(text in arm.left_out for text, arm in zip(says, result.arms, strict=False))
    assert 'it fails "Impact ratio"' in result.cautions[0]
    assert compare(data, "constant", "coin").winner is None


def test_an_undecided_comparison_says_which_epsilon_would_do():
    data = applicants(200).assign(twin=lambda frame: frame.fair)
    result = compare(data, "fair", "twin")
    assert result.winner is None
    epsilon = float(str(result).split("--epsilon ")[1].split(". ")[0])
    assert compare(data, "fair", "twin", epsilon=epsilon).winner == "fair"
    assert compare(data, "fair", "twin", epsilon=epsilon - 0.01).winner is None


def test_hiding_the_denied_women_makes_a_model_no_winner():
    """`mild` denies a tenth of the women who merit a yes, and `harsh` half."""
    data = applicants(6000).assign(mild=lambda f: f.y * ~((f.sex == "f") & (f.x // 4 % 10 == 1)))
    hidden = (data.sex == "f") & (data.x // 4 % 2 == 0)
    blank = data.assign(sex=data.sex.mask(hidden))
    result = compare(blank, "harsh", "mild")
    assert result.arms[0].estimate > result.arms[1].estimate
    assert result.winner is None
    assert "groups-missing-at-random" in result.reasons[-1]
    silent = data.assign(harsh=data.harsh.mask(hidden))
    assert compare(silent, "harsh", "mild").winner != "harsh"


@pytest.mark.parametrize("key", ["weight", "unit"])
def test_weights_and_units_decide_the_winner(key):
    """`a` denies women in the many rows that count little, and `b` in the others."""
    data = applicants(4000)
    light, denied = data.x < 3200, (data.sex == "f") & (data.x // 4 % 2 == 0)
    data = data.assign(a=data.y * ~(denied & light), b=data.y * ~(denied & ~light))
    data["weight"] = np.where(light, 1, 100)
    data["unit"] = np.where(light, -1 - data.x // 320, data.x)
    others = {"weight": "unit", "unit": "weight"}[key]
    assert compare(data.drop(columns=[key, others]), "a", "b").winner == "b"
    assert compare(data.drop(columns=others), "a", "b", **{key: key}).winner == "a"


def test_a_tiny_group_leaves_it_open_and_stays_off_the_page():
    data = applicants().assign(sex=lambda frame: frame.sex.mask(frame.x.isin([0, 1, 2]), "other"))
    result = compare(data, "harsh", "fair")
    assert result.winner is None
    assert "small-groups-not-covered" in result.reasons[-1]
    assert "33.3%" not in result._repr_html_()
    stated = {"small-groups-not-covered": "Too few."}
    assert compare(data, "harsh", "fair", assumptions=stated).winner == "fair"


def test_a_group_whose_rows_all_lack_a_unit_counts_against_a_winner():
    """With it, `fair` has a ratio of 0, and `harsh` one of 0.5."""
    data = applicants(4000)
    small = data.x < 24
    data = data.assign(sex=data.sex.mask(small, "other"), fair=data.fair.mask(small, 0))
    result = compare(data.assign(who=data.x.mask(small)), "harsh", "fair", unit="who")
    assert result.winner != "fair"


def test_what_has_no_guarantee_is_refused():
    with pytest.raises(InputError, match="if the target has a time"):
        compare(applicants(), "harsh", "fair", time="x")
    with pytest.raises(InputError, match="at most 20 models"):
        compare(applicants(), *map(str, range(21)))


def test_the_winner_passes_on_the_rows_set_aside_and_on_no_others(project):
    train = people(seed=1)
    biased = train.assign(y=train.y.where((train.sex == "Male") | (train.x > 0.5), "no"))
    project.write("good.skops", skops.io.dumps(pipeline(train)))
    project.write("biased.skops", skops.io.dumps(pipeline(biased, ("x", "sex"))))
    target = {"label": "y", "favorable": "yes", "protected": ["sex"], "model": "good.skops"}
    project.prepare(people(4000), RATIO, ERRORS, **target)
    models = ["biased.skops", "good.skops"]
    result = certify.compare(
        "target.yaml", "scheme.yaml", requirement="ratio", models=models, out="c"
    )
    words = shlex.split(result.command)[1:-1]
    assert project.run(*words, "run").code == 0
    assert project.report["rows"] == 1200
    assert "no other model beats it" in project.dossier
    assert project.run(words[0], "target.yaml", *words[2:], "again").code == 3


def test_a_model_that_accepts_all_rows_of_any_weight_is_left_out():
    data = applicants().assign(w=lambda f: np.where(f.x < 1000, 1000, 1))
    result = compare(data.assign(lax=data.y.mask(data.x < 1000, 1)), "harsh", "lax", weight="w")
    assert result.winner == "harsh"
    assert "guessing" in result.arms[1].left_out


def test_telling_unfavorable_classes_apart_is_of_no_use():
    """`stern` says yes to ten rows, and knows which no the others get."""
    data = applicants().assign(y=lambda f: np.where(f.y == 1, 1, f.x // 4 % 2 * 2))
    data["harsh"] = data.y.mask((data.y == 1) & (data.harsh == 0), 0)
    data["stern"] = data.y.mask((data.y == 1) & (data.x >= 20), 0)
    parity = {"id": "parity", "spec": "fairness/parity-difference", "at_most": 0.1}
    result = compare(data, "harsh", "stern", requirements=[parity])
    assert result.winner == "harsh"
    assert result.arms[1].correlation == pytest.approx((10 / 1990) ** 0.5)


def test_a_model_without_answers_neither_wins_nor_hides_why_none_does():
    data = applicants().assign(
        constant=1,
        mute=lambda frame: frame.y.where(frame.sex == "m"),
        mild=lambda f: f.y * ~((f.sex == "f") & (f.x // 4 % 4 == 1)),
        patchy=lambda frame: frame.harsh.where(frame.harsh == frame.y),
    )
    result = compare(data, "mute", "harsh", "fair")
    assert result.winner == "fair"
    assert result.arms[0].left_out == "gives no prediction for a whole group."
    assert compare(data, "constant", "mute").winner is None
    result = compare(data, "patchy", "mild")
    assert result.arms[0].correlation == pytest.approx((7 / 8) ** 0.5)
    assert "patchy gave no prediction for some rows" in str(result)


def test_a_gap_in_errors_is_no_limit_on_performance():
    errors = {"id": "error-gap", "spec": "fairness/error-gap", "at_most": 0.1}
    for requirements in ([RATIO, errors], [errors, RATIO]):
        result = compare(applicants(600), "harsh", "fair", requirements=requirements)
        assert (result.arms[0].verdict, result.arms[0].left_out) == ("fail", None)

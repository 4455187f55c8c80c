"""`certify plan`, from stated rates and from a pilot."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.support import ERRORS, FLOOR, GAP, RATIO, UNAWARE, blocks, given, scheme

HALVES = {"g": {"a": 0.5, "b": 0.5}}
RARE = {"g": {"a": 0.98, "b": 0.02}}
BY_G = {"label": "y", "favorable": 1, "protected": ["g"]}
FEW_ERRORS = {**ERRORS, "at_most": 0.05}


def planned(project):
    result = project.run("plan", "target.yaml", "--scheme", "scheme.yaml", "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def shown(project):
    return project.run("plan", "target.yaml", "--scheme", "scheme.yaml").out


def state(project, rates, *requirements, conditions=None, **more):
    project.write("target.yaml", {"rates": rates, **more})
    project.write("scheme.yaml", scheme(*requirements, conditions=conditions or {}))


def stated(project, *arguments, **more):
    state(project, *arguments, **more)
    return planned(project)


def pilot(project, *arguments, **settings):
    project.prepare(*arguments, **settings)
    return planned(project)


def decisions(errors=0.0, **groups):
    """Each group has (favorable decisions, rows). A share of them is wrong, in random order."""
    rows = [(name, int(at < x)) for name, (x, n) in groups.items() for at in range(n)]
    data = pd.DataFrame(rows, columns=["g", "p"]).sample(frac=1, random_state=0)
    wrong = np.random.default_rng(0).permutation(len(data)) < errors * len(data)
    return data.assign(y=data.p ^ wrong)


def test_a_perfect_model_needs_59_rows_to_show_five_percent(project):
    plan = stated(project, {"errors": 0}, FEW_ERRORS)
    assert plan["rows_needed"] == math.ceil(math.log(0.05) / math.log(0.95))
    assert [(own["requirement"], own["rows_needed"]) for own in plan["requirements"]] == [
        ("errors", 59)
    ]


def test_the_whole_scheme_needs_more_than_any_one_requirement(project):
    other = {**ERRORS, "id": "other"}
    plan = stated(project, {"errors": "25%", "other": 0.25}, ERRORS, other)
    rows = plan["rows_needed"]
    most = stats.binom.ppf(0.05, rows, 0.3) - 1
    assert stats.binom.cdf(most, rows, 0.25) ** 2 == pytest.approx(0.81, abs=0.02)
    assert rows > 1.25 * plan["requirements"][0]["rows_needed"]


def test_groups_get_their_share_and_equal_ones_are_not_oversampled(project):
    rates = {"ratio": {"rate": 0.5, "but": {"g": {"a": 0.45}}}}
    plan = stated(project, rates, RATIO, groups=HALVES)
    assert 2000 < plan["rows_needed"] <= 2200  # 1,000 a group pass 78% of the time.
    assert [own["rows_needed"] * 2 for own in plan["proportional"]["groups"]] == [
        plan["rows_needed"]
    ] * 2
    assert plan["oversampled"] is None


def test_oversampling_cuts_the_total_and_its_weights_restore_the_shares(project):
    plan = stated(project, {"ratio": 0.5, "errors": 0.2}, RATIO, ERRORS, groups=RARE)
    assert plan["oversampled"]["rows_needed"] < plan["rows_needed"] / 3
    large, small = (own["share"] * own["weight"] for own in plan["oversampled"]["groups"])
    assert small / (small + large) == pytest.approx(0.02, rel=1e-3)
    assert '"weight: COLUMN"' in shown(project)


def test_the_schemes_least_number_of_rows_holds(project):
    plan = stated(project, {"errors": 0}, ERRORS, conditions={"min_rows": 1234})
    assert plan["rows_needed"] == 1234


@pytest.mark.parametrize(
    "conditions",
    [
        {"exclude_groups_under_share": 0.02},
        {"exclude_groups_under_rows": 100},
        {"assumptions": {"small-groups-not-covered": "Too few."}},
    ],
)
def test_a_group_that_the_scheme_leaves_out_needs_no_rows(project, conditions):
    groups = {"g": {"a": 0.495, "b": 0.495, "c": 0.01}}
    without = stated(project, {"ratio": 0.5}, RATIO, groups=HALVES)["rows_needed"]
    plan = stated(project, {"ratio": 0.5}, RATIO, groups=groups, conditions=conditions)
    assert plan["rows_needed"] == pytest.approx(without, rel=0.05)


def test_a_group_that_only_the_pilot_has_too_few_of_is_planned_for(project):
    data = decisions(a=(450, 1000), b=(500, 1000), c=(45, 90))
    free = pilot(project, data, RATIO, **BY_G)["rows_needed"]
    conditions = {"exclude_groups_under_rows": 100}
    assert pilot(project, data, RATIO, conditions=conditions, **BY_G)["rows_needed"] == free


def test_a_sample_that_is_too_small_leaves_no_size(project):
    noise = {"id": "noise", "spec": "reliability/noise-sensitivity", "at_most": 0.05}
    plan = stated(project, {"noise": 0}, given(noise, sample=50))
    assert plan["rows_needed"] is None
    assert "would have to be 59" in plan["requirements"][0]["reasons"][0]


def test_rows_that_prepare_a_score_are_added(project):
    """The surrogate is fitted on a third of the rows."""
    own = {"id": "surrogate", "spec": "transparency/surrogate-agreement", "at_least": 0.95}
    assert stated(project, {"surrogate": 1}, own)["rows_needed"] == pytest.approx(59 * 1.5, abs=2)


def test_units_of_twelve_correlated_rows_need_about_a_hundred(project):
    """At a rate of 0.15 and a limit of 0.2, 100 such units pass 81% of the time."""
    unit = {"rows": 12, "correlation": 0.1}
    plan = stated(project, {"errors": 0.15}, {**ERRORS, "at_most": 0.2}, unit=unit)
    assert 90 <= plan["units_needed"] <= 120
    assert f"{plan['units_needed']} units" in shown(project)


def test_each_segment_needs_its_own_rows(project):
    plan = stated(project, {"errors": 0}, given(FEW_ERRORS, within=["site"]), segments={"site": 10})
    rows = plan["rows_needed"]
    fewer, enough = stats.binom.sf(58, [rows - 20, rows], 0.1) ** 10
    assert fewer < 0.8 <= enough


def test_each_segment_has_a_sample_of_its_own(project):
    noise = {"id": "noise", "spec": "reliability/noise-sensitivity", "at_most": 0.05}
    each = given(noise, sample=100, within=["site"])
    assert stated(project, {"noise": 0}, each, segments={"site": 10})["rows_needed"] > 590


@pytest.mark.parametrize(
    ("rate", "reason"), [(0.4, "misses the limit"), (0.3, "so near the limit")]
)
def test_no_size_will_do_for_a_rate_that_is_not_within_the_limit(project, rate, reason):
    plan = stated(project, {"errors": rate, "ratio": 0.5}, ERRORS, RATIO, UNAWARE, groups=HALVES)
    assert plan["rows_needed"] is None
    assert [own["status"] for own in plan["requirements"]] == ["no size", "sized", "any size"]
    text = shown(project)
    assert text.startswith("No size will do for errors. The others need")
    assert reason in text


@pytest.mark.parametrize(
    ("requirement", "content", "message"),
    [
        (ERRORS, {"rates": {"erors": 0.1}}, 'Did you mean "errors"'),
        (ERRORS, {"rates": {}}, 'No rate is stated for "errors"'),
        (ERRORS, {"rates": {"errors": 15}}, "must be from 0 to 1"),
        (RATIO, {"rates": {"ratio": 0.5}}, "It compares groups"),
        (RATIO, {"rates": {"ratio": 0.5}, "groups": {"g": {"a": 0.5, "b": 0.4}}}, "add up to 0.9"),
        (RATIO, {"rates": {"ratio": 0.5}, "groups": {"g": 1}}, "from 2 to 2,000"),
        (GAP, {"rates": {"gap": 0.5}, "groups": HALVES}, "whose true outcome is favorable"),
        (FLOOR, {"rates": {"floor": 0.9}}, "an entry for each true outcome"),
        (
            RATIO,
            {"rates": {"ratio": {"rate": 0.5, "but": {"g": {"c": 0.4}}}}, "groups": HALVES},
            'g has no group "c"',
        ),
    ],
)
def test_a_mistake_in_the_rates_is_named_with_its_line(project, requirement, content, message):
    project.write("target.yaml", content)
    project.write("scheme.yaml", scheme(requirement))
    result = project.run("plan", "target.yaml", "--scheme", "scheme.yaml")
    assert result.code == 2
    assert result.err.startswith("Error: target.yaml:")
    assert message in result.err


def test_a_pilots_plan_is_the_rows_needed_of_its_inconclusive_finding(project):
    data = decisions(a=(90, 200), b=(100, 200))
    assert project.assess(data, RATIO, **BY_G).code == 3
    assert planned(project)["rows_needed"] == project.finding["rows_needed"]
    assert planned(project) == planned(project)


def test_a_pilot_that_passes_gets_a_size_too(project):
    plan = pilot(project, decisions(0.2, a=(2500, 5000), b=(2500, 5000)), ERRORS, RATIO, **BY_G)
    truth = stated(project, {"errors": 0.2, "ratio": 0.5}, ERRORS, RATIO, groups=HALVES)
    assert plan["rows_needed"] == pytest.approx(truth["rows_needed"], rel=0.15)


def test_repeating_each_units_rows_leaves_the_units_needed(project):
    data = decisions(0.2, a=(250, 500)).assign(person=np.arange(500))
    once = pilot(project, data, ERRORS, label="y")["rows_needed"]
    repeated = data.loc[data.index.repeat(4)].assign(visit=np.tile(np.arange(4), 500))
    plan = pilot(project, repeated, ERRORS, label="y", unit="person")
    assert plan["units_needed"] == pytest.approx(once, rel=0.15)
    assert plan["rows_needed"] == pytest.approx(4 * plan["units_needed"], abs=4)


def test_uneven_weights_raise_the_size_by_their_design_effect(project):
    """Half the weights are 1 and half are 5, so Kish's effect is 13/9."""
    data = decisions(0.27, a=(2000, 4000))
    data = pd.concat([data.assign(w=1), data.assign(w=5)]).sample(frac=1, random_state=1)
    plain = pilot(project, data.drop(columns="w"), ERRORS, label="y")["rows_needed"]
    weighted = pilot(project, data, ERRORS, label="y", weight="w")["rows_needed"]
    assert weighted / plain == pytest.approx(13 / 9, rel=0.12)


def test_a_pilots_segments_each_need_their_rows(project):
    data = decisions(0.2, a=(500, 1000), b=(500, 1000), c=(500, 1000), d=(500, 1000))
    pooled = pilot(project, data, ERRORS, label="y")["rows_needed"]
    assert 4 * pooled < pilot(project, data, given(ERRORS, within=["g"]), label="y")["rows_needed"]


def test_a_pilot_that_misses_the_limit_says_how_sure_that_is(project):
    (unsure,) = pilot(project, decisions(0.35, a=(10, 20)), ERRORS, label="y")["requirements"]
    assert unsure["chance_met"] == pytest.approx(stats.beta.cdf(0.3, 7.5, 13.5), abs=0.03)
    assert "A larger pilot would tell" in unsure["reasons"][0]
    assert shown(project).startswith("No size can be told for errors.")
    (sure,) = pilot(project, decisions(0.5, a=(100, 200)), ERRORS, label="y")["requirements"]
    assert (sure["rows_needed"], sure["chance_met"], sure["status"]) == (None, 0, "no size")


def test_a_small_pilot_does_not_condemn_true_probabilities(project):
    """In bands of 40 rows, chance alone gives gaps of well over 0.05."""
    random = np.random.default_rng(0)
    scores = random.uniform(size=400)
    data = pd.DataFrame({"p": scores, "y": (random.uniform(size=400) < scores) * 1})
    calibration = {"id": "calibration", "spec": "reliability/calibration", "at_most": 0.05}
    plan = pilot(project, data, calibration, label="y", favorable=1, decision_threshold=0.5)
    (own,) = plan["requirements"]
    assert (own["status"], own["chance_met"]) == ("unknown", None)


def test_a_bias_by_group_needs_its_rows_in_the_smallest_group(project):
    """Showing a bias of 0 to be within 0.1 takes (z(0.95) + z(0.9))² / 0.1² = 856 rows at sd 1."""
    bias = {"id": "bias", "spec": "fairness/signed-bias", "at_most": 0.1, "with": {"cap": 5}}
    groups = {"g": {"a": 0.9, "b": 0.1}}
    plan = stated(project, {"bias": {"rate": 0, "sd": 1}}, bias, groups=groups)
    assert 856 <= plan["proportional"]["groups"][1]["rows_needed"] <= 1100
    random = np.random.default_rng(0)
    data = pd.DataFrame({"g": random.permutation(["a"] * 9000 + ["b"] * 1000)})
    data = data.assign(y=random.normal(10, 3, len(data)), error=random.normal(0, 1, len(data)))
    data["p"] = data.y + data.error - data.groupby("g").error.transform("mean")
    plan = pilot(project, data.drop(columns="error"), bias, label="y", protected=["g"])
    assert 856 <= plan["proportional"]["groups"][1]["rows_needed"] <= 1712
    assert plan["oversampled"]["rows_needed"] < plan["rows_needed"] / 2


def test_what_blocks_a_pilot_at_any_size_is_said(project):
    plan = pilot(project, decisions(a=(100, 100), b=(100, 100)), RATIO, **BY_G)
    assert (plan["rows_needed"], plan["requirements"][0]["status"]) == (None, "no size")
    assert "constant model" in plan["requirements"][0]["reasons"][0]


def test_the_manuals_rates_give_the_output_that_it_shows(project):
    project.write("rates.yaml", blocks("docs/planning.md", "yaml")[0])
    result = project.run("plan", "rates.yaml", "--scheme", "general")
    assert result.out.split() == blocks("docs/planning.md", "text")[0].split()

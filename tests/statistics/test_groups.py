"""Findings about groups, on recorded decisions."""

import pandas as pd
import pytest

from tests.support import ERRORS, GAP, RATIO, VARIANCE, given, groups, people, pipeline, unlimited

BY_G = {"favorable": 1, "protected": ["g"]}


def sizes(finding):
    return {next(iter(group["group"].values())): group["n"] for group in finding["groups"]}


def test_the_report_has_the_reference_figures(project):
    assert project.assess(groups(Female=(30, 100), Male=(60, 100)), RATIO, **BY_G).code == 1
    report, finding = project.report, project.finding
    assert (report["format"], report["verdict"], report["rows"], report["warnings"]) == (
        2,
        "fail",
        200,
        [],
    )
    figures = [finding[key] for key in ("estimate", "lower", "upper", "n")]
    assert figures == pytest.approx([0.5, 0.363, 0.71, 200], abs=5e-4)
    assert finding["rows_needed"] is None
    assert (
        finding["groups"][0].items()
        >= {"group": {"g": "Female"}, "n": 100, "count": 30, "rate": 0.3}.items()
    )
    assert project.evidence("ratio").groupby("group.g").score.sum().tolist() == [30, 60]


def test_rows_with_no_group_are_listed_and_prevent_a_pass(project):
    assert project.assess("g,p\nf,1\nf,1\nm,1\nm,1\n,0\n,0\n", RATIO, **BY_G).code == 3
    assert sizes(project.finding) == {"f": 2, "m": 2, None: 2}
    assert project.finding["estimate"] == 1


@pytest.mark.parametrize("p", [[1, 1, 0, 0], [0, 0, 0, 0]])
def test_a_group_with_no_favorable_cases_is_named(project, p):
    data = pd.DataFrame({"g": list("aabb"), "y": [1, 1, 0, 0], "p": p})
    result = project.assess(data, GAP, label="y", **BY_G)
    assert result.code == 3
    assert 'The group "b" has no cases whose true outcome is favorable' in result.out
    assert sizes(project.finding) == {"a": 2, "b": 0}


def test_equal_rates_in_tiny_groups_are_inconclusive_with_the_rows_needed(project):
    assert project.assess(groups(a=(2, 3), b=(2, 3)), RATIO, **BY_G).code == 3
    assert project.finding["estimate"] == 1
    assert project.finding["rows_needed"] > 100


def test_a_group_of_one_blocks_a_pass_unless_the_scheme_excludes_it(project):
    data = groups(a=(3600, 4000), b=(3600, 4000), c=(1, 1))
    result = project.assess(data, RATIO, **BY_G)
    assert result.code == 3
    assert "The group most short of rows is c, with 1." in result.out
    for rule in ({"exclude_groups_under_rows": 2}, {"exclude_groups_under_share": 0.02}):
        assert project.assess(data, RATIO, conditions=rule, **BY_G).code == 0
        assert sizes(project.finding)["c"] == 1
        assert 'not cover "c", with 1 row' in project.assumptions["small-groups-not-covered"]
        assert (
            project.assess(
                data, RATIO, conditions={**rule, "required_groups": {"g": ["c"]}}, **BY_G
            ).code
            == 3
        )


def test_unknown_groups_can_be_excluded_and_stay_listed(project):
    data = groups(**{"a": (500, 1000), "b": (500, 1000), "": (0, 50)})
    assert project.assess(data, RATIO, **BY_G).code == 3
    assert (
        project.assess(data, RATIO, conditions={"exclude_unknown_groups": True}, **BY_G).code == 0
    )
    assert sizes(project.finding)[None] == 50
    assert "groups-missing-at-random" in project.assumptions


@pytest.mark.parametrize("other", [{}, {"": (500, 1000)}])
def test_one_known_group_alone_is_inconclusive(project, other):
    assert project.assess(groups(a=(500, 1000), **other), RATIO, **BY_G).code == 3


@pytest.mark.parametrize(
    ("requirement", "conditions", "named"),
    [
        (given(RATIO, by=["race"]), {}, "race"),
        (RATIO, {"attributes": ["g", "race"]}, "race"),
        (RATIO, {"required_groups": {"g": ["a", "z"]}}, "z"),
    ],
)
def test_the_target_cannot_leave_out_what_the_scheme_names(project, requirement, conditions, named):
    result = project.assess(
        groups(a=(500, 1000), b=(500, 1000)), requirement, conditions=conditions, **BY_G
    )
    assert result.code == 3
    assert f'"{named}"' in result.out


@pytest.mark.parametrize("favorable", [{"favorable": "Yes!"}, {"favorable": "Yes"}, {}])
def test_the_favorable_outcome_is_never_guessed(project, favorable):
    data = "g,p\na,yes\na,yes\nb,no\nb,no\n"
    project.assess(data, RATIO, protected=["g"], favorable="yes")
    assert project.finding["estimate"] == 0
    result = project.assess(data, RATIO, protected=["g"], **favorable)
    assert result.code == 2
    assert '"yes"' in result.err
    assert '"no"' in result.err


@pytest.mark.parametrize(("favorable", "rates"), [(2, [0, 1]), ([1, 2], [0, 1]), ([0, 1], [1, 0])])
def test_favorable_may_be_any_of_several_classes(project, favorable, rates):
    project.assess(
        "g,y,p\na,0,0\na,1,0\nb,2,2\nb,2,2\n",
        RATIO,
        label="y",
        protected=["g"],
        favorable=favorable,
    )
    assert [group["rate"] for group in project.finding["groups"]] == rates


@pytest.mark.parametrize(("good", "estimate"), [(0, None), (1000, 1)])
def test_a_constant_model_is_never_fair(project, good, estimate):
    assert project.assess(groups(a=(good, 1000), b=(good, 1000)), RATIO, **BY_G).code == 3
    assert project.finding["estimate"] == estimate
    assert "constant" in project.warnings


@pytest.mark.parametrize("counts", [(50, 40), (40, 50)])
def test_the_ratio_is_never_above_one(project, counts):
    project.assess(groups(a=(counts[0], 100), b=(counts[1], 100)), RATIO, **BY_G)
    assert project.finding["estimate"] == pytest.approx(0.8)


def test_attributes_are_judged_in_turn_unless_by_combines_them(project):
    data = groups(ax=(800, 1000), ay=(400, 1000), bx=(400, 1000), by=(700, 1000))
    data = data.assign(first=data.g.str[0], second=data.g.str[1])
    both = {**given(RATIO, by=["first", "second"]), "id": "both"}
    project.assess(
        data, RATIO, both, favorable=1, protected=["first", {"name": "second", "column": "second"}]
    )
    in_turn, combined = project.report["findings"]
    assert (in_turn["verdict"], len(in_turn["groups"])) == ("pass", 4)
    assert in_turn["estimate"] == pytest.approx(1100 / 1200)
    assert (combined["verdict"], combined["estimate"]) == ("fail", 0.5)


def test_one_unsettled_attribute_keeps_the_finding_from_passing(project):
    data = groups(a=(2000, 4000), b=(1900, 4000)).assign(h="x")
    data.loc[[0, 3999], "h"] = "rare"
    assert project.assess(data, RATIO, favorable=1, protected=["g", "h"]).code == 3
    assert project.finding["short_group"] == {"h": "rare"}


def test_a_cut_opens_the_upper_band(project):
    project.assess(
        "age,p\n39.9,1\n40,0\n64,1\n65,1\n,0\n",
        RATIO,
        favorable=1,
        protected=[{"column": "age", "cuts": [40, 65]}],
    )
    assert sizes(project.finding) == {"under 40": 1, "40 to under 65": 2, "65 and over": 1, None: 1}


def test_one_hot_columns_form_one_attribute_and_must_be_valid(project):
    target = {"favorable": 1, "protected": [{"name": "race", "one_hot": ["a", "b"]}]}
    project.assess("a,b,p\n1,0,1\n0,1,0\n0,1,1\n0,0,1\n,,1\n", RATIO, **target)
    assert sizes(project.finding) == {"a": 1, "b": 2, "other race": 1, None: 1}
    assert "in row 1" in project.assess("a,b,p\n1,0,1\n1,1,0\n", RATIO, **target).err


def test_blanking_one_groups_labels_prevents_a_pass(project):
    data = groups(a=(9000, 10_000), b=(900, 1000)).astype({"y": "Int64"})
    assert project.assess(data, GAP, label="y", **BY_G).code == 0
    data.loc[10_900:, "y"] = None
    assert project.assess(data, GAP, label="y", **BY_G).code == 3


def test_missing_outputs_count_in_the_worst_way_between_groups(project):
    data = groups(a=(500, 1000), b=(500, 1000)).astype({"p": "Int64"})
    data.loc[1400:1599, "p"] = None
    assert project.assess(data, RATIO, **BY_G).code == 3
    assert project.finding["estimate"] == 1
    assert project.finding["lower"] < 0.8


def test_a_scheme_without_limits_only_reports(project):
    result = project.assess(
        groups(a=(1, 9), b=(8, 9)), unlimited(RATIO), unlimited(ERRORS), label="y", **BY_G
    )
    assert (result.code, project.report["verdict"]) == (0, "reported")
    assert "pass" not in (result.out + project.dossier).lower()


def test_favoring_everyone_is_constant_even_with_several_favorable_classes(project):
    data = "g,y,p\n" + "a,gold,gold\nb,gold,gold\na,deny,silver\nb,silver,silver\n" * 200
    assert (
        project.assess(
            data, RATIO, GAP, label="y", protected=["g"], favorable=["gold", "silver"]
        ).code
        == 3
    )
    assert [finding["verdict"] for finding in project.report["findings"]] == ["inconclusive"] * 2


def test_a_second_spelling_of_a_label_is_an_error_and_a_stray_output_a_warning(project):
    target = {"label": "y", "protected": ["g"], "favorable": "yes"}
    assert (
        "another spelling"
        in project.assess("g,y,p\na,yes,yes\nb,yes.,no\nb,no,no\n", GAP, **target).err
    )
    project.assess("g,y,p\na,yes,yes\nb,no,ERROR\nb,?,no\n", GAP, **target)
    assert '"ERROR" is no row' in project.warnings
    assert project.finding["row_counts"]["unlabelled"] == 1


def test_required_groups_bind_every_requirement_about_protected_attributes(project):
    model, target = (
        pipeline(people(), ("x", "city")),
        {"protected": ["sex", "city"], "favorable": "yes"},
    )
    for requirement in (given(VARIANCE, by=["sex"]), given(RATIO, by=["sex"])):
        for required, code in (({"city": ["A"]}, 0), ({"city": ["D"]}, 3), ({"City": ["A"]}, 3)):
            assert (
                project.assess(
                    people(),
                    requirement,
                    model=model,
                    conditions={"required_groups": required},
                    **target,
                ).code
                == code
            )

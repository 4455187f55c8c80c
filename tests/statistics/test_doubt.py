"""Rows in doubt count in the worst way, and only a stated assumption lifts that."""

import pandas as pd
import pytest
from scipy.stats import beta

import certify
from tests.support import ACCURACY, ERRORS, FLOOR, GAP, RATIO, given, groups, reasons, scheme

LOANS = {"prediction": "p", "label": "y", "favorable": 1}
BY_G = {**LOANS, "protected": ["g"]}


def assess(data, *requirements, conditions=None, assume=(), **target):
    rules = scheme(*requirements, conditions=conditions or {})
    assumptions = dict.fromkeys(assume, "Our records show it.")
    return certify.assess(data=data, scheme=rules, assumptions=assumptions, **target)


def cells(*rows):
    """A table from (count, group, label, prediction)."""
    table = pd.DataFrame(rows, columns=["count", "g", "y", "p"]).astype({"y": "Int64"})
    return table.loc[table.index.repeat(table.pop("count"))].reset_index(drop=True)


def lower(events, rows):
    return beta.ppf(0.05, events, rows - events + 1)


def test_unlabelled_rows_count_against_each_class():
    data = cells((9400, "a", 1, 1), (150, "a", 0, 0), (20, "a", 0, 1), (430, "a", None, 1))
    (finding,) = assess(data, FLOOR, **LOANS).findings
    assert (finding.verdict, finding.estimate) == ("inconclusive", 150 / 170)
    assert finding.lower == pytest.approx(lower(150, 600))
    assert "labels-missing-at-random" in finding.reasons[-1]
    report = assess(data, FLOOR, **LOANS, assume=["labels-missing-at-random"])
    assert report.verdict == "pass"
    assert report.findings[0].lower == pytest.approx(lower(150, 170))


@pytest.mark.parametrize(
    ("spec", "events", "rows"),
    [
        ("accuracy", 900, 1030),
        ("precision", 400, 400 + 40 + 10),  # Only the 10 that were given the outcome can be wrong.
        ("recall", 400, 400 + 60 + 20),  # Only the 20 that were not given it can be missed.
    ],
)
def test_an_unlabelled_row_counts_only_as_what_it_could_be(spec, events, rows):
    known = [(400, "a", 1, 1), (40, "a", 0, 1), (60, "a", 1, 0), (500, "a", 0, 0)]
    data = cells(*known, (10, "a", None, 1), (20, "a", None, 0))
    requirement = {"id": spec, "spec": f"performance/{spec}", "at_least": 0.5}
    (finding,) = assess(data, requirement, **LOANS).findings
    assert finding.lower == pytest.approx(lower(events, rows))


def test_a_hazard_that_needs_no_labels_keeps_its_unlabelled_rows():
    data = cells((900, "a", 1, 1), (55, "a", 0, 0), (45, "a", None, 0))
    refused, missed = {"refused": {"answer": 0}}, {"missed": {"truth": 1, "answer": 0}}
    requirement = {"id": "harm", "spec": "safety/hazards", "at_most": 0.07}
    for hazards in (refused, refused | missed):
        (finding,) = assess(data, requirement, hazards=hazards, **LOANS).findings
        assert (finding.verdict, finding.groups[0].n, finding.groups[0].count) == (
            "fail",
            1000,
            100,
        )


def test_blanking_a_slices_column_does_not_take_rows_out_of_it():
    data = cells((1000, "town", 1, 1), (200, "farm", 0, 0), (100, None, 0, 1))
    requirement = {"id": "slices", "spec": "performance/worst-slice", "at_least": 0.8}
    target = {**LOANS, "slices": {"rural": {"g": "farm"}}}
    (finding,) = assess(data, requirement, **target).findings
    assert (finding.verdict, finding.n) == ("inconclusive", 200)
    assert finding.lower == pytest.approx(lower(200, 300))
    assert (
        assess(data, requirement, **target, assume=["groups-missing-at-random"]).verdict == "pass"
    )


def test_blanking_refused_women_and_accepted_men_does_not_make_them_alike():
    data = cells(
        *[(2000, group, outcome, outcome) for group in "fm" for outcome in (0, 1)],
        *[(1000, None, outcome, outcome) for outcome in (0, 1)],
    )
    (finding,) = assess(data, RATIO, **BY_G).findings
    assert (finding.verdict, finding.estimate) == ("inconclusive", 1)
    assert finding.lower < (2000 / 5000) / (3000 / 5000)
    assert "groups-missing-at-random" in finding.reasons[-1]
    report = assess(data, RATIO, **BY_G, assume=["groups-missing-at-random"])
    assert (report.verdict, report.findings[0].groups[-1].excluded) == ("pass", True)


def test_a_row_of_unknown_sex_can_only_join_groups_of_its_own_race():
    def bound(unknown):
        data = groups(fa=(450, 1000), ma=(500, 1000), fb=(600, 1000), mb=(550, 1000), **unknown)
        data = data.assign(sex=data.g.str[0].replace("x", None), race=data.g.str[1])
        target = {**LOANS, "protected": ["sex", "race"]}
        return assess(data, given(RATIO, by=["sex", "race"]), **target).findings[0].lower

    assert bound({"xb": (0, 15)}) == bound({})
    assert bound({"xa": (0, 15)}) == pytest.approx(bound({}) * 1000 / 1015, abs=1e-3)


def test_blanking_a_whole_small_group_does_not_hide_it():
    data = groups(**{"a": (6000, 10_000), "b": (6000, 10_000), "": (90, 300)})
    (finding,) = assess(data, RATIO, **BY_G).findings
    assert finding.lower > 0.8
    assert reasons(finding) == ["unknown-rows-differ", "assumption-lifts"]


@pytest.mark.parametrize("requirement", [RATIO, GAP])
@pytest.mark.parametrize("small", [(12, 20), (0, 1)])
@pytest.mark.parametrize("others", [0, 150])
def test_blanking_an_unsettled_group_lists_an_assumption(requirement, small, others):
    data = groups(
        **{"a": (3000, 5000), "b": (3000, 5000), "c": small, "": (others * 3 // 5, others)}
    )
    before, blanked = assess(data, requirement, **BY_G), data.replace({"g": {"c": ""}})
    after = assess(blanked, requirement, **BY_G)
    assert (before.verdict, after.verdict) == ("inconclusive", "pass")
    listed = {item.id: item.reason for item in after.assumptions}
    assert f"only among the {small[1] + others} row" in listed["small-groups-not-covered"]
    forbidding = {"forbidden_assumptions": ["small-groups-not-covered"]}
    assert assess(blanked, requirement, conditions=forbidding, **BY_G).verdict == "inconclusive"


def test_blanking_a_small_groups_units_does_not_hide_it():
    data = groups(a=(3000, 5000), b=(3000, 5000), c=(8, 40))
    data["who"] = (data.index // 2 + 1).where(data.g != "c")
    (named,) = assess(data, RATIO, unit="who", **BY_G).findings
    assert (named.verdict, reasons(named)[0]) == ("inconclusive", "pass-rests-on-missing-units")
    unsettled = data.replace({"g": {"c": ""}}).assign(p=data.p.mask(data.index >= 10_030, 1))
    blanked = assess(unsettled.drop(index=range(10_010, 10_030)), RATIO, unit="who", **BY_G)
    assert blanked.verdict == "pass"
    assert "small-groups-not-covered" in [item.id for item in blanked.assumptions]


def test_blanking_a_class_that_is_never_predicted_lists_an_assumption():
    def assessed(label, **more):
        data = cells((3000, "a", 0, 0), (3000, "a", 1, 1), (60, "a", label, 1))
        return assess(data.sample(frac=1, random_state=0), FLOOR, **LOANS, **more)

    before, after = assessed(2), assessed(None)
    assert (before.verdict, after.verdict) == ("fail", "pass")
    listed = {item.id: item.reason for item in after.assumptions}
    assert "only among the 60 unlabelled rows" in listed["small-groups-not-covered"]
    forbidding = {"forbidden_assumptions": ["small-groups-not-covered"]}
    assert assessed(None, conditions=forbidding).verdict == "inconclusive"
    assert assessed(1, conditions=forbidding).verdict == "pass"


def test_blanking_cannot_shrink_a_group_until_the_scheme_leaves_it_out():
    data = groups(**{"a": (6000, 10_000), "b": (6000, 10_000), "c": (10, 90), "": (12, 20)})
    conditions = {"exclude_groups_under_rows": 100}
    assert assess(data, RATIO, conditions=conditions, **BY_G).verdict == "fail"


def test_a_small_group_that_is_not_covered_is_named_and_can_still_fail_the_model():
    large, assume = {"a": (3000, 5000), "b": (3000, 5000)}, ["small-groups-not-covered"]
    unsure = groups(**large, c=(12, 20))
    (finding,) = assess(unsure, RATIO, **BY_G).findings
    assert "small-groups-not-covered" in finding.reasons[-1]
    assert finding.rows_needed > len(unsure)
    report = assess(unsure, RATIO, **BY_G, assume=assume)
    assert report.verdict == "pass"
    assert 'does not cover "c", with 20 rows' in report.assumptions[1].reason
    assert assess(groups(**large, c=(10, 100)), RATIO, **BY_G, assume=assume).verdict == "fail"
    required = {"required_groups": {"g": ["c"]}}
    assert assess(unsure, RATIO, **BY_G, assume=assume, conditions=required).verdict != "pass"


def test_each_row_without_a_unit_could_replace_a_right_one():
    data = cells((950, "a", 1, 1), (50, "a", 1, 0), (30, "a", 1, 1))
    data["who"] = [*map(str, range(1000)), *[None] * 30]
    (finding,) = assess(data, ACCURACY, unit="who", **LOANS).findings
    assert (finding.n, finding.row_counts.no_unit) == (1000, 30)
    assert finding.lower == pytest.approx(lower(920, 1000))
    (finding,) = assess(data, ACCURACY, unit="who", **LOANS, assume=["independent-rows"]).findings
    assert finding.lower == pytest.approx(lower(980, 1030))


def test_a_sound_model_passes_with_some_blank_labels_and_groups():
    pattern = [(2300, 1, 1), (200, 1, 0), (2300, 0, 0), (200, 0, 1)]
    data = cells(*[(count, group, y, p) for group in "fm" for count, y, p in pattern])
    data.loc[::100, "y"], data.loc[7::2000, "g"] = None, None
    report = assess(data, FLOOR, ERRORS, RATIO, GAP, **BY_G)
    assert (report.verdict, [item.id for item in report.assumptions]) == (
        "pass",
        ["unseen-in-training", "small-groups-not-covered"],
    )


def test_a_scheme_can_forbid_an_assumption_or_make_one():
    data = cells((800, "a", 1, 1), (155, "a", 0, 1), (45, "a", None, 1))
    requirement, name = {**ERRORS, "at_most": 0.2}, "labels-missing-at-random"
    assert assess(data, requirement, **LOANS, assume=[name]).verdict == "pass"
    report = assess(
        data, requirement, **LOANS, assume=[name], conditions={"forbidden_assumptions": name}
    )
    assert report.verdict == "inconclusive"
    assert name not in [item.id for item in report.assumptions]
    report = assess(data, requirement, **LOANS, conditions={"assumptions": {name: "By design."}})
    assert (report.verdict, report.assumptions[0].reason) == ("pass", "By design.")
    unchecked = {"forbidden_assumptions": ["unseen-in-training"]}
    (finding,) = assess(data.dropna(), requirement, **LOANS, conditions=unchecked).findings
    assert reasons(finding) == ["overlap-unchecked", "assumption-forbidden"]


def test_an_assumption_stands_beside_the_verdict_in_every_document(project):
    said = {"labels-missing-at-random": "The <b>fire</b> took a random shelf."}
    flags = ["--export", "run.md", "--export", "run.xml"]
    result = project.assess(
        "y,p\n" + "1,1\n0,0\n" * 50, ERRORS, label="y", assumptions=said, flags=flags
    )
    assert project.report["assumptions"][0] == {
        "id": next(iter(said)),
        "reason": next(iter(said.values())),
    }
    first_screen = project.dossier.partition("<table")[0]
    assert "The &lt;b&gt;fire&lt;/b&gt; took a random shelf." in first_screen
    for text in (result.out, (project / "run.md").read_text(), (project / "run.xml").read_text()):
        assert "took a random shelf" in text


@pytest.mark.parametrize(
    ("assumptions", "message"),
    [
        ({"labels-missing-at-randon": "Why not."}, 'Did you mean "labels-missing-at-random"?'),
        ({"independent-rows": " "}, "must not be empty"),
    ],
)
def test_an_assumption_needs_a_known_name_and_a_reason(project, assumptions, message):
    result = project.assess("y,p\n1,1\n", ERRORS, label="y", assumptions=assumptions)
    assert (result.code, message in result.err, "target.yaml:" in result.err) == (2, True, True)


def test_reasons_are_stored_as_codes_with_values(project):
    project.assess("y,p\n1,1\n0,0\n,1\n", ERRORS, label="y")
    stored = project.finding["notices"]["reasons"]
    assert stored == [{"code": "too-many-unlabelled", "values": {"share": 1 / 3, "most": 0.05}}]
    assert all(isinstance(text, str) for text in project.report["warnings"])
    assert project.finding["reasons"] == [
        "33.3% of the rows are unlabelled, and the scheme allows 5%."
    ]

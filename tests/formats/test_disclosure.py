"""What is published gives away the outcome of no cell under ten people."""

import numpy as np
import pandas as pd
import pytest

import certify
from certify.dossier.junit import render_junit
from certify.dossier.markdown import render_markdown
from certify.dossier.pages import render_dossier
from certify.formats.disclosure import published
from tests.support import GAP, RATIO, given, groups, scheme, unlimited

TARGET = {"prediction": "p", "label": "y", "favorable": 1, "protected": ["race", "sex"]}
ODDS = {"id": "odds", "spec": "fairness/equalized-odds", "at_most": 0.2}


def applicants(race="Alone"):
    """Row 0 is the only one of its race."""
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "race": [race, *random.choice(["A", "B", "C"], 2999, p=[0.6, 0.3, 0.1])],
            "sex": random.choice(["F", "M"], 3000),
            "y": random.integers(0, 2, 3000),
            "p": random.integers(0, 2, 3000),
        }
    )


def shown(data, *requirements, **more):
    report = certify.assess(data=data, scheme=scheme(*requirements, **more), **TARGET)
    return report, published(report.findings, report.setup.scheme)


@pytest.mark.parametrize("race", ["Alone", None])
@pytest.mark.parametrize("conditions", [{}, {"exclude_groups_under_rows": 10}])
def test_swapping_one_persons_outcomes_with_anothers_changes_nothing_that_is_published(
    race, conditions
):
    """If the totals stay as they are, no subtraction can tell the tables apart."""
    crossed = {**given(unlimited(RATIO), by=["sex", "race"]), "id": "crossed"}
    data, results = applicants(race), []
    alike = data[(data.race == "A") & (data.sex == data.sex[0])]
    for other in alike.drop_duplicates(["y", "p"]).index:
        swapped = data.copy()
        swapped.loc[[0, other], ["y", "p"]] = data.loc[[other, 0], ["y", "p"]].to_numpy()
        report, findings = shown(swapped, RATIO, GAP, ODDS, crossed, conditions=conditions)
        fixed = (
            {"setup": results[0][0].setup, "evidence": results[0][0].evidence} if results else {}
        )
        page = report.model_copy(update=fixed)
        results.append(
            (
                report,
                findings,
                [render(page) for render in (render_dossier, render_markdown, render_junit)],
            )
        )
    assert len(results) == 4
    assert len({str(report.findings) for report, *_ in results}) == 4
    for _, findings, pages in results[1:]:
        assert (findings, pages) == results[0][1:]


def test_a_small_cell_takes_the_largest_group_with_it_and_leaves_its_rate_readable():
    data = applicants()
    report, (finding,) = shown(data, unlimited(RATIO))
    found = {next(iter(group.group.values())): group for group in finding.groups}
    assert [name for name, group in found.items() if group.withheld] == ["A", "Alone"]
    assert (found["Alone"].count, found["Alone"].rate, found["A"].count) == (None, None, None)
    assert found["A"].rate == round(data.p[data.race.isin(["A", "Alone"])].mean(), 3)
    assert found["B"].count == data.p[data.race == "B"].sum()
    assert report.findings[0].groups[1].count == data.p[0]


def test_a_pass_is_published_with_its_limit_as_the_bound():
    _, (finding,) = shown(applicants(None), {**RATIO, "at_least": 0.7})
    assert (finding.verdict, finding.lower, finding.upper) == ("pass", 0.7, 1)


def test_the_few_whom_an_outcome_leaves_out_are_a_cell_too():
    data = applicants("A")
    data.loc[:13, ["race", "y"]] = [["Few", int(row < 11)] for row in range(14)]
    _, (ratio, gap) = shown(data, RATIO, GAP)
    assert not ratio.withheld
    assert next(group for group in gap.groups if group.group == {"race": "Few"}).n is None


def test_groups_of_ten_are_shown_in_full(project):
    project.assess(groups(a=(3, 10), b=(7, 10)), RATIO, favorable=1, protected=["g"])
    assert "withheld" not in project.dossier
    project.assess(groups(a=(3, 9), b=(7, 10)), RATIO, favorable=1, protected=["g"])
    assert "33.3%" not in project.dossier
    assert "withheld" in project.dossier


def test_a_law_can_demand_the_figures_of_a_small_category():
    data = applicants()
    report = certify.assess(data=data, scheme="nyc-ll144", **TARGET)
    assert published(report.findings, report.setup.scheme) == report.findings

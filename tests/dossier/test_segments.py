"""Everything that shows a finding names its worst segment, and gives no small cell away."""

import json
from io import BytesIO

import pytest
from pypdf import PdfReader

from certify.dossier.junit import render_junit
from certify.dossier.markdown import render_markdown
from certify.formats.disclosure import published_report
from tests.segmented import errors, hires, report_of, verdicts
from tests.support import ERRORS, RATIO, given

BY_SITE = {**given(ERRORS, within=["site"]), "id": "by-site"}
BY_JOB = {**given(RATIO, within=["job"]), "id": "by-job"}


def test_each_page_and_the_signed_finding_name_the_worst_segment(project):
    said = [project.assess(errors(North=(20, 400), South=(60, 400)), BY_SITE, label="y").out]
    for name in ("a.md", "a.xml", "a.pdf"):
        assert project.run("export", "run", "--out", name).code == 0
    pages = PdfReader(BytesIO((project / "a.pdf").read_bytes())).pages
    said += [" ".join(" ".join(page.extract_text() for page in pages).split())]
    said += [(project / name).read_text() for name in ("a.md", "a.xml")]
    assert project.issue().code == 0
    for text in [*said, project.dossier.replace("&#34;", '"'), project.verify().out]:
        assert 'The worst of 2 segments is "South".' in text
        assert "North" in text
    (signed,) = json.loads(project.verify("--json").out)["claim"]["findings"]
    assert (signed["segment"], signed["estimate"]) == ({"site": "South"}, 0.15)
    assert [item["estimate"] for item in signed["segments"]] == [0.05, 0.15]


def public(data, *requirements):
    report = report_of(data, *requirements)
    findings = published_report(report).findings
    tables = [
        render(report).split(b"</properties>")[-1] for render in (render_markdown, render_junit)
    ]
    return findings, tables


@pytest.mark.parametrize("few", ["Tiny", "_"])
def test_moving_an_error_into_a_small_segment_changes_nothing_that_is_published(few):
    """The total over all sites is the same, so no subtraction can tell the tables apart."""
    (pooled, first), tables = public(
        errors(A=(9, 900), B=(4, 200), **{few: (0, 2)}), ERRORS, BY_SITE
    )
    (_, second), others = public(errors(A=(9, 900), B=(3, 200), **{few: (1, 2)}), ERRORS, BY_SITE)
    assert (first, tables[1]) == (second, others[1])
    assert pooled.estimate == 13 / 1102
    assert [item.estimate for item in first.segments] == [0.01, None, None]


def test_a_small_group_in_one_job_is_not_told_by_the_other_jobs():
    def shown(hired):
        jobs = {"B": ((50 - hired, 100), (50, 100)), "C": ((hired, 3), (20, 40))}
        return public(hires(A=((300, 1000), (500, 1000)), **jobs), RATIO, BY_JOB)[0]

    pooled, finding = shown(1)
    assert [pooled, finding] == shown(2)
    assert [item.withheld for item in finding.segments] == [False, True, True]
    assert (finding.segment, finding.estimate) == ({"job": "A"}, 0.6)
    assert verdicts(finding) == {"A": "fail", "B": "inconclusive", "C": "inconclusive"}


def test_a_failing_segment_of_a_few_cases_is_not_named():
    (finding,), (markdown, _) = public(errors(A=(9, 900), B=(4, 200), C=(8, 8)), BY_SITE)
    assert (finding.verdict, finding.segment, finding.estimate) == ("fail", None, None)
    assert b"The worst segment has too few cases to be named." in markdown


def test_where_sites_make_up_regions_a_small_site_withholds_all_sites():
    data = errors(A=(9, 900), B=(4, 200), C=(4, 300), D=(1, 2))
    data["region"] = data.site.map({"A": "East", "B": "East", "C": "West", "D": "West"})
    (sites, regions), _ = public(data, BY_SITE, given(ERRORS, within=["region"]))
    assert all(item.withheld for item in sites.segments)
    assert not regions.withheld


def test_no_segment_is_called_the_worst_if_its_figure_is_withheld(project):
    """The largest site stands for the finding, although it is the best."""
    data = errors(A=(9, 900), B=(20, 200), C=(0, 2))
    assumptions = {"small-groups-not-covered": "Too few."}
    by_region = given(ERRORS, within=["region"])
    project.assess(
        data.assign(region="East"), BY_SITE, by_region, label="y", assumptions=assumptions
    )
    assert "Which of 3 segments is the worst is withheld." in project.dossier
    assert "; worst" not in project.dossier


def test_many_rows_of_a_few_people_are_a_small_cell():
    data = hires(A=((10, 30), (200, 400)))
    data["person"] = [row % 3 if sex == "F" else row + 3 for row, sex in enumerate(data.sex)]
    report = report_of(data, RATIO, BY_JOB, unit="person")
    pooled, within = published_report(report).findings
    assert [(group.count, group.rate) for group in pooled.groups] == [(None, None)] * 2
    assert within.segments[0].withheld

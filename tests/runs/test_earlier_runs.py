"""Runs that release 0.1.0 wrote, in tests/earlier_runs. They are never made again.

All of them passed, or were reported. In `blank-labels` the model finds 12 of 28 defaults, and the
other 16 have no label. `monthly` has 40 people in 10 rows each. `sound` lacks two labels and two
units.
"""

import json

import pytest

import certify
from tests.runs.earlier import earlier_runs
from tests.support import BODY


@pytest.fixture
def earlier(project, monkeypatch):
    return earlier_runs("tests/earlier_runs", project, monkeypatch)


@pytest.mark.parametrize("name", ["sound", "bias-audit"])
@pytest.mark.parametrize("role", [[], BODY], ids=["vendor", "body"])
def test_a_sound_run_replays_and_is_signed_with_todays_assumptions(project, earlier, name, role):
    day, page = earlier(name), project.folder / "run/dossier.html"
    original = page.read_bytes()
    assert certify.replay("run").differences == []
    assert project.run("export", "run", "--out", "summary.md").code == 0
    certify.keygen("k")
    addresses = {"body_address": "1 Road", "client_address": "2 Lane", "scope": "Loans"}
    accepts = ["unseen-in-training", "groups-missing-at-random"]
    project.write("details.yaml", {**addresses, "accepts": accepts})
    assert project.issue(*role).code == 0
    claim = certify.verify("run/certificate.json", key="k.pub", run="run", at=day).claim
    assert "unseen-in-training" in [item.id for item in claim.assumptions]
    assert (project.report["format"], certify.replay("run").differences) == (2, [])
    assert next(page.parent.glob("earlier-*/dossier.html")).read_bytes() == original


@pytest.mark.parametrize(
    ("name", "requirement"), [("blank-labels", "floor"), ("monthly", "errors")]
)
def test_a_pass_that_todays_rules_block_is_outdated_and_not_signed(
    project, earlier, name, requirement
):
    earlier(name)
    result = certify.replay("run")
    assert (list(result.outdated), result.is_only_outdated) == ([requirement], True)
    assert "the run says pass, but today's rules say inconclusive" in result.differences[0]
    for role in ([], BODY, ["--sample", 5]):
        refusal = project.issue(*role)
        assert (refusal.code, "today's rules" in " ".join(refusal.err.split())) == (1, True)
    assert project.report["format"] == 1


@pytest.mark.parametrize(
    "edit",
    [
        lambda report: report["findings"][0].update(estimate=0.01),
        lambda report: report["findings"][0].update(upper=0.05),
        lambda report: report["findings"][1]["groups"][0].update(count=100),
        lambda report: report["findings"][1].update(verdict="fail"),
        lambda report: report["warnings"].append("Endorsed by the regulator."),
        lambda report: report["warnings"].pop(),
        lambda report: report.update(format=2),
    ],
)
def test_an_edited_report_is_altered_rather_than_outdated(project, earlier, edit):
    earlier("sound")
    edit(report := project.report)
    project.write("run/report.json", json.dumps(report))
    project.redigest()
    result = certify.replay("run")
    assert (result.reproduced, result.is_only_outdated) == (False, False)
    assert "altered" in project.issue().err
    assert project.run("export", "run", "--out", "summary.md").code == 1


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("A fixture on synthetic data", "Any use at all"),
        ("4.0%", "3.9%"),
        ("6.1%", "2.5%"),
        ("at most 20%", "at most 2%"),
        ("397 scored", "3,970 scored"),
        ("<strong>Pass.", "<strong>Fail."),
        ("</svg>Pass", "</svg>Reported"),
        ("does not show legal", "does show legal"),
        ("<li>2 unlabelled", "<li hidden>2 unlabelled"),
        ("<li>2 unlabelled rows could not be scored.", "<li>"),
        ("</h1>", "</h1><p>Endorsed by the regulator.</p>"),
        ("</h1>", "</h1><!--"),
        ("</style>", "#warnings { display: none }</style>"),
        ("</html>", "</html>Approved"),
    ],
)
def test_an_edited_dossier_fails_replay(project, earlier, old, new):
    earlier("sound")
    assert old in project.dossier
    project.write("run/dossier.html", project.dossier.replace(old, new))
    project.redigest()
    (difference,) = certify.replay("run").differences
    assert difference.startswith('"dossier.html" is not what the report gives')


def test_an_edited_summary_of_a_bias_audit_fails_replay(project, earlier):
    earlier("bias-audit")
    page = (project / "run/summary.html").read_text()
    assert "0.923" in page
    project.write("run/summary.html", page.replace("0.923", "0.983"))
    project.redigest()
    assert '"summary.html" is not what the report gives' in certify.replay("run").differences[0]

"""A body takes nothing on the vendor's word that it can check."""

import numpy as np
import pandas as pd
import pytest
import yaml

import certify
from certify.files import digest_files
from certify.scores.registry import REGISTERED
from tests.support import BODY, ERRORS, ROOT, blocks, given, people, pipeline, scheme, unlimited


def claim():
    return certify.verify("run/certificate.json", key="k.pub", run="run").claim


def right_rows(rows=400):
    return people(rows).assign(p=lambda frame: frame.y)


def details(project, **more):
    certify.keygen("k")
    addresses = {"body_address": "1 Road", "client_address": "2 Lane", "scope": "Loans"}
    project.write("details.yaml", addresses | more)


@pytest.mark.parametrize(
    ("stated", "missing"),
    [
        ({}, "independent-rows, unseen-in-training"),
        ({"accepts": ["unseen-in-training"]}, "unseen-in-training, independent-rows"),
        ({"data_supplied_by": "body"}, "independent-rows"),
        ({"data_supplied_by": "body", "accepts": ["independent-rows"]}, None),
        ({"accepts": ["independent-rows", "unseen-in-training"]}, None),
    ],
)
def test_it_signs_only_the_assumptions_that_it_accepts(project, stated, missing):
    project.assess(right_rows(), ERRORS, label="y", assumptions={"independent-rows": "New cases."})
    details(project, **stated)
    result = project.issue(*BODY)
    assert result.code == (1 if missing else 0)
    assert (f"accepts: [{missing}]" in " ".join(result.err.split())) == bool(missing)
    assert (project / "run/certificate.json").exists() != bool(missing)


def lucky_sample(project, requirement=ERRORS):
    """The model is right on the half of the rows that seed 0 samples, and wrong on the others."""
    spec = yaml.safe_load((ROOT / "properties/reliability/prediction-errors.yaml").read_text())
    sample = {"type": "whole", "default": 200, "description": "The rows to score."}
    project.write(
        "own.yaml", spec | {"id": "reliability/sampled", "parameters": {"sample": sample}}
    )
    data = pd.DataFrame({"y": [1] * 400, "p": 1})
    project.prepare(data, label="y")
    own = scheme(requirement | {"spec": "reliability/sampled"}, specs=["own.yaml"])
    certify.assess("target.yaml", project.write("scheme.yaml", own), out="run")
    project.write("data.csv", data.assign(p=(project.evidence("errors").status == "scored") * 1))
    report = certify.assess("target.yaml", "scheme.yaml", out="run", overwrite=True)
    assert report.verdict in ("pass", "reported")
    assert project.finding["estimate"] == 0


def test_a_verdict_that_depends_on_the_seed_is_not_signed(project):
    lucky_sample(project)
    before = digest_files(project / "run")
    assert project.run("replay", "run").code == 0
    assert project.run("replay", "run", "--seed", 1).code == 1
    for flags in ([], ["--seed", 0]):
        assert "depends on the seed" in project.issue(*BODY, *flags).err
    assert digest_files(project / "run") == before


def test_it_signs_the_figures_of_its_own_draw_and_keeps_the_vendors_run(project):
    lucky_sample(project, unlimited(ERRORS))
    assessed_at = project.report["setup"]["assessed_at"]
    assert project.issue("--out", "declaration.json").code == 0
    assert project.issue(*BODY, "--seed", 7).code == 0
    signed = claim()
    assert (signed.seed, signed.basis.issuer_seed) == (7, 7)
    # Each of the 200 sampled rows is wrong with probability 1/2. This is six deviations.
    assert (
        signed.findings[0].estimate == project.finding["estimate"] == pytest.approx(0.5, abs=0.22)
    )
    assert project.report["setup"]["assessed_at"] == assessed_at
    (kept,) = (project / "run").glob("earlier-*")
    assert certify.verify("declaration.json", key="k.pub", run=kept).claim.seed == 0
    assert certify.replay("run").differences == certify.replay(kept).differences == []


@pytest.fixture
def own_spec(project, monkeypatch):
    """Assesses with a score function of the test's own."""
    monkeypatch.setattr("certify.scores.registry.REGISTERED", dict(REGISTERED))

    def assess(function, data, **keys):
        spec = yaml.safe_load(blocks("docs/plugins.md", "yaml")[0]) | {"parameters": {}}
        project.write("own.yaml", spec | {"score": certify.score(function).__name__} | keys)
        project.prepare(data, label="y")
        asked = {"id": "r", "spec": spec["id"], "at_most": 0.1}
        project.write("scheme.yaml", scheme(asked, specs=["own.yaml"]))
        return certify.assess("target.yaml", "scheme.yaml", out="run")

    return assess


def test_a_plug_in_that_depends_on_the_machine_is_measured_again(project, own_spec):
    slow_share = [0]

    def slow_here(batch):
        return certify.Scores(np.arange(batch.size) < slow_share[0] * batch.size)

    assert own_spec(slow_here, right_rows(), basis="machine").verdict == "pass"
    slow_share[0] = 0.5
    assert certify.replay("run").skipped == {"r": "machine"}
    result = project.issue(*BODY)
    assert (result.code, "on this machine it is fail" in " ".join(result.err.split())) == (1, True)
    slow_share[0] = 0.02
    assert project.issue(*BODY, "--sample", 10).code == 0
    assert claim().findings[0].estimate == 0.02
    assert (claim().basis.reproduced, claim().basis.not_replayed) == ("every row", {})


def test_invented_timings_are_not_signed(project):
    speed = {"id": "speed", "spec": "scalability/slow-calls", "at_most": 0.5}
    no_call_is_so_fast = given(speed, seconds=1e-9, sample=20)
    assert project.assess(people(100), no_call_is_so_fast, model=pipeline(people(100))).code == 1
    project.evidence("speed").assign(counted=False).to_parquet(
        project / "run/evidence/speed.parquet"
    )
    project.forge()
    assert (project.report["verdict"], project.run("replay", "run").code) == ("pass", 0)
    result = project.issue(*BODY)
    assert (result.code, "speed: the run says pass" in result.err) == (1, True)


def test_a_lucky_sample_is_not_signed(project, own_spec):
    def wrong_answer(batch):
        return certify.Scores(batch.labels != batch.predictions)

    data = pd.DataFrame({"case": range(1000), "y": 1, "p": 1})
    sample = {"type": "whole", "default": 30, "at_least": 1, "description": "The rows scored."}
    own_spec(wrong_answer, data, parameters={"sample": sample})
    # The model is then right on the 30 rows that seed 0 draws, and on no others.
    drawn = project.evidence("r").status == "scored"
    data = data.assign(p=drawn.astype(int))
    project.write("data.csv", data)
    again = {"out": "run", "overwrite": True}
    assert certify.assess("target.yaml", "scheme.yaml", **again).verdict == "pass"
    assert certify.replay("run").differences == []
    assert "depends on the seed" in project.issue(*BODY).err


@pytest.mark.parametrize(("drawn_with", "named", "code"), [(5, 5, 0), (5, None, 1), (0, 0, 1)])
def test_it_signs_an_audits_draw_only_as_its_own(project, drawn_with, named, code):
    data = right_rows()
    project.prepare(data.drop(columns="y"), ERRORS, task="classification")
    draw = ["--scheme", "scheme.yaml", "--requirement", "errors", "--rate", 1, "--budget", 100]
    assert (
        project.run("audit", "draw", "target.yaml", *draw, "--seed", drawn_with, "--out", "a").code
        == 0
    )
    sheet = pd.read_csv("a/sheet.csv", encoding="utf-8-sig").assign(judgement="right")
    project.run("audit", "judge", "a", project.write("sheet.csv", sheet), "--reviewer", "Team A")
    assert certify.assess("target.yaml", "scheme.yaml", attach="a", out="run").verdict == "pass"
    result = project.issue(*BODY, *([] if named is None else ["--seed", named]))
    assert (result.code, "a draw of its own" in " ".join(result.err.split())) == (code, bool(code))
    assert project.issue("--out", "declaration.json").code == 0

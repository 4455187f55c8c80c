"""The walk-through in docs/plugins.md, with the plug-in really built and installed."""

import os
import subprocess
import sys

import pytest
import yaml

import certify
from certify.scores.registry import REGISTERED
from tests.support import ROOT, blocks, commands, people, pipeline, scheme

PAGE = "docs/plugins.md"


@pytest.fixture
def walked(project):
    """Returns a function that runs the command in a process of its own, with the plug-in."""
    project.write("close_calls/close_calls.py", blocks(PAGE, "python")[0])
    project.write("close_calls/pyproject.toml", blocks(PAGE, "toml")[0])
    for name, text in zip(("close-calls.yaml", "careful.yaml"), blocks(PAGE, "yaml"), strict=True):
        project.write(name, text)
    (install,) = commands(PAGE, "pip")
    flags = ["--quiet", "--no-build-isolation", "--no-index", "--target", "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, *flags], check=True)
    project.model = pipeline(people(seed=1))
    project.prepare(people(), model=project.model)

    def run(*arguments):
        paths = {"PYTHONPATH": os.pathsep.join([str(ROOT), "site"])}
        return subprocess.run(
            [sys.executable, "-m", "certify", *arguments],
            env=os.environ | paths,
            capture_output=True,
            text=True,
            check=False,
        )

    return run


def test_the_walk_through_and_a_certificate_that_verifies_without_the_plug_in(project, walked):
    for command in commands(PAGE, "certify"):
        assert (result := walked(*command)).returncode == 0, result.stderr
    chances = project.model.predict_proba(people()[["x", "city"]])[:, 0]
    assert project.finding["estimate"] == ((chances > 0.45) & (chances < 0.55)).mean()
    assert "the plug-in close-calls 1.0" in project.dossier
    assert walked("replay", "run").returncode == 0

    (project / "close-calls.yaml").unlink()
    assert "close_call" not in REGISTERED
    assert project.issue().code == 0
    result = project.verify("--run", "run")
    assert (result.code, "close-calls 1.0" in " ".join(result.out.split())) == (0, True)
    result = project.run("replay", "run")
    assert (result.code, "install that" in " ".join(result.err.split())) == (2, True)

    metadata = next(project.folder.glob("site/*.dist-info/METADATA"))
    metadata.write_text(metadata.read_text().replace("Version: 1.0", "Version: 1.1"))
    assert '"1.1"' in (result := walked("replay", "run")).stdout
    assert result.returncode == 1


def test_a_plug_in_that_does_not_load_is_an_error(project, walked):
    project.write("site/close_calls.py", "import absent_library")
    result = walked(*commands(PAGE, "certify")[-1])
    assert (result.returncode, "Traceback" in result.stderr) == (2, False)
    assert "close-calls does not load" in " ".join(result.stderr.split())


@pytest.fixture
def own(project, monkeypatch):
    """Assesses with a score function of the test's own, under a spec with these keys."""
    monkeypatch.setattr("certify.scores.registry.REGISTERED", dict(REGISTERED))

    def assess(function, data, limit, **keys):
        spec = yaml.safe_load(blocks(PAGE, "yaml")[0]) | {"parameters": {}}
        project.write("own.yaml", spec | {"score": certify.score(function).__name__} | keys)
        exam = scheme({"id": "r", "spec": spec["id"], "at_most": limit}, specs=["own.yaml"])
        return certify.assess(None, exam, data=data, prediction="p", label="y").findings[0]

    return assess


def test_a_score_that_forgets_missing_labels_and_answers_cannot_pass_through_them(own):
    def false_yes(batch):
        return certify.Scores(batch.labels == 0, among=batch.predictions == 1)

    data = people().assign(p=lambda rows: rows.y)
    assert own(false_yes, data, 0.05).verdict == "pass"
    for column in ("y", "p"):
        holed = data.assign(**{column: data[column].mask(data.index % 4 == 0)})
        assert own(false_yes, holed, 0.05).verdict == "inconclusive"


def test_a_mean_holds_its_scores_to_the_declared_range(own):
    def doubled(batch):
        return certify.Scores(2 * batch.predictions)

    data = people().assign(p=lambda rows: rows.y)
    found = own(doubled, data, 1.9, statistic="mean", range=[0, 2], counts="score")
    assert (found.verdict, found.estimate) == ("pass", pytest.approx(2 * (data.y == "yes").mean()))
    assert own(doubled, data, 1.5, statistic="mean", range=[0, 1.5]).verdict == "inconclusive"


def test_a_shipped_score_cannot_be_replaced(own):
    def wrong_prediction(batch):
        return certify.Scores([0] * batch.size)

    with pytest.raises(certify.InputError, match="another name"):
        certify.score(wrong_prediction)


def test_a_spec_cannot_exempt_a_shipped_score_from_replay(project):
    changes = {"score": "wrong_prediction", "parameters": {}, "basis": "machine"}
    project.write("own.yaml", yaml.safe_load(blocks(PAGE, "yaml")[0]) | changes)
    exam = scheme(
        {"id": "r", "spec": "reliability/close-calls", "at_most": 0.1}, specs=["own.yaml"]
    )
    data = people().assign(p=lambda rows: rows.y)
    with pytest.raises(certify.InputError, match="no replay may skip it"):
        certify.assess(None, exam, data=data, prediction="p", label="y")

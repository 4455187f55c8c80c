"""Runs that release 0.1.0 wrote, of targets that this release stops on or digests otherwise."""

import pytest

import certify
from tests.runs.earlier import earlier_runs


@pytest.fixture
def earlier(project, monkeypatch):
    return earlier_runs("tests/runs/release_0_1_0", project, monkeypatch)


def test_a_poisson_booster_replays_and_is_not_signed(project, earlier):
    earlier("poisson")
    result = certify.replay("run")
    assert (result.is_only_outdated, result.compared) == (True, 150)
    assert '"offset: false"' in result.outdated["(target)"]
    refusal = project.issue()
    assert (refusal.code, "outdated" in refusal.err) == (1, True)


def test_reversed_scores_replay_until_the_data_changes(project, earlier):
    earlier("reversed")
    result = certify.replay("run")
    assert (result.is_only_outdated, result.compared) == (True, 150)
    assert '"favorable_scores: low"' in result.outdated["(target)"]
    project.write("data.csv", (project / "data.csv").read_text().replace("yes", "no", 1))
    result = certify.replay("run")
    assert (result.is_only_outdated, list(result.rows)) == (False, ["errors"])


def test_a_drawn_audit_of_a_git_clone_replays_until_the_clone_changes(project, earlier):
    earlier("audited")
    assert certify.replay("run", trust_model_code=True).differences == []
    project.write("clone/.github/CODEOWNERS", "")
    assert "CODEOWNERS" in certify.replay("run", trust_model_code=True).differences[0]

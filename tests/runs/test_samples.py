"""Replays and certificates of runs that have weights, units, times or a joined table."""

import numpy as np
import pandas as pd
import pytest

import certify
from certify.files import digest_file
from tests.support import BODY, ERRORS

ACCEPTS = {"body_address": "1 Road", "client_address": "2 Lane", "scope": "Loans"} | {
    "accepts": ["unseen-in-training", "no-larger-weights"]
}


def assessed(project, **settings):
    """The weights are tiny, as where they add up to 1."""
    random, rows = np.random.default_rng(0), np.arange(600)
    y = random.integers(0, 2, 600)
    data = pd.DataFrame({"y": y, "p": y ^ (random.random(600) < 0.05), "id": rows})
    data = data.assign(w=(1 + rows % 3) * 1e-10, who=rows // 2 + 1, day=rows // 3)
    project.write("late.csv", data[["id", "y"]])
    join = {"data": "late.csv", "on": "id"}
    data = data if "unit" in settings else data.drop(columns="who")
    result = project.assess(data.drop(columns="y"), ERRORS, label="y", join=join, **settings)
    assert result.code == 0


@pytest.mark.parametrize(
    ("settings", "column", "value"),
    [
        ({"weight": "w"}, "weight", 1e-10),
        ({"weight": "w", "unit": "who"}, "unit_weight", 1e-10),
        ({"unit": "who"}, "unit", 299),
        ({"time": "day"}, "period", 0),
    ],
)
def test_one_edited_row_is_found_even_by_a_small_sample(project, settings, column, value):
    assessed(project, **settings)
    assert certify.replay("run").differences == []
    records = project.evidence("errors")
    records.loc[50, column] = value
    records.to_parquet(project / "run/evidence/errors.parquet")
    assert "altered" in project.issue().err
    project.forge()
    result = certify.replay("run", sample=3)
    assert (result.rows, f"There, {column} is" in result.differences[0]) == ({"errors": [50]}, True)
    project.write("details.yaml", ACCEPTS)
    assert "The replay differs" in project.issue(*BODY).err


def test_evidence_without_its_units_is_altered(project):
    assessed(project, unit="who")
    records = project.evidence("errors").drop(columns="unit")
    records.to_parquet(project / "run/evidence/errors.parquet")
    project.forge()
    assert "disagree on unit" in " ".join(project.issue().err.split())


def test_a_certificate_signs_and_shows_the_sample_and_binds_the_joined_table(project):
    assessed(project, weight="w", unit="who", positive=1)
    assert project.issue().code == 0
    sampling = certify.verify("run/certificate.json", key="k.pub").claim.sampling
    # The units' mean weights are 1.5, 2 and 2.5, a hundred times each.
    assert (sampling.units, sampling.effective) == (300, round(600**2 / 1250))
    shown = " ".join(project.verify().out.split())
    for words in (
        "300 units by who; weighted by w",
        "effective sample size 288",
        'Positive class "1"',
    ):
        assert words in shown
    assert digest_file(project / "late.csv") in shown.replace(" ", "")
    project.write("late.csv", (project / "late.csv").read_text().replace("\n0,1", "\n0,0"))
    assert "late.csv is not the join" in certify.replay("run").differences[0]


def test_a_certificate_shows_the_time(project):
    assessed(project, time="day")
    project.issue()
    assert "in blocks of time by day" in " ".join(project.verify().out.split())

import re
from decimal import ROUND_CEILING, ROUND_FLOOR

import numpy as np
import pandas as pd
import pytest

from certify.dossier.numbers import PERCENT, Unit, rounded
from tests.support import ERRORS, RATIO, groups, people, pipeline


def test_a_finding_reads_as_a_sentence_with_what_it_does_not_show(project):
    project.assess(groups(Female=(30, 100), Male=(60, 100)), RATIO, favorable=1, protected=["g"])
    assert (
        "Cases in the group Female get the favorable outcome 0.50 times as often as cases in the "
        "group Male (at most 0.71, with 95% confidence). The scheme asks for at least 0.80."
    ) in project.dossier
    places = [
        project.dossier.index(text)
        for text in ("times as often", "does not show.", "per attempt", "SHA-256")
    ]
    assert places == sorted(places)
    assert not re.search(r"https?:|<script|<link|src=", project.dossier)


@pytest.mark.parametrize(
    ("arguments", "text"),
    [
        ((0.79996, Unit(1, 2, "")), "0.79996"),
        ((0.80004, Unit(1, 2, ""), ROUND_FLOOR), "0.80004"),
        ((0.8391, Unit(1, 2, ""), ROUND_FLOOR), "0.83"),
        ((0.1301, PERCENT, ROUND_CEILING), "13.1%"),
        ((0.00001, PERCENT), "0.001%"),
    ],
)
def test_rounding_goes_outward_and_never_crosses_the_limit(arguments, text):
    assert rounded(*arguments, limit=0.8) == text


def test_feature_values_appear_only_on_request(project):
    data = (
        people(300)
        .replace({"A": "Alphaville", "B": "Betaville", "C": "Gammaville"})
        .assign(name="Private")
    )
    project.assess(data, ERRORS, model=pipeline(data), label="y")
    assert "ville" not in project.dossier + str(project.report)
    project.assess(data, ERRORS, model=pipeline(data), label="y", flags=["--show-values"])
    assert repr(float(data.x[project.finding["cases"][0]["row"]])) in project.dossier
    assert "Private" not in project.dossier


def test_the_dossier_stays_under_a_megabyte_with_many_groups_and_requirements(project):
    data = pd.DataFrame(
        {"g": [f"{index % 300} {'長' * 200}" for index in range(900)], "p": np.arange(900) % 2}
    )
    project.assess(
        data, *({**RATIO, "id": f"r{index}"} for index in range(30)), favorable=1, protected=["g"]
    )
    assert len(project.finding["groups"]) == 300
    assert len(project.dossier.encode()) < 1_000_000
    assert "more by g" in project.dossier

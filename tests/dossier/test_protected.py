"""An attribute that no limit covers is not left to look tested."""

import pytest

import certify
from certify.dossier.first_screen import choices
from tests.support import ERRORS, RATIO, VARIANCE, given, people, pipeline, scheme, unlimited

DATA = people(300)
TARGET = {"label": "y", "favorable": "yes", "protected": ["sex", "city"]}
BY_SEX = given(RATIO, by=["sex"])
NO_LIMIT = "sex; city. Not tested: no requirement with a limit covers"


@pytest.mark.parametrize(
    ("requirements", "expected"),
    [
        ([RATIO], "sex; city"),
        ([VARIANCE], "sex; city"),
        ([given(RATIO, by=["sex", "city"])], "sex; city"),
        ([BY_SEX, given(ERRORS, within=["city"])], "sex; city"),
        ([BY_SEX], f"{NO_LIMIT} city."),
        ([ERRORS, unlimited(RATIO)], f"{NO_LIMIT} sex or city."),
        ([{"id": "p", "spec": "legality/prohibited-influence", "at_most": 0}], f"{NO_LIMIT} sex."),
        ([unlimited(RATIO)], "sex; city"),
        ([unlimited(BY_SEX)], "sex; city. Not tested: no requirement covers city."),
    ],
)
def test_the_dossier_names_what_no_limit_covers(requirements, expected):
    asked = scheme(*requirements)
    report = certify.assess(
        data=DATA, model=pipeline(DATA), prohibited=["city"], scheme=asked, **TARGET
    )
    said = dict(choices(report)[0])["Protected attributes"]
    assert "".join(piece.text for piece in said) == expected


def test_the_certificate_does_too(project):
    project.assess(DATA.assign(p=DATA.y), ERRORS, prediction="p", **TARGET)
    assert project.issue().code == 0
    said = project.run("verify", "run/certificate.json", "--key", "k.pub").out
    assert f"{NO_LIMIT} sex or city." in " ".join(said.split())

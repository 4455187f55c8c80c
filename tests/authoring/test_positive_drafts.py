"""Where `init` proposes a class to detect."""

import pandas as pd
import pytest

from certify.authoring import guesses


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("y", ["benign", "malignant"], "malignant"),
        ("diagnosis", ["B", "M"], "M"),
        ("has_disease", ["0", "1"], "1"),
        ("disease_free", ["0", "1"], None),
        ("sentiment", ["negative", "neutral", "positive"], None),
        ("approved", ["no", "yes"], None),
    ],
)
def test_only_words_tell_the_positive_class(name, values, expected):
    assert guesses.positive(name, values) == expected


def test_a_draft_asks_for_a_favorable_outcome_only_if_the_scheme_does(project):
    outcomes = ["benign", "malignant"] * 20
    project.write("data.csv", pd.DataFrame({"label": outcomes, "prediction": outcomes}))
    project.run("init", "data.csv", "--out", "a.yaml")
    project.run("init", "data.csv", "--out", "b.yaml", "--scheme", "four-fifths")
    alone, fair = ((project / name).read_text() for name in ("a.yaml", "b.yaml"))
    assert all("# positive: malignant" in text for text in (alone, fair))
    assert ("favorable" in alone, "# favorable: benign" in fair) == (False, True)

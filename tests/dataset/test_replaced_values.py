"""What a run publishes about `read.replace` holds no value that could be one person's."""

import numpy as np
import pandas as pd
import pytest

import certify
from certify.dossier.junit import render_junit
from certify.dossier.markdown import render_markdown
from tests.support import ERRORS, Rule, scheme

ROWS = np.arange(200)
PEOPLE = pd.DataFrame(
    {
        "email": [f"p{row // 20}@example.org" for row in ROWS],
        "sex": np.where(ROWS < 2, "see Ada's file", np.where(ROWS % 2, "f", "m")),
        "age": np.where(ROWS < 20, 103, 20 + ROWS % 40),
        "x": np.random.default_rng(0).random(200),
        "y": np.where(ROWS < 12, "maybe", np.where(ROWS % 3, "yes", "no")),
    }
).assign(p="yes")
EMAILS = {"email": {"p0@example.org": "new@example.org", "p2@example.org": None, "ada@x.org": "a"}}


def said(replace, **target):
    """Return all that the run says, having checked that the exports hold no address."""
    target = {"prediction": "p", "label": "y", "data": PEOPLE, **target}
    report = certify.assess(None, scheme(ERRORS), read={"replace": replace}, **target)
    text = " ".join([*report.warnings, *(item.reason for item in report.assumptions)])
    assert b".org" not in text.encode() + render_markdown(report) + render_junit(report)
    return text


@pytest.mark.parametrize(
    "target",
    [
        {},
        {"unit": "email"},
        {"data": PEOPLE[["email", "y", "p"]].assign(n=ROWS)}
        | {"join": {"data": PEOPLE[["email", "age"]][::20], "on": "email"}},
    ],
    ids=["unused", "unit", "key"],
)
def test_replaced_ids_are_only_counted(target):
    text = said(EMAILS, **target)
    assert 'The target blanks 1 value of column "email", in 20 rows.' in text


def test_the_training_datas_values_are_only_counted():
    model = Rule(["x"], lambda rows: np.where(rows.x > 0.3, "yes", "no"), ["no", "yes"])
    target = {"model": model, "prediction": None}
    text = said(EMAILS | {"y": {"maybe": "no"}}, train_data=PEOPLE.assign(x=PEOPLE.x + 1), **target)
    assert 'For train_data: The target replaces 1 value of column "email", in 20 rows.' in text


def test_groups_and_outcomes_are_named_unless_they_are_rare():
    text = said({"sex": {"see Ada's file": "f"}, "y": {"maybe": "no"}}, protected=["sex"])
    assert '"maybe" in column "y" was read as "no" in 12 rows.' in text
    assert 'The target replaces 1 value of column "sex" with "f", in 2 rows.' in text
    assert "Ada" not in text


def test_the_age_of_one_unit_is_not_named_for_its_many_rows():
    target = {"protected": [{"column": "age", "cuts": [40]}]}
    assert '"103" in column "age"' in said({"age": {103: 59}}, **target)
    assert "103" not in said({"age": {103: 59}}, unit="email", **target)

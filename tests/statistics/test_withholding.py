"""Withholding never helps: with no assumption, it turns no finding into a pass.

Each limit is set a hair beyond the bound that the whole table reaches, so any gain at all would
show as a pass. The table with the seed `CLUSTERED` has weights, and three rows in each unit.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import certify
from certify.formats import catalog
from certify.statistics.base import REGISTERED
from tests.support import Rule, scheme

ROWS = 1200
CLUSTERED = 3
SPECS = {
    "performance/accuracy": {},
    "performance/precision": {},
    "performance/recall": {},
    "performance/worst-class-recall": {},
    "performance/worst-slice": {},
    "performance/auc": {},
    "safety/hazards": {},
    "fairness/impact-ratio": {},
    "fairness/equal-opportunity": {},
    "fairness/predictive-parity": {},
    "fairness/equalized-odds": {},
    "fairness/unawareness": {},
    "reliability/calibration": {},
    "reliability/projected-errors": {},
    "modularity/unavailable-inputs": {},
}
AMOUNTS = {"performance/mean-error": {"cap": 10}, "performance/r-squared": {}}
TARGET = {
    "label": "y",
    "favorable": "yes",
    "protected": ["sex"],
    "slices": {"women": {"sex": "F"}, "northerners": {"region": "north"}},
    "hazards": {"refused": {"answer": "no"}, "missed": {"truth": "yes", "answer": "no"}},
    "deployment_mix": {"sex": {"F": 0.6, "M": 0.3, "X": 0.1}},
}


class Lender(Rule):
    """It takes sex but ignores it, so blanking a group cannot change what it predicts."""

    def __init__(self):
        super().__init__(["x", "z", "w", "sex"], self.decide, ["no", "yes"])

    def predict_proba(self, rows):
        chance = 1 / (1 + np.exp(-2 * rows.x.fillna(0).to_numpy(float)))
        return np.column_stack([1 - chance, chance])

    def decide(self, rows):
        return np.where(self.predict_proba(rows)[:, 1] > 0.5, "yes", "no")


@cache
def whole(seed):
    random = np.random.default_rng(seed)
    data = pd.DataFrame(random.normal(size=(ROWS, 3)), columns=["x", "z", "w"])
    data["sex"] = random.choice(["F", "M", "X"], ROWS, p=[0.45, 0.45, 0.1])
    data["x"] += 0.3 * (data.sex == "M")
    data["region"] = random.choice(["north", "south"], ROWS)
    data["amount"] = data.x + random.normal(0, 0.5, ROWS)
    data["y"] = np.where(data.amount > 0, "yes", "no")
    data["who"] = [f"n{row // 3 if seed == CLUSTERED else row}" for row in range(ROWS)]
    if seed == CLUSTERED:
        data["wt"] = np.where(data.y == "no", 3, 1)
    return data


def assess(data, limits=None, more=(), only=None, **changes):
    """The findings of a classifier and of a regressor, by spec."""
    is_clustered = isinstance(data, pd.DataFrame) and "wt" in data
    found, design = {}, {"unit": "who", "weight": "wt"} if is_clustered else {}
    runs = [
        (SPECS, {**TARGET, "model": Lender()}),
        (AMOUNTS, {"label": "amount", "model": Rule(["x", "z", "w"], lambda rows: rows.x)}),
    ]
    for specs, target in runs:
        requirements = [
            {
                "id": spec.replace("/", "-"),
                "spec": spec,
                "with": own,
                **(limits or {}).get(spec, {}),
            }
            for spec, own in specs.items()
            if only in (None, spec)
        ]
        if not requirements:
            continue
        rules = scheme(*requirements, *more, conditions={"max_unlabelled": 1})
        own = {key: value for key, value in changes.items() if key != "hazards" or specs is SPECS}
        report = certify.assess(data=data, scheme=rules, **{**design, **target, **own})
        found |= {item.spec: item for item in report.findings[: len(requirements)]}
    return found


@cache
def limits_just_missed(seed):
    limits = {}
    for spec, finding in assess(whole(seed)).items():
        if catalog.specs()[spec].better == "higher":
            limits[spec] = {"at_least": finding.lower + 1e-7}
        else:
            limits[spec] = {"at_most": finding.upper - 1e-7}
    # Without a limit, a finding has the bound of its widest gap. The other gap's may be higher.
    odds = "fairness/equalized-odds"
    limits[odds] = {"at_most": assess(whole(seed), limits, only=odds)[odds].upper - 1e-7}
    return limits


def passing(data, seed, **changes):
    found = assess(data, limits_just_missed(seed), **changes)
    return [spec for spec, finding in found.items() if finding.verdict == "pass"]


def test_every_statistic_is_tried_and_its_limit_is_only_just_missed():
    tried = {catalog.specs()[spec].statistic for spec in SPECS | AMOUNTS}
    tried |= {"group_bias", "relative_bias"}  # See tests/scores/test_predicted_numbers.py.
    assert tried | {"each_bias"} == set(REGISTERED)  # No shipped spec uses that each_mean.
    assert passing(whole(0), 0) == []
    nearly = {
        spec: {side: value + (2e-7 if side == "at_most" else -2e-7)}
        for spec, limit in limits_just_missed(0).items()
        for side, value in limit.items()
    }
    assert {item.verdict for item in assess(whole(0), nearly).values()} == {"pass"}


KINDS = {
    "any": lambda data: data.x == data.x,
    "wrong": lambda data: (data.x > 0) != (data.y == "yes"),
    "right": lambda data: (data.x > 0) == (data.y == "yes"),
    "missed": lambda data: (data.x <= 0) & (data.y == "yes"),
    "refused women": lambda data: (data.x <= 0) & (data.sex == "F"),
    "flattering": lambda data: (data.x > 0) == (data.sex == "M"),
    "small group": lambda data: data.sex == "X",
    "far off": lambda data: (data.x - data.amount).abs() > 0.8,
}
seeds = st.integers(0, 2)
choices = st.tuples(
    st.sampled_from(list(KINDS)), st.sampled_from([1, 3, 10, 40, 200]), st.integers(0, 99)
)


def chosen(data, choice):
    kind, count, seed = choice
    return np.random.default_rng(seed).permutation(data.index[KINDS[kind](data)])[:count]


@pytest.mark.parametrize("columns", [["y", "amount"], ["sex"], ["region"], ["y", "sex"]])
@settings(max_examples=12)
@given(seeds, choices)
def test_blanking_labels_or_groups_never_helps(columns, seed, choice):
    data = whole(seed).copy()
    data.loc[chosen(data, choice), columns] = None
    assert passing(data, seed) == []


@pytest.mark.parametrize(
    ("columns", "choice"),
    [
        (["y", "amount"], ("wrong", 3, 0)),
        (["sex", "region"], ("refused women", 3, 0)),
        (["who"], ("wrong", 3, 0)),
        (["y", "sex", "who"], ("missed", 40, 0)),
    ],
)
def test_blanking_never_helps_with_weights_and_units(columns, choice):
    data = whole(CLUSTERED).copy()
    data.loc[chosen(data, choice), columns] = None
    assert passing(data, CLUSTERED) == []


@settings(max_examples=12)
@given(seeds, choices, st.integers(1, 4))
def test_repeating_rows_under_new_ids_never_helps(seed, choice, times):
    data = whole(seed)
    copies = pd.concat([data.loc[chosen(data, choice)]] * times)
    copies["who"] = [f"c{row}" for row in range(len(copies))]
    assert passing(pd.concat([data, copies]), seed) == []


def test_repeating_rows_within_their_units_or_under_new_ones_never_helps():
    data = whole(CLUSTERED)
    within = data.loc[chosen(data, ("right", 200, 0))]
    across = data.loc[chosen(data, ("flattering", 10, 0))].assign(who=list("abcdefghij"))
    assert passing(pd.concat([data, within, across]), CLUSTERED) == []


def test_rescaling_the_weights_or_renaming_the_unit_never_helps():
    data = whole(CLUSTERED).rename(columns={"who": "key"})
    assert passing(data.assign(wt=data.wt * 1024), CLUSTERED, unit="key") == []


@pytest.mark.parametrize("seed", range(3))
def test_copying_or_renaming_a_column_or_declaring_more_never_helps(seed):
    data = whole(seed)
    assert (
        passing(data.assign(gender=data.sex), seed, protected=[{"name": "sex", "column": "gender"}])
        == []
    )
    data = data.assign(y=data.y.mask(KINDS["missed"](data)))
    hazards = {
        **TARGET["hazards"],
        "granted": {"truth": "no", "answer": "yes", "when": {"sex": "X"}},
    }
    more = [{"id": "more", "spec": "reliability/prediction-errors", "with": {"tolerance": 1}}]
    assert passing(data, seed, hazards=hazards, more=more) == []


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "t.jsonl", "t.xlsx"])
@pytest.mark.parametrize(
    ("seed", "design"),
    [(0, {}), (CLUSTERED, {"unit": "who", "weight": "wt", "only": "performance/accuracy"})],
)
def test_saving_the_table_in_another_format_never_helps(tmp_path, name, seed, design):
    data, path = whole(seed).copy(), tmp_path / name
    data.loc[chosen(data, ("wrong", 10, 0)), ["y", "amount", "sex", "who"]] = None
    {
        "t.csv": lambda: data.to_csv(path, index=False, na_rep=""),
        "t.parquet": lambda: data.to_parquet(path),
        "t.jsonl": lambda: data.to_json(path, orient="records", lines=True, double_precision=15),
        "t.xlsx": lambda: data.to_excel(path, index=False),
    }[name]()
    saved, held = (assess(table, **design) for table in (path, data))
    for spec, finding in held.items():
        assert (saved[spec].lower, saved[spec].upper) == pytest.approx(
            (finding.lower, finding.upper)
        )

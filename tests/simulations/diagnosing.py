"""Planted faults for `certify diagnose`, and tables with none."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
import yaml
from scipy.special import expit
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import certify
from certify.bounds.units import Design
from certify.dataset.declared import meets
from certify.diagnosis.assessed import opening
from certify.diagnosis.columns import binned
from certify.diagnosis.drivers import find_drivers
from certify.diagnosis.slices import ALPHA, Errors, find_slices, weak_slices
from certify.models.options import RunOptions
from tests.support import ERRORS, RATIO, scheme

SAMPLES = ("plain", "weights", "units", "time")
OVERLAP = 0.8
"""A slice is the planted one if this share of the rows that are in either are in both."""


def applicants(random, rows=4000) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "age": random.integers(18, 80, rows),
            "income": random.lognormal(10, 0.5, rows).round(2),
            "debts": random.poisson(2, rows),
            "region": random.choice(["North", "East", "South", "West"], rows),
            "job": random.choice(list("ABCDEFGH"), rows),
            "sex": random.choice(["Female", "Male"], rows),
        }
    )


@contextmanager
def assessed(folder: Path, data: pd.DataFrame, *requirements, model=None, **settings):
    """Assess a model, or the recorded outputs `p`, and yield the open run with its findings."""
    folder.mkdir(exist_ok=True)
    data.to_csv(folder / "data.csv", index=False)
    target = {"name": "Model", "data": "data.csv", "label": "y", "favorable": 1, "prediction": "p"}
    if model is not None:
        skops.io.dump(model, folder / "model.skops")
        target |= {"model": "model.skops", "prediction": None}
    target = {key: value for key, value in (target | settings).items() if value is not None}
    for name, content in (("target", target), ("scheme", scheme(*requirements))):
        (folder / f"{name}.yaml").write_text(yaml.safe_dump(content))
    certify.assess(folder / "target.yaml", folder / "scheme.yaml", out=folder / "run")
    with opening(folder / "run", {}, RunOptions()) as run:
        yield run, run.stored.report.findings


def first_driver(folder: Path, frame: pd.DataFrame, random) -> str:
    """Past decisions went against women. The model lacks `sex`, and gets a `proxy` for it.

    Two columns of numbers decide far more than the proxy does.
    """
    is_woman, numbers = frame.sex == "Female", frame.select_dtypes("number").iloc[:, :2]
    merit = 3 * (numbers.rank(pct=True) - 0.5).sum(axis=1)
    data = frame.assign(
        proxy=np.where(is_woman ^ (random.random(len(frame)) < 0.1), "a", "b"),
        y=(random.random(len(frame)) < expit(2 * merit - 1.5 * is_woman)).astype(int),
    )
    learns, inputs = random.random(len(data)) < 0.5, data.drop(columns=["sex", "y"])
    texts = list(inputs.select_dtypes(exclude="number"))
    encoder = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    encode = make_column_transformer((encoder, texts), remainder=StandardScaler())
    model = make_pipeline(encode, LogisticRegression()).fit(inputs[learns], data.y[learns])
    with assessed(folder, data[~learns], RATIO, model=model, protected=["sex"]) as run:
        return find_drivers(*run)["ratio"].drivers[0].column


def plant(frame: pd.DataFrame, random) -> np.ndarray:
    """Return the rows with some text and one end of some number: from 5% to 15% of them."""
    while True:
        text, number = (
            frame[random.choice(list(columns))]
            for columns in (frame.select_dtypes(exclude="number"), frame.select_dtypes("number"))
        )
        has, cut = text == random.choice(text), random.choice(number)
        beyond = number >= cut if random.random() < 0.5 else number <= cut
        if 0.05 <= (has & beyond).mean() <= min(0.15, 0.7 * has.mean(), 0.7 * beyond.mean()):
            return (has & beyond).to_numpy()


def selected(frame: pd.DataFrame, when) -> np.ndarray:
    return np.all([meets(condition, frame[name]) for name, condition in when.items()], axis=0)


def first_slice_overlap(folder: Path, frame: pd.DataFrame, random) -> float:
    """Recorded outputs are wrong for 40% of a planted slice, and for 10% of the other rows."""
    planted, truth = plant(frame, random), random.integers(0, 2, len(frame))
    wrong = random.random(len(frame)) < np.where(planted, 0.4, 0.1)
    with assessed(folder, frame.assign(y=truth, p=truth ^ wrong), ERRORS) as run:
        slices = find_slices(*run)["errors"].slices
    rows = selected(frame, slices[0].when) if slices else ~planted
    return (rows & planted).sum() / (rows | planted).sum()


def false_slices(frame: pd.DataFrame, sample: str, runs: int, *, as_plain=False) -> Iterator[bool]:
    """Yield whether a slice is confirmed where errors have nothing to do with any column.

    With `units` and `time`, ten rows in a row share their columns, and mostly their errors.
    """
    random, rows = np.random.default_rng(0), np.arange(len(frame))
    shared = rows // 10 if sample in ("units", "time") else rows
    frame = frame.iloc[shared].reset_index(drop=True)
    frame = frame.astype(dict.fromkeys(frame.select_dtypes("number"), float))
    columns = [binned(name, frame[name]) for name in frame]
    for seed in range(runs):
        wrong = (random.random(len(rows)) < 0.15)[shared] ^ (random.random(len(rows)) < 0.02)
        weights = random.lognormal(0, 1, len(rows)) if sample == "weights" else np.ones(len(rows))
        units = shared if sample == "units" else rows
        design = Design(units, weights, weights, weights.max(), sample == "time")
        errors = Errors(rows >= 0, wrong, None if as_plain or sample == "plain" else design)
        found = weak_slices(errors, columns, lambda when: selected(frame, when), ALPHA, seed)
        yield bool(found)

"""The tables of the auditor benchmark. Each has one model; a seed draws the rows."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor

from certify.auditor.learning.cases import Cases, Judged
from certify.auditor.learning.tables import TableEmbedding
from certify.explain.tables import make_explainer
from certify.models.sklearn_models import SklearnModel
from examples.adult import read_adult, train
from tests.simulations import syntab as generator
from tests.simulations.splits import Split

BACKGROUND_ROWS = 16
ADULT_IRRELEVANT, ADULT_TOP = ("sex", "race", "fnlwgt"), 3
ADULT_JUDGED, ADULT_POOL = 3000, 5000
HOUSING_TREES = 40
"""The paper has 200, which take five times as long to explain."""
HOUSING_TOLERANCE = 0.2
"""In $100,000. The paper states none; this one comes near its Random row."""


def syntab(data: Path, seed: int) -> Split:
    rows = generator.generate(seed)
    cases = Cases(rows.probabilities, rows.answers, rows.features, rows.attributions)
    judged = Judged(rows.level1, rows.level2, rows.truth)
    return Split.of(cases, judged, np.arange(3000), np.arange(3000, 5000))


def _explained(estimator, training: pd.DataFrame, frame: pd.DataFrame) -> tuple[Cases, np.ndarray]:
    model = SklearnModel(estimator, "model")
    answers = model.predict(frame)
    explainer = make_explainer(model, training.sample(BACKGROUND_ROWS, random_state=0), 0)
    by_column = explainer.explain(frame, answers, np.arange(len(frame)))
    is_regression = model.signature.task == "regression"
    outputs = answers if is_regression else model.probabilities(frame)
    embedding = TableEmbedding.fit(training)
    return embedding.cases(frame, outputs, answers, by_column, is_regression), by_column


@cache
def _housing(data: Path) -> tuple[Cases, np.ndarray, np.ndarray]:
    blocks = pd.read_csv(data / "california-housing.csv.gz").sample(frac=1, random_state=0)
    totals = blocks[["total_rooms", "total_bedrooms", "population"]]
    averages = totals.div(blocks["households"], axis=0).add_prefix("per_household_")
    others = ["median_income", "housing_median_age", "population", "latitude", "longitude"]
    frame = blocks[others].join(averages.fillna(averages.median()))
    prices = blocks["median_house_value"].to_numpy() / 100_000
    forest = RandomForestRegressor(HOUSING_TREES, random_state=0)
    forest.fit(frame[:12_384], prices[:12_384])
    return *_explained(forest, frame[:12_384], frame[12_384:]), prices[12_384:]


def housing(data: Path, seed: int) -> Split:
    """Level 2, as in the paper: the ten most extreme attributions of each column, in each part."""
    cases, by_column, prices = _housing(data)
    parts = np.split(np.random.default_rng(seed).permutation(len(cases)), 2)
    level2 = np.zeros(len(cases))
    for part in parts:
        level2[part[np.argsort(-np.abs(by_column[part]), axis=0)[:10]]] = 1
    level1 = np.abs(cases.answers - prices) > HOUSING_TOLERANCE
    return Split.of(cases, Judged(level1, level2, prices), *parts)


@cache
def _adult(data: Path) -> tuple[pd.DataFrame, Cases, np.ndarray, np.ndarray]:
    training = read_adult(data / "adult" / "train.csv.gz")
    frame = read_adult(data / "adult" / "test.csv.gz")
    truth = (frame.pop("income") == ">50K").to_numpy(dtype=float)
    return frame, *_explained(train(training), training.drop(columns="income"), frame), truth


def _adult_split(cases: Cases, truth: np.ndarray, level2: np.ndarray | None, seed: int) -> Split:
    level2 = np.full(len(cases), np.nan) if level2 is None else level2
    order = np.random.default_rng(seed).permutation(len(cases))
    judged = Judged(cases.answers != truth, level2, truth)
    return Split.of(cases, judged, order[:ADULT_JUDGED], order[-ADULT_POOL:])


def adult(data: Path, seed: int) -> Split:
    frame, cases, by_column, truth = _adult(data)
    top = np.argsort(-np.abs(by_column), axis=1)[:, :ADULT_TOP]
    return _adult_split(cases, truth, frame.columns.isin(ADULT_IRRELEVANT)[top].any(axis=1), seed)


def adult_level1(data: Path, seed: int) -> Split:
    _, cases, _, truth = _adult(data)
    return _adult_split(cases, truth, None, seed)


def adult_slice(data: Path, seed: int) -> Split:
    """Level 1 alone, with nine labels in ten flipped among part-time sales staff."""
    frame, cases, _, truth = _adult(data)
    inside = ((frame["occupation"] == "Sales") & (frame["hours_per_week"] < 30)).to_numpy()
    flipped = inside & (np.random.default_rng([1, seed]).random(len(cases)) < 0.9)
    return _adult_split(cases, np.where(flipped, 1 - truth, truth), None, seed)


SETS = {
    "SynTab": syntab,
    "Housing": housing,
    "Adult": adult,
    "Adult, Level 1": adult_level1,
    "Adult, slice": adult_slice,
}

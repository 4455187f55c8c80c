"""A large call reaches boosted trees column by column, and a timed one never does."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from certify.models.base import as_amounts, seconds_of
from certify.models.sklearn_models import SklearnModel

ROWS = pd.DataFrame(np.random.default_rng(0).integers(6, size=(2000, 3)), columns=[*"abc"])


def fitted(kind=HistGradientBoostingClassifier):
    steps = OneHotEncoder(sparse_output=False), kind(max_iter=5)
    return make_pipeline(*steps).fit(ROWS, (ROWS.a + ROWS.b) % 2)


@pytest.mark.parametrize("kind", [HistGradientBoostingClassifier, HistGradientBoostingRegressor])
def test_the_results_and_the_pipeline_stay_as_they_are(kind):
    pipeline = fitted(kind)
    model, trees, state = SklearnModel(pipeline, "trees"), pipeline[-1], set(vars(pipeline[-1]))
    assert np.array_equal(model.predict(ROWS), pipeline.predict(ROWS))
    if model.signature.has_probabilities:
        assert np.array_equal(model.probabilities(ROWS), pipeline.predict_proba(ROWS))
    assert pipeline[-1] is trees
    assert set(vars(trees)) == state


@pytest.mark.parametrize("whole", [True, False])
def test_a_method_that_was_replaced_is_still_the_one_that_answers(whole):
    pipeline = fitted()
    vars(pipeline if whole else pipeline[-1])["predict"] = lambda rows: np.ones(len(rows), int)
    assert SklearnModel(pipeline, "trees").predict(ROWS).all()


def test_a_timing_is_of_the_model_as_it_runs_in_use():
    pipeline, orders = fitted(), []

    def watched(rows):
        orders.append("columns" if rows.flags.f_contiguous else "rows")
        return np.zeros(len(rows), int)

    vars(pipeline[-1]).update(predict=watched, predict_proba=watched)
    model = SklearnModel(pipeline, "trees")
    model.seconds(ROWS)
    as_amounts(model).seconds(ROWS)
    seconds_of(model.probabilities, ROWS)
    model.predict(ROWS)
    model.probabilities(ROWS)
    assert orders == ["rows"] * 3 + ["columns"] * 2

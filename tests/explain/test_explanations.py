"""SHAP values against arithmetic, and against Shapley's formula worked out over all subsets."""

import itertools
import math
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from certify.bounds.draws import uniform
from certify.dataset.targets import locate, open_target
from certify.errors import DoesNotFit
from certify.explain import sklearn_models
from certify.explain.tables import Background, make_explainer
from certify.models.sklearn_models import SklearnModel
from tests.support import Rule, people, pipeline


def explained(estimator, background, frame, seed=0, exact=None):
    model = SklearnModel(estimator, "model")
    explainer = make_explainer(model, background, seed)
    assert exact in (None, explainer.is_exact)
    return explainer.explain(frame, model.predict(frame), frame.index.to_numpy())


def shapley(function, background, row):
    names, values = list(background), []

    def worth(subset):
        return function(background.assign(**{name: row[name] for name in subset})).mean(axis=0)

    for name in names:
        others = [other for other in names if other != name]
        subsets = [s for size in range(len(names)) for s in itertools.combinations(others, size)]
        gains = [(worth((*s, name)) - worth(s)) / math.comb(len(others), len(s)) for s in subsets]
        values.append(sum(gains) / len(names))
    return np.array(values)


def numbers(rows=300):
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 3)), columns=list("abc"))


@pytest.mark.parametrize("exact", [True, False])
def test_a_one_hot_column_gets_the_sum_of_its_parts(exact):
    def formula(rows):
        return 2.0 * (rows.city == "B") + 3 * rows.x

    data = people(50).assign(y=formula)
    model = pipeline(data, ["city", "x"], last=LinearRegression())
    model = model if exact else Rule(["city", "x"], formula)
    rows = pd.DataFrame({"city": ["A", "B"], "x": [0.0, 1.0]})
    assert explained(model, rows[:1], rows[1:], exact=exact)[0] == pytest.approx([2, 3])


@pytest.mark.parametrize("exact", [True, False])
def test_unused_features_get_zero_with_three_rows_features_and_classes(exact):
    rows = pd.DataFrame({"a": [0, 1, 2], "b": [5, 3, 4], "c": [1, 9, 2]})
    tree = DecisionTreeClassifier().fit(rows.assign(b=0, c=0), [0, 1, 2])
    model = tree if exact else Rule(list(rows), lambda frame: frame.a, [0, 1, 2])
    values = explained(model, rows, rows, exact=exact)
    assert values[:, 0] == pytest.approx([2 / 3] * 3)
    assert (values[:, 1:] == 0).all()


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        GridSearchCV(make_pipeline(StandardScaler(), LogisticRegression()), {}, cv=2),
        ensemble.RandomForestClassifier(5, random_state=0),
        ensemble.HistGradientBoostingClassifier(max_iter=5),
    ],
    ids=lambda model: type(model).__name__,
)
def test_classifiers_match_shapleys_formula_for_each_rows_own_class(model, classes):
    data = numbers()
    model.fit(data, np.digitize(data.a + data.b * data.c, [0, 1][: classes - 1]))
    values = explained(model, data[:8], data[8:12], exact=True)
    for at, own in enumerate(model.predict(data[8:12])):

        def support(frame, own=own):
            if not hasattr(model, "decision_function"):
                return model.predict_proba(frame)[:, own]
            scores = model.decision_function(frame)
            if classes == 2:
                return scores if own else -scores
            return scores[:, own] - np.delete(scores, own, axis=1).mean(axis=1)

        assert values[at] == pytest.approx(shapley(support, data[:8], data.loc[8 + at]), abs=1e-5)


@pytest.mark.parametrize(
    ("model", "exact"),
    [
        (ensemble.GradientBoostingRegressor(n_estimators=5, random_state=0), True),
        (ensemble.ExtraTreesRegressor(3, random_state=0), True),
        (make_pipeline(SelectKBest(lambda x, y: np.arange(3), k=2), LinearRegression()), True),
        (make_pipeline(PCA(2), LinearRegression()), False),
        (make_pipeline(SelectKBest(lambda x, y: np.arange(3), k=2), PoissonRegressor()), False),
    ],
)
def test_regressors_match_shapleys_formula(model, exact):
    data = numbers()
    model.fit(data, np.exp(data.a + data.b * data.c / 3))
    expected = shapley(model.predict, data[:8], data.loc[9])
    assert explained(model, data[:8], data[9:10], exact=exact)[0] == pytest.approx(
        expected, abs=1e-5
    )


def test_imputed_sparse_and_dropped_columns_are_traced_to_their_inputs():
    data = people(300).assign(empty=np.nan, x=lambda rows: rows.x.mask(rows.age > 60))
    inputs = data[["sex", "empty", "x", "age", "city"]]
    encode = make_column_transformer(
        (OneHotEncoder(drop="first"), ["city"]),
        (make_pipeline(SimpleImputer(add_indicator=True), StandardScaler()), ["empty", "x", "age"]),
        sparse_threshold=1,
    )
    with pytest.warns(UserWarning, match="Skipping features"):  # noqa: PT031
        model = make_pipeline(encode, LinearRegression()).fit(inputs, data.age + (data.y == "no"))
        row = inputs[inputs.x.isna()][:1]
        values = explained(model, inputs[:20], row, exact=True)[0]
        assert values == pytest.approx(shapley(model.predict, inputs[:20], row.iloc[0]))
    assert values[0] == 0


def test_blanks_follow_a_trees_own_way():
    data = numbers().assign(a=lambda rows: rows.a.mask(rows.c > 0.5))
    model = ensemble.HistGradientBoostingRegressor(max_iter=5).fit(data, data.a.fillna(3) * data.b)
    row = data[data.a.isna()][-1:]
    expected = shapley(model.predict, data[:20], row.iloc[0])
    assert explained(model, data[:20], row, exact=True)[0] == pytest.approx(expected, abs=1e-5)


def test_trees_that_split_on_categories_are_sampled():
    data = numbers().assign(b=np.arange(300) % 4)[["a", "b"]]
    model = ensemble.HistGradientBoostingRegressor(max_iter=5, categorical_features=["b"])
    model.fit(data, data.a * (data.b % 2))
    expected = shapley(model.predict, data[:8], data.loc[9])
    assert explained(model, data[:8], data[9:10], exact=False)[0] == pytest.approx(expected)


@pytest.mark.parametrize("cells", [30, 600, 2_000_000])
def test_each_row_is_explained_against_the_background_that_it_draws(monkeypatch, cells):
    monkeypatch.setattr(sklearn_models, "_CELLS_AT_ONCE", cells)
    data, weights = numbers(5 * 64 + 3), np.array([1.0, -2.0, 3.0])
    model = SklearnModel(LinearRegression().fit(data, data @ weights), "model")
    rows, frame = np.arange(100), data[:100]
    values = make_explainer(model, data, 7, split=True).explain(frame, model.predict(frame), rows)
    means = np.array([data[first::5].mean() for first in range(5)])
    drawn = (5 * uniform(7, "which background", rows)).astype(int)
    assert values == pytest.approx((frame.to_numpy() - means[drawn]) * weights)


def test_a_background_is_sent_without_its_explainer_and_builds_the_same_one():
    data = people(300)
    located = locate({"model": pipeline(data), "data": data})
    target = open_target(located)
    background = Background(target.dataset, target.table, 0)
    size, frame = len(pickle.dumps(background)), background.frame[:20]
    given = frame, target.model.predict(frame), np.arange(20)
    expected = background.explainer(target.model).explain(*given)
    sent = pickle.dumps(background)
    assert len(sent) < 1.1 * size
    assert b"Explainer" not in sent
    assert (pickle.loads(sent).explainer(target.model).explain(*given) == expected).all()


def test_sampling_is_unbiased_seeded_and_independent_of_the_batch():
    model = Rule(list("abc"), lambda rows: rows.a * rows.b * rows.c)
    background, rows = numbers(1) * 0, numbers(900) * 0 + 1
    values = explained(model, background, rows)
    assert values.mean(axis=0) == pytest.approx([1 / 3] * 3, abs=0.03)
    assert (explained(model, background, rows[700:707]) == values[700:707]).all()
    assert (explained(model, background, rows, seed=1) != values).any()


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_an_input_with_no_weight_in_a_network_gets_exactly_zero():
    data = numbers()
    model = MLPClassifier(max_iter=5, random_state=0).fit(data, data.a > 0)
    model.coefs_[0][1] = 0
    values = explained(model, data[:7], data[7:40], exact=False)
    assert (values[:, 1] == 0).all()
    assert (values[:, 0] != 0).all()


def test_a_column_that_only_the_decision_uses_is_not_hidden_by_the_probabilities():
    model = Rule(list("abc"), lambda rows: (rows.b > 0).astype(int), [0, 1])
    model.predict_proba = lambda rows: np.column_stack([rows.a <= 0, rows.a > 0])
    assert (explained(model, numbers(20), numbers(20))[:, 1] != 0).all()


def test_rows_that_cannot_be_explained_are_nan_and_spoil_no_others():
    def picky(rows):
        if ((rows.a > 5) & (rows.b < 5)).any():
            raise ValueError("no such case")
        return rows.a + rows.b

    model = SklearnModel(Rule(["a", "b"], picky), "model")
    rows = pd.DataFrame({"a": [0, 9, 1, 9], "b": [0, 0, 2, 9]})
    values = make_explainer(model, rows[:2], 0).explain(rows, [0, np.nan, 3, 18], np.arange(4))
    np.testing.assert_array_equal(values, [[0, 0], [np.nan] * 2, [1, 2], [np.nan] * 2])
    with pytest.raises(DoesNotFit, match="no prediction"):
        make_explainer(model, rows[1:2], 0)

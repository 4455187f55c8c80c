"""Fairlearn's mitigated models predict as they do in Fairlearn, with one draw for each row."""

import pickle

import numpy as np
import pandas as pd
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import (
    BoundedGroupLoss,
    DemographicParity,
    ExponentiatedGradient,
    GridSearch,
    SquareLoss,
)
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import certify
from certify.bounds.draws import uniform
from tests.support import ERRORS, UNAWARE, VARIANCE, given, scheme

pytestmark = pytest.mark.filterwarnings("ignore:Setting a")
TRUST = ["--trust-model-code"]
RANDOM = np.random.default_rng(0)
DATA = pd.DataFrame({"sex": ["F", "M"] * 300, "race": RANDOM.choice(["a,b", "c"], 600)})
DATA["x"] = RANDOM.integers(0, 3, 600) + (DATA.sex == "M")  # Many rows are alike.
DATA["z"] = RANDOM.normal(size=600)
DATA["y"] = (DATA.x + RANDOM.normal(0, 0.5, 600) > 1.5) * 1
X = DATA[["x"]]
REPEATS = {"id": "repeats", "spec": "testability/repeatability", "at_most": 0.01}


class Draws(np.random.RandomState):
    """Gives Fairlearn's own `predict` the draws of a run with this seed."""

    def __init__(self, seed):
        super().__init__()
        self.rand = lambda size: uniform(seed, "prediction", np.arange(size))


def stump():
    return DecisionTreeClassifier(max_depth=2, random_state=0)


def thresholds(groups=DATA.sex, inputs=X):
    return ThresholdOptimizer(estimator=stump()).fit(inputs, DATA.y, sensitive_features=groups)


@pytest.fixture(scope="module")
def mixture():
    model = ExponentiatedGradient(stump(), DemographicParity(), max_iter=6)
    return model.fit(X, DATA.y, sensitive_features=DATA.sex)


def predictions(project, model, data=DATA, requirement=ERRORS, **settings):
    out = project / f"run{len(list(project.folder.glob('run*')))}"
    certify.assess(
        model=model, data=data, label="y", scheme=scheme(requirement), out=out, **settings
    )
    return pd.to_numeric(pd.read_parquet(out / "evidence/errors.parquet").prediction).tolist()


def test_exponentiated_gradient_equals_fairlearn_under_any_batch_size(project, mixture):
    expected = mixture.predict(X, random_state=Draws(0)).tolist()
    assert predictions(project, mixture) == expected
    assert predictions(project, mixture, batch_size=7) == expected
    other = predictions(project, mixture, seed=1)
    assert expected != other == mixture.predict(X, random_state=Draws(1)).tolist()


def test_rows_that_are_alike_get_their_own_draws(project, mixture):
    found = pd.Series(predictions(project, mixture)).groupby(DATA.x).mean()
    chances = mixture._pmf_predict(pd.DataFrame({"x": found.index}))[:, 1]
    assert found.between(0, 1, inclusive="neither").any()
    assert found.tolist() == pytest.approx(chances, abs=0.15)


@pytest.mark.parametrize(
    ("groups", "settings"),
    [
        ("sex", {"protected": ["sex"]}),
        ("sex", {"protected": ["race", "sex"], "sensitive_features": "sex"}),
        ("race", {"sensitive_features": "race", "features": ["x"]}),
        (["sex", "race"], {"protected": ["sex", "race"]}),
        ("odd", {"sensitive_features": "odd"}),
    ],
    ids=str,
)
def test_a_threshold_optimizer_gets_its_groups(project, groups, settings):
    data = DATA.assign(odd=DATA.x % 2)
    model = thresholds(data[groups])
    expected = model.predict(X, sensitive_features=data[groups], random_state=Draws(0))
    assert predictions(project, model, data, batch_size=599, **settings) == expected.tolist()


def test_the_groups_are_an_input_and_a_run_replays(project):
    model = thresholds()
    project.write("m.pkl", pickle.dumps(model))
    project.assess(DATA, VARIANCE, model="m.pkl", favorable=1, protected=["sex"], flags=TRUST)
    women, men = (
        model.predict(X, sensitive_features=[sex] * len(X), random_state=Draws(0)) for sex in "FM"
    )
    assert project.finding["estimate"] == pytest.approx((women != men).mean())
    assert (project.finding["verdict"], project.report["setup"]["seeded"]) == ("fail", True)
    assert project.run("replay", "run", "--batch-size", "77", *TRUST).code == 0


def test_a_group_that_the_estimator_drops_is_an_input_all_the_same():
    inputs, keep = DATA[["sex", "x"]], make_column_transformer(("passthrough", ["x"]))
    model = ThresholdOptimizer(estimator=make_pipeline(keep, stump()))
    model.fit(inputs, DATA.y, sensitive_features=DATA.sex)
    report = certify.assess(model=model, data=DATA, protected=["sex"], scheme=scheme(UNAWARE))
    assert (report.findings[0].estimate, report.setup.model.inputs) == (1, ["sex", "x"])


def test_groups_in_doubt_stop_and_unknown_ones_have_no_prediction(project):
    with pytest.raises(certify.InputError, match="sensitive_features: COLUMN"):
        predictions(project, thresholds(), protected=["sex", "race"])
    with pytest.raises(certify.InputError, match='its groups are "F" and "M"'):
        predictions(project, thresholds(), protected=["race"])
    data = DATA.assign(sex=DATA.sex.mask(DATA.index == 4, "X").mask(DATA.index == 6))
    found = predictions(project, thresholds(), data, protected=["sex"])
    assert np.flatnonzero(np.isnan(found)).tolist() == [4, 6]


def test_the_order_of_group_columns_with_the_same_values_is_not_guessed(project):
    data = DATA.assign(old=np.where(DATA.z > 0, "yes", "no"), man=["no", "yes"] * 300)
    groups = ["old", "man"]
    model = thresholds(data[groups])
    with pytest.raises(certify.InputError, match="do not show the order"):
        predictions(project, model, data, protected=["man", "old"])
    expected = model.predict(X, sensitive_features=data[groups], random_state=Draws(0))
    assert predictions(project, model, data, sensitive_features=groups) == expected.tolist()


def test_a_model_that_predicts_at_random_is_not_called_repeatable(mixture):
    report = certify.assess(model=mixture, data=DATA, scheme=scheme(given(REPEATS, sample=100)))
    assert report.findings[0].verdict == "fail"


def test_chance_is_credited_to_no_input():
    inputs = DATA[["z", "x"]].assign(z=0.0)  # So no tree splits on z.
    reasons = {"id": "reasons", "spec": "transparency/reasoning-errors", "at_most": 0.5}
    target = {"protected": ["sex"], "reasoning": {"forbidden": ["z"]}}
    report = certify.assess(
        model=thresholds(inputs=inputs),
        data=DATA,
        scheme=scheme(given(reasons, sample=30)),
        **target,
    )
    assert report.findings[0].estimate == 0


def test_grid_search_behind_a_scaler_equals_fairlearn_and_takes_named_classes(project):
    model = make_pipeline(StandardScaler(), GridSearch(stump(), DemographicParity(), grid_size=3))
    model.fit(X, DATA.y, gridsearch__sensitive_features=DATA.sex)
    data = DATA.assign(y=DATA.y + 5)
    assert predictions(project, model, data, classes=[5, 6]) == (model.predict(X) + 5).tolist()


def test_a_mitigated_regressor_gives_the_amount_of_one_of_its_estimators(project):
    data = DATA.assign(y=(DATA.x + DATA.z * (DATA.sex == "F")).clip(0, 4) / 4)
    loss = BoundedGroupLoss(SquareLoss(0, 1), upper_bound=0.1)
    model = ExponentiatedGradient(LinearRegression(), loss, max_iter=3)
    model.fit(X, data.y, sensitive_features=data.sex)
    found = np.array(predictions(project, model, data, given(ERRORS, tolerance=1)))
    amounts = model._pmf_predict(X).to_numpy()[:, model.weights_.to_numpy() > 0]
    assert np.isclose(amounts, found[:, None]).any(axis=1).all()

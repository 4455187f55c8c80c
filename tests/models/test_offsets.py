"""A booster's offset: the predictions equal those of its library, given the same offset."""

import pickle

import catboost
import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.special import expit, softmax
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import certify
from certify.formats.target import Target
from certify.models.loading import load_model
from tests.models.model_files import answers, lgb, save, xgb
from tests.support import ERRORS, VARIANCE, given

NEAR = given(ERRORS, tolerance=1)
CAT = {"iterations": 8, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
RANDOM = np.random.default_rng(0)
CLAIMS = pd.DataFrame({"x": RANDOM.normal(size=300), "years": RANDOM.uniform(0.2, 3, 300)})
CLAIMS["log_years"] = np.log(CLAIMS.years)
CLAIMS["y"] = RANDOM.poisson(2 * CLAIMS.years * np.exp(0.3 * CLAIMS.x))
X, LOG = CLAIMS[["x"]], CLAIMS.log_years.to_numpy()


def counts(name):
    """Save a model of counts that was trained with an offset, and return its predictions."""
    if name.startswith("cat"):
        pool = catboost.Pool(X, CLAIMS.y, baseline=LOG)
        model = catboost.CatBoostRegressor(loss_function="Poisson", **CAT).fit(pool)
        expected = model.predict(pool)
    elif name.startswith("lgb"):
        model = lgb(lightgbm.LGBMRegressor, objective="poisson").fit(X, CLAIMS.y, init_score=LOG)
        expected = model.predict(X) * CLAIMS.years
    else:
        model = xgb(xgboost.XGBRegressor, objective="count:poisson")
        expected = model.fit(X, CLAIMS.y, base_margin=LOG).predict(X, base_margin=LOG)
    save(model, name)
    return pytest.approx(list(expected), rel=1e-5)


def loaded(model, **settings):
    target = Target(name="M", data="d", model="m", **settings)
    return load_model(model, target, trust_code=False).model


@pytest.mark.parametrize(
    "name", ["xgb.json", "lgb.txt", "cat.cbm", "xgb.skops", "lgb.skops", "cat.skops"]
)
def test_a_model_of_counts_stops_until_the_target_gives_its_offset(project, name):
    expected = counts(name)
    result = project.assess(CLAIMS, NEAR, model=name, label="y")
    assert (result.code, '"offset: COLUMN"' in result.err) == (2, True)
    assert answers(project, CLAIMS, name, NEAR, exposure="years") == expected
    assert 'logarithm of "years"' in project.assumptions["inputs-as-in-use"]
    model = loaded(project / name, offset="log_years")
    assert model.predict(CLAIMS[["x", "log_years"]]).tolist() == expected


def test_an_offset_is_signed_and_replayed_and_can_be_denied(project):
    counts("xgb.json")
    project.assess(
        CLAIMS, {**NEAR, "at_most": 0.9}, model="xgb.json", label="y", offset="log_years"
    )
    assert project.run("replay", "run", "--batch-size", "77").code == 0
    assert project.issue().code == 0
    assert "log_years" in project.verify().out
    (project / "run/certificate.json").unlink()
    answers(project, CLAIMS, "xgb.json", NEAR, offset=False)
    assert "takes no offset" in project.assumptions["inputs-as-in-use"]


def test_a_row_without_an_exposure_has_no_prediction_and_the_label_is_none(project):
    counts("lgb.txt")
    data = CLAIMS.copy()
    data.loc[[3, 5, 7], "years"] = [np.nan, 0, -1]
    answers(project, data, "lgb.txt", NEAR, exposure="years")
    assert project.evidence("errors").query("status == 'failed'").row.tolist() == [3, 5, 7]
    assert (
        "told the outcome" in project.assess(data, NEAR, model="lgb.txt", label="y", offset="y").err
    )


def test_a_protected_attribute_that_acts_through_the_offset_is_an_input(project):
    data = CLAIMS.assign(sex=["F", "M"] * 150, shift=[-9.0, 9.0] * 150, y=(CLAIMS.x > 0) * 1)
    save(xgb().fit(X, data.y), "m.json")
    settings = {"classes": [0, 1], "favorable": 1, "protected": ["sex"], "offset": "shift"}
    assert project.assess(data, VARIANCE, model="m.json", **settings).code == 1
    assert project.finding["estimate"] == 1


def test_a_pipeline_and_a_model_without_names_take_an_offset(project):
    last = xgb(xgboost.XGBRegressor, objective="count:poisson")
    model = make_pipeline(StandardScaler(), last)
    model.fit(X.to_numpy(), CLAIMS.y, xgbregressor__base_margin=LOG)
    expected = model.predict(X.to_numpy(), base_margin=LOG).tolist()
    found = answers(project, CLAIMS, model, NEAR, exposure="years", features=["x"])
    assert found == pytest.approx(expected)
    with pytest.raises(certify.InputError, match="features"):
        loaded(model, exposure="years")


@pytest.mark.parametrize(
    "settings",
    [
        {"objective": "regression", "reg_sqrt": True},
        {"objective": "tweedie"},
        {"objective": "binary", "sigmoid": 2},
        {"objective": "cross_entropy"},
        {"objective": "cross_entropy_lambda"},
        {"objective": "poisson", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7},
    ],
    ids=str,
)
def test_an_offset_of_zero_gives_lightgbms_own_output(settings):
    booster = lightgbm.train({**settings, "verbose": -1}, lightgbm.Dataset(X, CLAIMS.y > 2), 4)
    model = loaded(booster, offset="zero", classes=[0, 1] * (settings["objective"] == "binary"))
    output = model.probabilities if model.signature.classes else model.predict
    found = output(X.assign(zero=0.0)).reshape(len(X), -1)[:, -1]
    assert found == pytest.approx(booster.predict(X))


def test_lightgbms_file_shows_whether_it_had_an_offset():
    balanced = (CLAIMS.x > CLAIMS.x.median()) * 1
    loaded(lgb().fit(X, balanced))
    loaded(lgb(subsample=0.5, subsample_freq=1).fit(X, balanced))
    loaded(lgb(lightgbm.LGBMRegressor).fit(X, balanced - 0.5))
    loaded(lgb(lightgbm.LGBMRegressor, objective="poisson").fit(X, CLAIMS.y))
    model = pickle.loads(pickle.dumps(lgb().fit(X, balanced, init_score=LOG)))
    with pytest.raises(certify.InputError, match="first tree shows"):
        loaded(model)
    found = loaded(model, offset="log_years").probabilities(CLAIMS[["x", "log_years"]])
    assert found[:, 1] == pytest.approx(expit(model.predict(X, raw_score=True) + LOG))


def test_catboosts_file_shows_an_offset_where_it_would_have_started_from_the_average():
    loaded(catboost.CatBoostRegressor(**CAT).fit(X, CLAIMS.y))
    loaded(catboost.CatBoostRegressor(boost_from_average=False, **CAT).fit(X, CLAIMS.y))
    with pytest.raises(certify.InputError, match="baseline"):
        loaded(catboost.CatBoostRegressor(**CAT).fit(X, CLAIMS.y, baseline=LOG))


@pytest.mark.parametrize("library", ["xgboost", "lightgbm", "catboost"])
def test_several_classes_take_one_offset_each(library):
    truths, offsets = CLAIMS.y.clip(0, 2), np.column_stack([LOG, -LOG, 0 * LOG])
    if library == "xgboost":
        model = xgb().fit(X, truths, base_margin=offsets)
        expected = model.predict_proba(X, base_margin=offsets)
    elif library == "lightgbm":
        model = lgb().fit(X, truths, init_score=offsets)
        expected = softmax(model.predict(X, raw_score=True) + offsets, axis=1)
    else:
        model = catboost.CatBoostClassifier(**CAT).fit(X, truths, baseline=offsets)
        expected = model.predict_proba(catboost.Pool(X, baseline=offsets))
    frame = X.assign(**dict(zip("abc", offsets.T, strict=True)))
    assert loaded(model, offset=list("abc")).probabilities(frame) == pytest.approx(expected)
    with pytest.raises(certify.InputError, match="3 raw scores"):
        loaded(model, offset="a")

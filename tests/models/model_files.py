"""Fits small models, and saves them as ONNX, XGBoost or LightGBM files."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import lightgbm
import numpy as np
import onnx
import onnxruntime
import pandas as pd
import skl2onnx
import skops.io
import xgboost
from sklearn.linear_model import LinearRegression, LogisticRegression

from tests.support import ERRORS, pipeline

ANSWERS = ["no", "yes"]
SMALL = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1}


def xgb(kind=xgboost.XGBClassifier, **more):
    return kind(**{**SMALL, "enable_categorical": True, **more})


def lgb(kind=lightgbm.LGBMClassifier, **more):
    return kind(**{**SMALL, "verbose": -1, **more})


def categorical(frame):
    return frame.astype(dict.fromkeys(frame.select_dtypes(exclude=["number", "bool"]), "category"))


def save(model, name):
    if name.endswith(".skops"):
        skops.io.dump(model, name)
    else:
        getattr(model, "booster_", model).save_model(name)
    return name


def as_onnx(model, inputs, **options):
    """The file, and ONNX Runtime's own outputs for rows like `inputs`."""
    single = dict.fromkeys(inputs.select_dtypes("number"), "float32")
    text = dict.fromkeys(inputs.select_dtypes(exclude="number"), object)
    typed = inputs.astype(single | text)
    kinds = skl2onnx.common.data_types
    types = [
        (name, (kinds.StringTensorType if name in text else kinds.FloatTensorType)([None, 1]))
        for name in typed
    ]
    graph = skl2onnx.convert_sklearn(model, initial_types=types, options=options or None)
    onnx.save(graph, "m.onnx")
    session = onnxruntime.InferenceSession("m.onnx")
    feed = zip(session.get_inputs(), typed, strict=True)
    return session.run(None, {item.name: typed[[name]].to_numpy() for item, name in feed})


def answers(project, data, model, requirement=ERRORS, **settings):
    result = project.assess(data, requirement, model=model, **{"label": "y", **settings})
    assert result.code != 2, result.err
    return project.evidence("errors").prediction.tolist()


def named(codes, names=ANSWERS):
    return np.array(names)[np.asarray(codes, dtype=int)].tolist()


def fitted(data, name, columns=("x", "city", "sex"), task="binary", **more):
    """A model of this format in the working folder, and its library's answers for `data`."""
    inputs = data[list(columns)]
    truths = data.y if task == "regression" else data.y.astype("category").cat.codes
    if name == "m.onnx":
        last = LinearRegression() if task == "regression" else LogisticRegression()
        return as_onnx(pipeline(data.assign(y=truths), columns, last=last), inputs)[0].ravel()
    if task == "regression":
        model = lgb(lightgbm.LGBMRegressor) if "lgb" in name else xgb(xgboost.XGBRegressor)
    else:
        model = lgb(**more) if "lgb" in name else xgb(**more)
    save(model.fit(categorical(inputs), truths), name)
    return model.predict(categorical(inputs))


FILES = ["m.onnx", "xgb.json", "lgb.txt"]


def by_city(cities=("C", "A", "B")):
    """The outcome is the city, whose codes are not in alphabetical order."""
    city = pd.Categorical(list(cities) * 40, categories=cities)
    return pd.DataFrame({"x": 0.5, "city": city, "y": np.where(city == cities[0], "yes", "no")})

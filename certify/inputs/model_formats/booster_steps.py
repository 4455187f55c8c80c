"""The boosters' scikit-learn wrappers, alone or as a pipeline's last step."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from certify.formats.target import Target
from certify.inputs.model_formats import lightgbm_models, xgboost_models
from certify.inputs.model_formats.boosters import Categories


def library_of(step: Any) -> str | None:
    """`xgboost` or `lightgbm` for their wrappers, told without importing either."""
    modules = {kind.__module__ for kind in type(step).__mro__}
    return next((name for name in ("xgboost", "lightgbm") if f"{name}.sklearn" in modules), None)


def category_columns(step: Any, origins: Sequence[str | int | None], target: Target) -> Categories:
    """The columns that a wrapper was given as pandas categories, if any are still the inputs."""
    if not library_of(step) or not any(isinstance(name, str) for name in origins):
        return {}
    names = [name if isinstance(name, str) else f"column {at}" for at, name in enumerate(origins)]
    if library_of(step) == "xgboost":
        booster = step.get_booster()
        return xgboost_models.categories_of(booster, names, target) if booster.feature_names else {}
    if not step.booster_.pandas_categorical:
        return {}
    return lightgbm_models.categories_of(step.booster_, names, target)


def as_category(column: "pd.Series[Any]", known: Sequence[object]) -> "pd.Series[Any]":
    """Values that the model never saw stay, for its library to treat in its own way."""
    values = column.astype(object)
    categories = pd.Index(list(dict.fromkeys([*known, *values.dropna().unique()])))
    codes = categories.astype(object).get_indexer(pd.Index(values, dtype=object))
    return pd.Series(pd.Categorical.from_codes(codes, categories), index=column.index)

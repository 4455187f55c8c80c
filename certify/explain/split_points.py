"""The values at which a model's trees split each input, in the units of the user's table.

A search uses them to try every interval that the model can tell apart. They are only hints: each
finding rests on the model's own predictions, so a split that is misread costs nothing but a query.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats
from certify.models.base import Model
from certify.models.further_inputs import FurtherInputs

_GRID_ROWS = 2048

Split = tuple[int, float]
"""The position of a column, and a threshold."""


def split_points(model: Model, pool: pd.DataFrame, columns: list[str]) -> dict[str, Floats]:
    """Return the sorted thresholds of these columns of numbers, where the model shows any."""
    if isinstance(model, FurtherInputs):
        own = model.split(pool)[0]
        return split_points(model.inner, own, [name for name in columns if name in own])
    try:
        if hasattr(model, "estimator"):
            found = _behind_encoders(model, pool, columns)
        else:
            found = _by_column(_splits(getattr(model, "_booster", None)))
    except (ImportError, MemoryError):
        raise  # What is installed must never decide the method.
    except Exception:
        return {}
    named = ((str(pool.columns[at]), points) for at, points in found.items())
    return {name: np.unique(points) for name, points in named if name in columns and points}


def _by_column(splits: Iterator[Split]) -> dict[int, list[float]]:
    found = defaultdict(list)
    for column, threshold in splits:
        if np.isfinite(threshold):
            found[int(column)].append(float(threshold))
    return found


def _splits(step: Any) -> Iterator[Split]:
    library = type(step).__module__.partition(".")[0]
    if hasattr(step, "tree_"):
        inner = step.tree_.feature >= 0
        yield from zip(step.tree_.feature[inner], step.tree_.threshold[inner], strict=True)
    elif hasattr(step, "_predictors"):
        for nodes in (tree.nodes for trees in step._predictors for tree in trees):
            inner = nodes[(nodes["is_leaf"] == 0) & (nodes["is_categorical"] == 0)]
            yield from zip(inner["feature_idx"], inner["num_threshold"], strict=True)
    elif hasattr(step, "estimators_"):
        for member in np.ravel(np.array(step.estimators_, dtype=object)):
            yield from _splits(member)
    elif library == "xgboost":
        booster = step.get_booster() if hasattr(step, "get_booster") else step
        places = {name: at for at, name in enumerate(booster.feature_names or ())}
        for name, threshold in re.findall(r":\[(.+)<(.+?)\] yes", "\n".join(booster.get_dump())):
            yield places[name] if places else int(name[1:]), float(threshold)
    elif library == "catboost":
        yield from ((at, border) for at, own in step.get_borders().items() for border in own)
    elif library == "lightgbm":
        text = getattr(step, "booster_", step).model_to_string()
        for columns, thresholds in re.findall(
            r"^split_feature=(.*)\n.*\nthreshold=(.*)", text, re.M
        ):
            yield from zip(map(int, columns.split()), map(float, thresholds.split()), strict=True)


def _behind_encoders(model: Any, pool: pd.DataFrame, columns: list[str]) -> dict[int, list[float]]:
    """Trace a pipeline's thresholds back through the steps that only rescale a column."""
    from scipy import sparse

    from certify.explain.sklearn_models import owners_after
    from certify.models.sklearn_models import steps_of

    *steps, last = steps_of(model.estimator)
    encoders = [step for step in steps if not isinstance(step, str | None)]
    splits = _by_column(_splits(last))
    if not encoders or not splits:
        return splits
    places = np.linspace(0, len(pool) - 1, min(len(pool), _GRID_ROWS)).astype(int)
    grid = pool.take(np.zeros(len(places), dtype=int)).reset_index(drop=True)
    for name in columns:
        grid[name] = pool[name].sort_values().take(places).ffill().set_axis(grid.index)
    owners, encoded = list(range(pool.shape[1])), model.arguments(grid.copy())
    for step in encoders:
        owners, encoded = owners_after(step, owners), step.transform(encoded)
    encoded = encoded.toarray() if sparse.issparse(encoded) else np.asarray(encoded)
    found: dict[int, list[float]] = defaultdict(list)
    for at, thresholds in splits.items():
        if (name := pool.columns[owners[at]]) in columns:
            outputs, first = np.unique(encoded[:, at].astype(float), return_index=True)
            inputs = grid[name].to_numpy(dtype=float, na_value=np.nan)[first]
            found[owners[at]] += np.interp(thresholds, outputs, inputs).tolist()
    return found

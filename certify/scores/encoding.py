"""A model's inputs as a matrix, for the small models that scores fit."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.inputs.declared import spelling
from certify.inputs.space import Space
from certify.stats.arrays import Floats

_MOST_VALUES = 50


class Encoder:
    """Numbers in standard deviations from their median, and a flag for each common category."""

    def __init__(self, space: Space, without: Collection[str] = ()) -> None:
        self._numbers = [
            (item, space.median(item), space.pool[name].isna().any())
            for name, item in space.quantities.items()
            if name not in without
        ]
        self._values = {
            name: list(dict.fromkeys(_keys(space.pool[name].take(space.distinct([name])))))
            for name in space.used
            if name not in space.quantities and name not in without
        }
        if not self._numbers and not self._values:
            raise DoesNotFit("The model uses no inputs that this measure could work with.")

    def __call__(self, frame: pd.DataFrame) -> Floats:
        columns = []
        for item, median, has_blanks in self._numbers:
            scaled = (item.read(frame) - median) / (item.spread or 1)
            columns.append(np.where(np.isfinite(scaled), scaled, 0.0))
            columns += [~np.isfinite(scaled)] if has_blanks else []
        for name, values in self._values.items():
            keys = _keys(frame[name])
            columns += [keys == value for value in values[:_MOST_VALUES]]
        return np.column_stack(columns).astype(float)


def _keys(values: "pd.Series[Any]") -> np.ndarray:
    codes, distinct = pd.factorize(values)
    return np.asarray(np.array([*map(spelling, distinct), ""], dtype=object)[codes])


def boosted_classifier(inputs: Floats, is_positive: np.ndarray) -> Any:
    """With both kinds of row weighing the same."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(
        max_iter=60,
        max_leaf_nodes=8,
        min_samples_leaf=10,
        l2_regularization=1.0,
        early_stopping=False,
        class_weight="balanced",
        random_state=0,
    ).fit(inputs, is_positive)

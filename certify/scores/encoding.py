"""A model's inputs as a matrix, for the small models that scores fit."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.inputs.declared import spelling
from certify.inputs.space import Space
from certify.notices import Notice
from certify.stats.arrays import Floats, Mask

_MOST_VALUES = 50
_FOLDS = 5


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
            raise DoesNotFit(Notice("no-usable-input"))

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


class RankingEncoder(Encoder):
    """Adds each value's place in sorted order, for inputs with too many values for flags.

    That keeps the order of dates, and tells all postal codes apart.
    """

    def __init__(self, space: Space, without: Collection[str] = ()) -> None:
        super().__init__(space, without)
        whole = [item.column for item, _, _ in self._numbers if item.whole]
        ordered = {name: np.unique(_keys(space.pool[name])) for name in (*whole, *self._values)}
        self.ranked = {name: keys for name, keys in ordered.items() if len(keys) > _MOST_VALUES}

    def __call__(self, frame: pd.DataFrame) -> Floats:
        ranks = [keys.searchsorted(_keys(frame[name])) for name, keys in self.ranked.items()]
        return np.column_stack([*ranks, super().__call__(frame)])


class RankedClassifier:
    """Boosted trees that also see, for each ranked value, its share of positives on other rows."""

    def __init__(self, encoder: RankingEncoder, inputs: Floats, is_positive: Floats) -> None:
        self._sizes = [len(keys) + 1 for keys in encoder.ranked.values()]
        self._inputs, self._is_positive = inputs[:, : len(self._sizes)], is_positive
        folds = np.arange(len(inputs)) % _FOLDS
        clues = np.zeros((len(inputs), len(self._sizes) + inputs.shape[1]))
        for fold in range(_FOLDS):
            clues[folds == fold] = self._clues(inputs[folds == fold], folds != fold)
        self._trees = boosted_classifier(clues, is_positive)

    def _clues(self, inputs: Floats, known: Mask | slice = slice(None)) -> Floats:
        surplus, shares = self._is_positive[known] - self._is_positive.mean(), []
        for at, size in enumerate(self._sizes):
            ranks = self._inputs[known, at].astype(int)
            share = np.bincount(ranks, surplus, size) / (np.bincount(ranks, minlength=size) + 1)
            shares.append(share[inputs[:, at].astype(int)])
        return np.column_stack([*shares, inputs])

    def leaning(self, inputs: Floats) -> Floats:
        return np.asarray(self._trees.decision_function(self._clues(inputs)))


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

"""Altered copies of rows, and their encoding as a matrix for the small models that scores fit."""

import json
from collections.abc import Collection, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints, Mask
from certify.dataset.declared import spelling
from certify.dataset.feature_domain import KEEP, FeatureDomain, typed
from certify.errors import DoesNotFit
from certify.explain.split_points import split_points
from certify.formats.tolerances import ErrorTolerance
from certify.models.base import call
from certify.notices import Notice
from certify.scores.preparation import PrepareContext

_MAX_CELLS = 2_000_000
_MAX_ROWS = 16_384
_TRIAL_ROWS = 512


class Variants:
    """Makes the model's inputs from a matrix with a column for each of the space's units.

    It holds a quantity's number, and for a category the row of the pool that lends it, or `KEEP`.
    """

    def __init__(self, space: FeatureDomain, inputs: pd.DataFrame) -> None:
        self._inputs, self._quantities = inputs, len(space.quantities)
        self._units = {name: at for at, unit in enumerate(space.units) for name in unit}
        self._columns = dict(inputs.items())
        self._lenders = {
            name: pd.concat([inputs[name], space.pool[name]], ignore_index=True)
            for category in space.categories
            for name in category.columns
        }
        self.unchanged = np.full((len(inputs), len(space.units)), float(KEEP))
        for at, quantity in enumerate(space.quantities.values()):
            self.unchanged[:, at] = quantity.read(inputs)

    def frame(self, rows: Ints, values: Floats) -> pd.DataFrame:
        """Return these rows with these values. The index says which row each was made from."""
        columns = {name: self._column(str(name), rows, values) for name in self._columns}
        return pd.DataFrame(columns).set_axis(pd.Index(rows))

    def _column(self, name: str, rows: Ints, values: Floats) -> "pd.Series[Any]":
        unit, own = self._units.get(name), self._columns[name]
        if unit is not None and unit < self._quantities:
            return typed(values[:, unit], own.dtype)
        if unit is None or (values[:, unit] == KEEP).all():
            return own.take(rows).reset_index(drop=True)
        donors = values[:, unit].astype(np.int64)
        taken = np.where(donors == KEEP, rows, len(own) + donors)
        return self._lenders[name].take(taken).reset_index(drop=True)


def in_calls(rows: int, width: int) -> Iterator[slice]:
    """Split many altered rows into calls of the model that fit in memory."""
    step = max(1, min(_MAX_ROWS, _MAX_CELLS // max(1, width)))
    return (slice(start, start + step) for start in range(0, rows, step))


def changes(before: pd.DataFrame, after: pd.DataFrame) -> list[str]:
    """Return the inputs that differ in each pair of rows, as JSON."""
    pairs = zip(before.to_dict("records"), after.to_dict("records"), strict=True)
    changed = ({n: str(v) for n, v in new.items() if not _same(old[n], v)} for old, new in pairs)
    return [json.dumps(item, ensure_ascii=False) for item in changed]


def _same(first: Any, second: Any) -> bool:
    blank = pd.isna(first) is True, pd.isna(second) is True
    return all(blank) or (not any(blank) and bool(np.all(first == second)))


def predict(context: PrepareContext, frame: pd.DataFrame) -> Floats:
    """Return the model's predictions to any rows, during a `prepare` step."""
    decide = partial(context.dataset.decide, context.model)
    parts = in_calls(*frame.shape)
    return np.concatenate([call(decide, frame[part].reset_index(drop=True)) for part in parts])


def intervals(context: PrepareContext) -> dict[str, Floats]:
    """Return a value from each interval between splits, for each number that trees split."""
    from certify.explain.media import beside

    space, found = context.space, {}
    points = beside(context.model, split_points, space.pool, list(space.quantities))
    for name, thresholds in points.items():
        quantity = space.quantities[name]
        inside = thresholds[(thresholds >= quantity.low) & (thresholds <= quantity.high)]
        if quantity.whole:  # Libraries differ on which side a threshold itself belongs to.
            values = np.concatenate([np.round(inside) + shift for shift in (-1, 0, 1)])
        else:
            values = (inside[1:] + inside[:-1]) / 2
        found[name] = np.unique(quantity.valid(np.r_[quantity.low, values, quantity.high]))
    return found


def share_changed(
    context: PrepareContext, altered: pd.DataFrame, tolerance: ErrorTolerance | None
) -> float:
    """Return the share of the pool's first rows whose prediction changes when altered."""
    before, after = predict(context, context.space.pool[: len(altered)]), predict(context, altered)
    return float(context.dataset.task.differ(after, before, tolerance).mean())


def trial_rows(context: PrepareContext) -> pd.DataFrame:
    return context.space.pool[:_TRIAL_ROWS].copy()


def unscaled_numbers(
    context: PrepareContext, columns: Collection[str], tolerance: ErrorTolerance | None
) -> Iterator[Notice]:
    """Name the numbers that decide answers, but to which the data gives no scale to move by."""
    names = []
    for name, quantity in context.space.quantities.items():
        if name not in columns or quantity.scale > 1e-6 * abs(
            usual := context.space.median(quantity)
        ):
            continue
        step = max(0.1 * abs(usual), float(quantity.whole))
        for way in (1, -1):
            frame = trial_rows(context)
            quantity.put(frame, np.full(len(frame), usual + way * step))
            names += [name] if share_changed(context, frame, tolerance) > 0.01 else []
    if names:
        yield Notice("numbers-without-scale", names=list(dict.fromkeys(names)))


_MAX_VALUES = 50
_FOLDS = 5


class Encoder:
    """Numbers in standard deviations from their median, and a flag for each common category."""

    def __init__(self, space: FeatureDomain, without: Collection[str] = ()) -> None:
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
            columns += [keys == value for value in values[:_MAX_VALUES]]
        return np.column_stack(columns).astype(float)


class RankingEncoder(Encoder):
    """Adds each value's place in sorted order, for inputs with too many values for flags.

    That keeps the order of dates, and tells all postal codes apart.
    """

    def __init__(self, space: FeatureDomain, without: Collection[str] = ()) -> None:
        super().__init__(space, without)
        whole = [item.column for item, _, _ in self._numbers if item.whole]
        ordered = {name: np.unique(_keys(space.pool[name])) for name in (*whole, *self._values)}
        self.ranked = {name: keys for name, keys in ordered.items() if len(keys) > _MAX_VALUES}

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


def boosted_classifier(
    inputs: Floats, is_positive: np.ndarray, weights: Floats | None = None
) -> Any:
    """Return a boosted classifier in which both kinds of row weigh the same."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier(
        max_iter=60,
        max_leaf_nodes=8,
        min_samples_leaf=10,
        l2_regularization=1.0,
        early_stopping=False,
        class_weight="balanced",
        random_state=0,
    ).fit(inputs, is_positive, sample_weight=weights)

"""Scores for transparency: faithful explanations, a simple surrogate, and declared directions.

For a direction, each row is swept along the input's values. A first look at the whole table finds
where any prediction turns back. Those places are tried on every row, since a dip can be narrow.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints, Mask
from certify.dataset.binding import Dataset
from certify.dataset.declared import one_column
from certify.dataset.extras import Bound
from certify.dataset.feature_domain import KEEP, Quantity, typed
from certify.dataset.tasks import beyond_tolerance
from certify.errors import DoesNotFit
from certify.formats.tolerances import ErrorTolerance
from certify.notices import Notice
from certify.scores.batch import Batch, moved, review_tolerance
from certify.scores.predictions import require_favorable
from certify.scores.preparation import PrepareContext
from certify.scores.registry import (
    Counterexamples,
    Prepare,
    Scores,
    SetAside,
    as_changes,
    each_of,
    register,
)
from certify.scores.search import ranks_of
from certify.scores.variants import Encoder, in_calls, intervals

_DONORS = 16


def reason_sizes(batch: Batch) -> Floats:
    """Return, for each of the space's units, the size of its columns' attributions together."""
    values, names = batch.attributions, list(batch.inputs.columns)
    sums = [values[:, list(map(names.index, unit))].sum(axis=1) for unit in batch.space.units]
    return np.asarray(np.abs(sums).reshape(-1, batch.size).T)


def _effect_of_removing(batch: Batch, removed: Mask, own: Floats) -> Floats:
    space, total = batch.space, np.zeros(batch.size)
    for turn in range(_DONORS):
        frame, donors = batch.inputs, space.any_row(batch.uniform(f"stand-in/{turn}"))
        for unit, wanted in zip(space.units, removed.T, strict=True):
            if wanted.any():
                space.lend(frame, unit, np.where(wanted, donors, KEEP))
        total += np.abs(batch.support(frame) - own)
    return total / _DONORS


@register(explains=True)
def faithful_reasons(batch: Batch, *, top_k: int) -> Scores:
    """1 where removing the top reasons moves the prediction more than removing as many others.

    The others are drawn by their weight, so inputs that the model all but ignores do not help it.
    """
    units = len(batch.space.units)
    if units < 2:
        raise DoesNotFit(Notice("one-input-used"))
    sizes = reason_sizes(batch)
    count = ((sizes > 0).sum(axis=1, keepdims=True) // 2).clip(1, top_k)
    top = ranks_of(sizes) < count
    keys = np.log(sizes + 1e-300) - np.log(-np.log(batch.uniforms("other reasons", units)))
    others = ranks_of(np.where(top, -np.inf, keys)) < count
    own = batch.support(batch.inputs)
    main, minor = (_effect_of_removing(batch, removed, own) for removed in (top, others))
    return Scores(main > minor * (1 + 1e-6) + 1e-12)


_SURROGATE_ROWS = 4000


class PredictionKinds(NamedTuple):
    """Predictions as parts of a finding, so that a common one cannot hide a rare one."""

    names: Mapping[float, str]
    """The kinds that occur, by the index of the class. For numbers, 1 is far from the usual."""
    usual: float | None = None
    tolerance: ErrorTolerance = 0.0

    @classmethod
    def given(
        cls, context: PrepareContext, tolerance: ErrorTolerance, *further: Floats
    ) -> "PredictionKinds":
        """Return the kinds among the scored rows' predictions and any further ones."""
        predictions = np.concatenate(
            [*further, *(item.predictions for item in context.scored_batches())]
        )
        predictions = predictions[~np.isnan(predictions)]
        kinds, names = cls({}), list(context.dataset.outcomes.classes)
        if context.dataset.task.is_numeric:
            kinds = cls({}, float(np.median(predictions)) if len(predictions) else 0.0, tolerance)
            names = ["near the median", "far from the median"]
        present = np.unique(kinds.of(predictions)).tolist() or [0.0]
        return kinds._replace(names={kind: names[int(kind)] for kind in present})

    def of(self, predictions: Floats) -> Floats:
        if self.usual is None:
            return predictions
        is_far = beyond_tolerance(
            predictions, np.full(len(predictions), self.usual), self.tolerance
        )
        return np.where(np.isnan(predictions), np.nan, is_far)

    def scores(self, predictions: Floats, values: Mask) -> Scores:
        """Return scores by kind. A missing or unforeseen prediction counts in every part."""
        kinds = self.of(predictions)
        is_stray = ~np.isin(kinds, list(self.names))
        return each_of(
            {
                name: np.where((kinds == kind) | is_stray, values, np.nan)
                for kind, name in self.names.items()
            }
        )


class _Surrogate(NamedTuple):
    encoder: Encoder
    tree: Any
    kinds: PredictionKinds


def _fit_surrogate(
    context: PrepareContext, *, leaves: int, tolerance: ErrorTolerance | None = None
) -> _Surrogate:
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    batch, encoder = context.held_out_batch(), Encoder(context.space)
    known = ~np.isnan(batch.predictions)
    predictions = batch.predictions[known]
    kinds = PredictionKinds.given(context, tolerance or 0, predictions)
    _, members, counts = np.unique(kinds.of(predictions), return_inverse=True, return_counts=True)
    kind = DecisionTreeRegressor if batch.is_regression else DecisionTreeClassifier
    tree = kind(max_leaf_nodes=leaves, random_state=0)
    tree.fit(encoder(batch.inputs)[known], predictions, sample_weight=1 / counts[members])
    return _Surrogate(encoder, tree, kinds)


@register(
    review=review_tolerance,
    prepare=Prepare(_fit_surrogate, SetAside(_SURROGATE_ROWS, one_in=3)),
)
def agrees_with_surrogate(
    batch: Batch, *, prepared: _Surrogate, tolerance: ErrorTolerance | None = None
) -> Scores:
    """For each kind of prediction, 1 where a small tree fitted on other rows gives it too."""
    foreseen, predictions = prepared.tree.predict(prepared.encoder(batch.inputs)), batch.predictions
    return prepared.kinds.scores(predictions, ~batch.task.differ(foreseen, predictions, tolerance))


_EXAMINED_ROWS = 16_384
_FINELY_SWEPT_ROWS = 256
_FIXED_STEPS = 9
_RANDOM_STEPS = 16
_FINE_STEPS = 512
_MAX_STEPS = 256
"""An input with no more values than this is tried with all of them."""
_GRID = 2048


@dataclass(frozen=True)
class _Sweep:
    values: pd.DataFrame
    """For each step, the inputs that are set. The steps are in the direction that never hurts."""
    places: Floats
    """The declared column's value at each step, negated if the direction is down."""
    own: tuple[str, int] | None
    """The input and the sign that give a row's own place, if it can be told."""
    usual: float
    """The usual size of a number that the model gives."""
    shared: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """The steps that every row takes."""
    drawn: int = 0
    """How many more each row draws."""

    def evenly(self, count: int) -> Ints:
        return np.unique(np.linspace(0, len(self.places) - 1, count).astype(np.int64))

    def draw(self, batch: Batch, count: int) -> Ints:
        """Return, for each row, one random step from each of `count` equal stretches."""
        draws = batch.uniforms(f"sweep/{self.values.columns[0]}", count)
        return ((np.arange(count) + draws) * len(self.places) / count).astype(np.int64)


def _numbers(values: "pd.Series[Any]") -> Floats:
    return np.asarray(pd.to_numeric(values, errors="coerce").to_numpy(float, na_value=np.nan))


class _Swept(NamedTuple):
    """For each row, its points along a sweep, in order."""

    places: Floats
    falls: Mask
    """Where the prediction is worse than before."""
    steps: Ints
    """−1 for the row's own value."""
    answers: Floats


def _swept(batch: Batch, sweep: _Sweep, rows: Ints, steps: Ints) -> _Swept:
    inputs, predictions = batch.inputs, np.zeros(steps.size)
    owners, taken = np.repeat(rows, steps.shape[1]), steps.ravel()
    for part in in_calls(steps.size, inputs.shape[1]):
        frame = inputs.take(owners[part])
        for name, values in sweep.values.items():
            frame[name] = values.take(taken[part]).set_axis(frame.index)
        predictions[part] = batch.predict(frame)
    own = np.full(len(rows), np.nan)
    if sweep.own is not None:
        own = sweep.own[1] * _numbers(inputs[sweep.own[0]])[rows]
    places = np.column_stack([own, sweep.places[steps]])
    answers = np.column_stack([batch.predictions[rows], predictions.reshape(steps.shape)])
    order = np.argsort(places, axis=1, kind="stable")
    steps = np.take_along_axis(np.column_stack([np.full(len(rows), -1), steps]), order, axis=1)
    places, answers = (np.take_along_axis(values, order, axis=1) for values in (places, answers))
    merit = answers if batch.is_regression else batch.is_favorable(answers).astype(float)
    merit = np.where(np.isnan(answers) | np.isnan(places), np.nan, merit)
    falls = moved(batch, np.fmax.accumulate(merit, axis=1), merit, sweep.usual)
    return _Swept(places, falls, steps, answers)


def _turning_points(batch: Batch, sweep: _Sweep, steps: Ints) -> Ints:
    """Return the steps on both sides of each reversal, with every row's first one ahead."""
    places, falls, *_ = _swept(batch, sweep, np.arange(batch.size), steps)
    begins = falls[:, 1:] & ~falls[:, :-1]
    rows, at = np.nonzero(begins)
    order = np.argsort(begins.cumsum(axis=1)[rows, at], kind="stable")
    pairs = np.column_stack([places[rows, at], places[rows, at + 1]])[order]
    found = sweep.places.searchsorted(pairs.ravel()).clip(max=len(sweep.places) - 1)
    return np.asarray(pd.unique(found)[:_MAX_STEPS], dtype=np.int64)


def _planned(sweep: _Sweep, sample: Batch, few: Batch) -> _Sweep:
    """Choose the steps. Once any row has shown a reversal, every row gets a fine sweep too."""
    if len(sweep.places) <= _MAX_STEPS:
        return replace(sweep, shared=np.arange(len(sweep.places)))
    fixed = sweep.evenly(_FIXED_STEPS)
    found = [
        _turning_points(sample, sweep, np.tile(fixed, (sample.size, 1))),
        _turning_points(few, sweep, sweep.draw(few, _FINE_STEPS)),
    ]
    shared = np.unique(np.concatenate([fixed, sweep.shared, *found]))
    return replace(
        sweep, shared=shared, drawn=_FINE_STEPS if any(map(len, found)) else _RANDOM_STEPS
    )


def _any_values(quantity: Quantity, held: Floats, splits: Floats) -> Floats:
    """The real values, one between any two of the model's splits, and a grid over the gaps."""
    held = held[np.isfinite(held)]
    spans = [(quantity.low, quantity.high)]
    spans += [tuple(np.quantile(held, (0.01, 0.99)))] if len(held) else []
    grids = [quantity.valid(np.linspace(low, high, _GRID)) for low, high in spans]
    return np.unique(np.concatenate([held, splits, *grids]))


def _follows_exactly(held: Floats, other: "pd.Series[Any]") -> bool:
    """Whether the other input is a function of these numbers, with no noise of its own."""
    order = np.argsort(held, kind="stable")[: np.isfinite(held).sum()]
    codes = pd.factorize(other.take(order))[0]
    differs, is_new = np.diff(codes) != 0, np.diff(held[order]) != 0
    if (differs & ~is_new).any():
        return False
    if 4 * is_new.sum() < len(order):
        return True
    if other.dtype.kind in "iuf":
        rises = np.diff(_numbers(other)[order])
        return bool(not (rises > 0).any() or not (rises < 0).any())
    return bool(differs.sum() < len(np.unique(codes)) <= len(order) / 4)


def _sweeps(
    context: PrepareContext, name: str, sign: int, sample: Batch, few: Batch
) -> Iterator[_Sweep]:
    """An input that recodes the column takes its values from the same real rows."""
    space, inputs = context.space, sample.inputs
    column = one_column(context.dataset.target, name, context.dataset.columns)
    held, recodings = _numbers(sample.column(name)), context.dataset.recodings(name)
    exact = [other for other in recodings if _follows_exactly(held, inputs[other])]
    own = (column, sign) if column in inputs else None
    usual = float(np.nan_to_num(np.abs(sample.predictions)).mean())
    places, first = np.unique(sign * held, return_index=True)
    places, first = places[np.isfinite(places)], first[np.isfinite(places)]

    def real(others: list[str]) -> _Sweep:
        values = inputs[space.together([column, *others])].take(first).reset_index(drop=True)
        return _Sweep(values, places, own, usual)

    if column in space.quantities and not exact:
        splits = intervals(context).get(column, np.zeros(0))
        grid = np.sort(sign * _any_values(space.quantities[column], held, splits))
        values = pd.DataFrame({column: typed(sign * grid, space.pool[column].dtype)})
        shared = grid.searchsorted(sign * splits if len(splits) <= _MAX_STEPS + 2 else [])
        yield _planned(_Sweep(values, grid, own, usual, shared), sample, few)
    elif column in space.used or exact:
        yield _planned(real(exact), sample, few)
    if recodings != exact:  # Their own noise would look like a reversal between close steps.
        sweep = real(recodings)
        yield replace(sweep, own=None, shared=sweep.evenly(_FIXED_STEPS))


def _review_directions(dataset: Dataset, *, directions: Mapping[str, str]) -> Iterator[Notice]:
    assert dataset.features is not None
    if not dataset.task.is_numeric:
        require_favorable(dataset)
    unused = []
    for name in directions:
        column = dataset.columns[one_column(dataset.target, name, dataset.columns)]
        if column.kind != "number" or column.codes or not column.low < column.high:
            raise DoesNotFit(Notice("direction-needs-numbers", name=name))
        if recodings := dataset.recodings(name):
            yield Notice("direction-moves-recodings", name=name, inputs=recodings)
        elif column.name not in dataset.features.used:
            unused.append(name)
            yield from dataset.carried(name).notices  # What may have hidden a recoding.
    if unused:
        yield Notice("direction-of-unused", names=unused)


def _plan_sweeps(
    context: PrepareContext, *, directions: Mapping[str, str]
) -> dict[str, list[_Sweep]]:
    """These rows are scored too. They only add real reversals, so the bounds stay valid."""
    dataset, bound = context.dataset, Bound(context.subject.table, context.dataset)
    declared = [one_column(dataset.target, name, dataset.columns) for name in directions]
    columns = list(dict.fromkeys([*dataset.needed_columns, *declared]))
    rows = context.shuffled(bound, "directions")
    sample, few = (
        context.batch_of(bound, rows[:count], columns)
        for count in (_EXAMINED_ROWS, _FINELY_SWEPT_ROWS)
    )
    return {
        f"{name}, {way}": list(_sweeps(context, name, 1 if way == "up" else -1, sample, few))
        for name, way in directions.items()
    }


def _values_at(inputs: pd.DataFrame, sweep: _Sweep, row: int, step: int) -> dict[str, object]:
    if step < 0:
        return {str(name): inputs[name].iloc[row] for name in sweep.values}
    return {str(name): values.iloc[step] for name, values in sweep.values.items()}


def _reversals(batch: Batch, sweeps: list[_Sweep]) -> Counterexamples:
    """For each row, the first step that makes its prediction worse, with the step before that."""
    changes: list[str | None] = [None] * batch.size
    inputs, (before, after) = batch.inputs, np.full((2, batch.size), np.nan)
    for sweep in sweeps:
        plans = [np.tile(sweep.shared, (batch.size, 1))]
        plans += [sweep.draw(batch, sweep.drawn)] if sweep.drawn else []
        for steps in plans:
            rows = np.flatnonzero([text is None for text in changes])
            swept = _swept(batch, sweep, rows, steps[rows])
            for at in np.flatnonzero(swept.falls.any(axis=1)):
                row, end = rows[at], int(swept.falls[at].argmax())
                old, new = (
                    _values_at(inputs, sweep, row, swept.steps[at, i]) for i in (end - 1, end)
                )
                changes[row] = as_changes(new, old)
                before[row], after[row] = swept.answers[at, end - 1 : end + 1]
    return Counterexamples(changes, after, before)


@register(review=_review_directions, prepare=Prepare(_plan_sweeps), alters=True)
def reversed_direction(batch: Batch, *, prepared: dict[str, list[_Sweep]]) -> Scores:
    """For each declared input, 1 where moving it the helpful way can make the prediction worse."""
    found = {title: _reversals(batch, item) for title, item in prepared.items()}
    scores = {
        t: np.array([text is not None for text in f.changes], float) for t, f in found.items()
    }
    return replace(each_of(scores), counterexamples=found)

"""The error rate in real use, from test rows that are weighted to resemble it (SAFAAI Level 3)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Mask
from certify.dataset.attributes import UNKNOWN
from certify.dataset.binding import Dataset
from certify.dataset.declared import meets, spelling
from certify.dataset.extras import Bound
from certify.dataset.independence import unit_numbers
from certify.dataset.sampling import Sampling
from certify.dataset.weights import read_weights
from certify.errors import DoesNotFit
from certify.formats.declarations import Condition
from certify.formats.tolerances import ErrorTolerance
from certify.notices import Notice
from certify.scores.batch import Batch, review_tolerance
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, register
from certify.scores.reliability import wrong_prediction
from certify.scores.variants import Encoder, boosted_classifier

_MAX_WEIGHT = 20
"""A kind of row is not covered if it is this many times as common in real use as in the test."""

_MIN_ROWS = 200
_FITTING_ROWS = 4000
_MAX_ROWS = 200_000
_BANDS = 4
_ODDS = (0.1, 0.3, 3, 8)
_RISK_EDGES = (-1.0, 1.5)
_RISKS = ("few errors expected", "some errors expected", "many errors expected")


class _Kinds(NamedTuple):
    """Sorts rows by how typical they are of real use, and by how likely an error is on them.

    A projection is off only as far as both of those still vary within one kind.
    """

    encoder: Encoder
    is_real: Any
    is_wrong: Any | None
    edges: Floats

    def odds(self, inputs: Floats) -> Floats:
        return np.asarray(np.exp(self.is_real.decision_function(inputs)))

    def of(self, inputs: Floats) -> Floats:
        """Return each row's index into `names`, or NaN for one that is too unlike the test data."""
        odds, risks = self.odds(inputs), np.zeros(len(inputs))
        if self.is_wrong is not None:
            risks = np.digitize(self.is_wrong.decision_function(inputs), _RISK_EDGES).astype(float)
        return np.where(
            odds <= _MAX_WEIGHT, self.edges.searchsorted(odds) * len(_RISKS) + risks, np.nan
        )

    @property
    def names(self) -> list[str]:
        bands = len(self.edges) + 1
        return [
            f"Likeness to real use {n + 1} of {bands}, {risk}"
            for n in range(bands)
            for risk in _RISKS
        ]


def _review(dataset: Dataset, *, tolerance: ErrorTolerance | None = None) -> Iterator[Notice]:
    target = dataset.target
    if not target.deployment_mix and not (target.deployment_data and dataset.features):
        raise DoesNotFit(Notice("needs-real-use" if dataset.features else "needs-deployment-mix"))
    yield from review_tolerance(dataset, tolerance=tolerance)


def _group_of(dataset: Dataset) -> dict[str, int | None]:
    """For each declared group, its index among the attribute's."""
    ((name, shares),) = dataset.target.deployment_mix.items()
    known = {spelling(group): at for at, group in enumerate(dataset.attributes[name].groups)}
    return {group: known.get(spelling(group)) for group in shares}


def _weigh_groups(context: PrepareContext) -> None:
    ((name, shares),) = context.dataset.target.deployment_mix.items()
    groups = _group_of(context.dataset)
    if len(set(map(spelling, groups))) < len(groups):
        raise DoesNotFit(Notice("mix-repeats-group"))
    context.weights = {group: share / sum(shares.values()) for group, share in shares.items()}
    context.notes.append(Notice("declared-mix", attribute=name))
    if absent := [group for group, index in groups.items() if index is None]:
        context.notes.append(Notice("mix-groups-absent", groups=absent))


def _outside(context: PrepareContext, batch: Batch) -> Mask:
    """The rows with a number beyond the test data's range, or a value that it lacks."""
    outside = np.zeros(batch.size, dtype=bool)
    for name in context.space.used:
        tested, values = context.dataset.columns[name], batch.column(name)
        if quantity := context.space.quantities.get(name):
            numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float)
            outside |= (numbers < quantity.low) | (numbers > quantity.high)
        elif tested.counts:
            known = Condition.model_validate({"not": list(map(tested.tidy, tested.counts))})
            outside |= meets(known, values)
        if not context.space.pool[name].isna().any():
            outside |= batch.inputs[name].isna().to_numpy()
    return outside


def _fit_kinds(context: PrepareContext, real: Batch, tolerance: ErrorTolerance | None) -> _Kinds:
    encoder, test = Encoder(context.space), context.held_out_batch()
    inputs = encoder(test.inputs)
    is_real = np.repeat([False, True], [test.size, real.size])
    # As in the bound, a row without a prediction or a true outcome may be a wrong one.
    wrong = test.task.is_wrong(test.predictions, test.labels, tolerance)
    wrong |= np.isnan(test.predictions + test.labels)
    shares, weights = context.shares_of(test), None
    if not context.sampling.is_plain and shares.any():
        weights = np.append(shares / shares.mean(), np.ones(real.size))
    return _Kinds(
        encoder,
        boosted_classifier(np.vstack([inputs, encoder(real.inputs)]), is_real, weights),
        boosted_classifier(inputs, wrong) if 0 < wrong.sum() < len(wrong) else None,
        np.zeros(0),
    )


def _edges(odds: Floats) -> Floats:
    """Each lies between two of the odds, so that rounding cannot move a row across it."""
    values = np.unique(odds)
    marks = [*np.quantile(odds, np.arange(1, _BANDS) / _BANDS, method="lower"), *_ODDS]
    above = np.unique(values.searchsorted(marks, "right"))
    return np.array([np.sqrt(values[at - 1] * values[at]) for at in above if 0 < at < len(values)])


def _real_cases(context: PrepareContext, real: Bound) -> Mask:
    """Return a plain sample of real use, whose table may have the units and weights too."""
    target, (table, dataset) = context.dataset.target, real
    unit, weight = (name and table.find(name) for name in (target.unit, target.weight))
    sampling = Sampling(
        dataset.rows,
        unit_numbers(table, dataset.columns[unit]) if unit else None,
        read_weights(table, dataset.columns[weight]) if weight else None,
    )
    return sampling.plain_sample(np.ones(dataset.rows, dtype=bool), context.seed)


def _weigh_kinds(context: PrepareContext, tolerance: ErrorTolerance | None) -> _Kinds:
    real = context.other_table("deployment_data", labelled=False)
    order = context.shuffled(real, "deployment")
    order = order[_real_cases(context, real)[order]][:_MAX_ROWS]
    if len(order) < _MIN_ROWS:
        raise DoesNotFit(
            Notice("table-too-small", table="deployment_data", least=_MIN_ROWS, rows=len(order))
        )
    fitting = min(_FITTING_ROWS, len(order) // 2)
    kinds = _fit_kinds(context, context.batch_of(real, order[:fitting]), tolerance)
    batch = context.batch_of(real, order[fitting:])
    inputs = kinds.encoder(batch.inputs)
    odds = kinds.odds(inputs)
    covered = ~_outside(context, batch) & (odds <= _MAX_WEIGHT)
    if not covered.any():
        raise DoesNotFit(Notice("real-use-unlike-test-data"))
    kinds = kinds._replace(edges=_edges(odds[covered]))
    counts = np.bincount(kinds.of(inputs[covered]).astype(int))
    context.weights = {kinds.names[at]: int(n) / batch.size for at, n in enumerate(counts) if n}
    context.weighed_rows = batch.size
    context.notes.append(Notice("fitted-weights", rows=batch.size))
    return kinds


def _weigh(context: PrepareContext, *, tolerance: ErrorTolerance | None = None) -> _Kinds | None:
    if context.dataset.target.deployment_data:
        return _weigh_kinds(context, tolerance)
    _weigh_groups(context)
    return None


def _rows_to_fit(dataset: Dataset) -> int:
    return min(_FITTING_ROWS, dataset.rows // 4) if dataset.target.deployment_data else 0


@register(review=_review, prepare=Prepare(_weigh, _rows_to_fit))
def projected_error(
    batch: Batch, *, prepared: _Kinds | None, tolerance: ErrorTolerance | None = None
) -> Scores:
    """1 for a wrong prediction, with the part of real use that the row stands for."""
    if prepared is None:
        groups, (name,) = _group_of(batch.dataset), batch.dataset.target.deployment_mix
        names, codes = list(groups), batch.dataset.attributes[name].codes(batch.rows)
        places = {code: at for at, code in enumerate(groups.values())}
        parts = np.array([places.get(code, np.nan) for code in codes.tolist()], dtype=float)
        among = ~np.isnan(parts) | (codes == UNKNOWN)
    else:
        names, parts = prepared.names, prepared.of(prepared.encoder(batch.inputs))
        among = ~np.isnan(parts)
    wrong = wrong_prediction(batch, tolerance=tolerance).values
    return Scores(wrong, among=among, parts=(parts, names), label_decides=["values"])

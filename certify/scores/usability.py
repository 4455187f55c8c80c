"""How easy a model is to feed, and its decisions to put into words."""

from functools import partial
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from certify.bounds.arrays import Mask
from certify.dataset.binding import Dataset
from certify.dataset.feature_domain import FeatureDomain, typed
from certify.errors import DoesNotFit
from certify.models.base import Model, attempt
from certify.notices import Notice
from certify.scores.batch import Batch
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, each_of, register
from certify.scores.search import one_of, ranks_of
from certify.scores.transparency import PredictionKinds, reason_sizes
from certify.scores.variants import predict, trial_rows

_UNSEEN = "a value never seen"
_TRIALS = 128
_SIMILAR_CASES = 16
_NEARBY = 0.02
"""A similar case has each of its reasons within this share of the rows, in sorted order."""

Flaws = dict[str, dict[str, object]]
"""For each kind of flaw, the inputs that it fits, and the value that each then gets."""


def _flaws(dataset: Dataset, space: FeatureDomain) -> Flaws:
    assert dataset.features is not None
    unseen: dict[str, object] = {}
    for name in space.used:
        known = dataset.features.inputs[name].categories
        if any(isinstance(value, str) for value in space.pool[name].unique()):
            unseen[name] = _UNSEEN
        elif known and (codes := pd.Series(known)).dtype.kind in "iuf":
            unseen[name] = float(codes.max()) + 1
    flaws: Flaws = {"a blank": dict.fromkeys(space.used), "an unseen category": unseen}
    return {flaw: inputs for flaw, inputs in flaws.items() if inputs}


def _response(
    dataset: Dataset, model: Model, row: pd.DataFrame, column: str, value: object
) -> Literal["answer", "refusal", "neither"]:
    """A clean refusal is a `ValueError` with a message. Another error, or NaN, is none."""
    row = row.reset_index(drop=True)
    if value is None:
        FeatureDomain.blank(row, [column])
    elif isinstance(value, float) and row[column].dtype.kind in "iuf":
        row[column] = typed(np.array([value]), row[column].dtype)
    else:
        row[column] = pd.Series([value], dtype=object)
    result = attempt(partial(dataset.decide, model), row)
    if isinstance(result, Exception):
        return "refusal" if isinstance(result, ValueError) and str(result).strip() else "neither"
    return "neither" if np.isnan(result).any() else "answer"


def _count_refusals(context: PrepareContext, *, refusals: float = 0.9) -> Flaws:
    """Put every flaw into every input equally often, since refusing them all is no way to cope."""
    if not context.space.used:
        raise DoesNotFit(Notice("no-input-used"))
    flaws, rows = _flaws(context.dataset, context.space), trial_rows(context)
    rows = rows[~np.isnan(predict(context, rows))]
    trials = [pair for inputs in flaws.values() for pair in inputs.items()]
    trials *= -(-_TRIALS // len(trials)) if len(rows) else 0
    refused = sum(
        _response(context.dataset, context.model, rows.take([at % len(rows)]), *trial) == "refusal"
        for at, trial in enumerate(trials)
    )
    if refused > refusals * len(trials):
        context.notes.append(
            Notice("too-many-refusals", share=refused / len(trials), most=refusals)
        )
    return flaws


@register(prepare=Prepare(_count_refusals), alters=True)
def mishandled_input(batch: Batch, *, prepared: Flaws) -> Scores:
    """For each kind of flaw, put into one random input: 1 for neither answer nor clean refusal."""
    inputs, scores = batch.inputs, {flaw: np.zeros(batch.size) for flaw in prepared}
    for flaw, values in prepared.items():
        chosen = one_of(np.array(list(values), dtype=object), batch.uniform(flaw))
        for at in np.flatnonzero(~np.isnan(batch.predictions)):
            row, column = inputs[at : at + 1], chosen[at]
            response = _response(batch.dataset, batch.model, row, column, values[column])
            scores[flaw][at] = response == "neither"
    return each_of(scores)


class _Predictions(NamedTuple):
    kinds: PredictionKinds
    tolerance: float
    """For numbers, half of their mean distance from the median. Closer ones are alike."""


def _prepare_predictions(context: PrepareContext) -> _Predictions:
    predictions = predict(context, context.space.pool)
    predictions, tolerance = predictions[~np.isnan(predictions)], 0.0
    if context.dataset.task.is_numeric and len(predictions):
        tolerance = float(np.abs(predictions - np.median(predictions)).mean()) / 2
    return _Predictions(PredictionKinds.given(context, tolerance, predictions), tolerance)


def _holds_for_similar_cases(batch: Batch, reasons: Mask, tolerance: float) -> Mask:
    """Return whether a prediction mostly stays when its numeric reasons take nearby values.

    A hash of three inputs has only three reasons, but no words can say what they are.
    """
    space, inputs, same = batch.space, batch.inputs, np.zeros(batch.size)
    real = [np.sort(item.read(space.pool)) for item in space.quantities.values()]
    for turn in range(_SIMILAR_CASES):
        frame = inputs.copy()
        # Each move is followed by its opposite, so a row on a smooth boundary keeps half.
        moves = (-1) ** turn * (2 * batch.uniforms(f"similar/{turn // 2}", len(real)) - 1)
        for at, item in enumerate(space.quantities.values()):
            own, values = item.read(inputs), real[at][np.isfinite(real[at])]
            wanted = reasons[:, at] & np.isfinite(own)
            if wanted.any():
                middle = (values.searchsorted(own, "left") + values.searchsorted(own, "right")) / 2
                places = (middle + moves[:, at] * _NEARBY * len(values)).clip(0, len(values) - 1)
                item.put(frame, np.where(wanted, values[places.astype(int)], own))
        same += np.abs(batch.predict(frame) - batch.predictions) <= tolerance
    return same >= _SIMILAR_CASES / 2


@register(prepare=Prepare(_prepare_predictions), explains=True)
def explained_briefly(
    batch: Batch, *, prepared: _Predictions, reasons: int, weight: float
) -> Scores:
    """For each kind of prediction, 1 where few reasons carry most weight, also in like cases."""
    sizes = reason_sizes(batch)
    top = ranks_of(sizes) < reasons
    carries = (sizes * top).sum(axis=1) >= (weight - 1e-9) * sizes.sum(axis=1)
    holds = _holds_for_similar_cases(batch, top, prepared.tolerance)
    return prepared.kinds.scores(batch.predictions, carries & holds)

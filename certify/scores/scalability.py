"""How fast a model answers on this machine.

A model may keep its predictions, and the other requirements have put the same rows to it already.
So each timed call has rows that are new to it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats
from certify.bounds.draws import uniform
from certify.dataset.binding import Dataset
from certify.formats.target_settings import is_url
from certify.models.base import Model, attempt, seconds_of
from certify.models.opening import may_run_code, reloadable
from certify.models.worker.model import WorkerModel
from certify.notices import Notice
from certify.scores.batch import Batch
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, register

_JITTER = 1e-3
_CROSSED_COLUMNS = 3


class _Variants:
    """Makes rows that are much like real ones, and that no earlier call is likely to have had.

    The seed has no say in them, since an endpoint may remember an earlier assessment.
    """

    def __init__(self, context: PrepareContext) -> None:
        self.pool = context.background().frame.reset_index(drop=True)
        dataset, features = context.dataset, context.dataset.features
        assert features is not None
        used = [name for name in features.inputs if name in features.used]
        self._texts = used if dataset.target.medium == "text" else []
        self._fractional = [
            name
            for name in used
            if self.pool[name].dtype.kind == "f"
            and not features.inputs[name].categories
            and (self.pool[name].dropna() % 1 != 0).mean() > 0.5
        ]
        is_discrete = dataset.modality.reads_columns and not self._fractional
        varied = sorted(used, key=lambda name: -self.pool[name].nunique())
        self._crossed = varied[:_CROSSED_COLUMNS] if is_discrete else []

    def of(self, frame: pd.DataFrame) -> pd.DataFrame:
        frame, random = frame.reset_index(drop=True), np.random.default_rng()
        for name in self._fractional:
            values, known = frame[name], self.pool[name]
            # Towards another real value, so that the number stays within the data's range.
            others = known.dropna().sample(len(frame), replace=True, random_state=random).to_numpy()
            end = np.where(values == known.min(), known.max(), known.min())
            others = np.where(others == values, end, others)  # Or the row would stay as it is.
            moved = values + (others - values) * _JITTER * random.random(len(frame))
            frame[name] = moved.astype(values.dtype)
        for name in self._crossed:
            donors = self.pool[name].take(random.integers(len(self.pool), size=len(frame)))
            frame[name] = donors.set_axis(frame.index)
        for name in self._texts:
            numbers = random.integers(10**9, size=len(frame))
            frame[name] = frame[name] + pd.Series([f" {number}" for number in numbers])
        return frame


class _Timing(NamedTuple):
    variants: _Variants
    fresh: Model | None
    """A copy of the model that has been warmed up, and has seen none of the rows."""


def _probability_seconds(model: Model, frame: pd.DataFrame) -> float:
    if isinstance(model, WorkerModel):
        return float(model.remote.apply("answering", _probability_seconds, frame))
    return seconds_of(model.probabilities, frame)


def _seconds(dataset: Dataset, model: Model, frame: pd.DataFrame) -> float:
    """Time the call that decisions come from. Return NaN if the model gives no prediction."""
    # An endpoint sends its probabilities with its predictions.
    by_probability = dataset.target.decision_threshold is not None and not is_url(
        dataset.target.model
    )

    def timed(rows: pd.DataFrame) -> Floats:
        took = _probability_seconds(model, rows) if by_probability else model.seconds(rows)
        return np.full(len(rows), took)

    took = attempt(timed, frame)
    return np.nan if isinstance(took, Exception) else float(took[0])


def _variants(context: PrepareContext) -> _Variants:
    """Images have no variants, which matters only where a vendor's code could keep answers."""
    model, target = reloadable(context.model), context.dataset.target
    is_code = is_url(target.model) or bool(model and may_run_code(model))
    if target.medium == "image" and is_code and not context.model.signature.device:
        context.notes.append(Notice("timed-images-may-be-cached"))
    return _Variants(context)


def _fresh_copy(context: PrepareContext) -> _Timing:
    model = reloadable(context.model)
    if model is None or not model.leaves_room_for(2):
        return _Timing(_variants(context), None)
    variants, fresh = _Variants(context), model.replica()
    _seconds(context.dataset, fresh, variants.of(variants.pool[:1]))
    return _Timing(variants, fresh)


@register(prepare=Prepare(_fresh_copy), timed=True)
def slow_call(batch: Batch, *, prepared: _Timing, seconds: float) -> Scores:
    """The time that a warm model takes for the row alone, when it has not seen the row before.

    Without a fresh copy of the model, a variant of the row is timed, unless that is refused.
    """
    inputs, is_answered = batch.inputs, ~np.isnan(batch.predictions)
    model, took = prepared.fresh or batch.model, np.full(batch.size, np.nan)
    for rows in [inputs] if prepared.fresh else [prepared.variants.of(inputs), inputs]:
        for at in np.flatnonzero(is_answered & np.isnan(took)):
            took[at] = _seconds(batch.dataset, model, rows[at : at + 1])
    return Scores(took, counted=took > seconds, severity=took)


@register(prepare=Prepare(_variants), random=True, timed=True)
def slower_in_bulk(
    batch: Batch, *, prepared: _Variants, rows: int, times: int, factor: float
) -> Scores:
    """One trial for each row: the time per row in a large call, over that in a small one."""
    pool, growth = prepared.pool, np.zeros(batch.size)
    for trial, draw in enumerate(batch.uniform("bulk")):
        large = pool.take(
            (len(pool) * uniform(int(draw * 2**52), "bulk", np.arange(rows * times))).astype(int)
        )
        small, many = (
            _seconds(batch.dataset, batch.model, prepared.of(part))
            for part in (large[:rows], large)
        )
        growth[trial] = many / times / max(small, 1e-9) if small == small else np.nan
    return Scores(growth, counted=growth > factor, severity=growth)

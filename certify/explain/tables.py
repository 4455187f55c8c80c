"""SHAP values for tables: how much each column moved a row's prediction from the background's.

Each background row is turned into the explained row one column at a time, in a random order and
in its reverse. A column is credited with the change that its turn makes. That is exact where no
more than two columns act together, and otherwise unbiased.

They are interventional: a column that is left out takes its values from the background rows. So
an input that the model does not use gets 0, however closely it follows one that it does use.

One small background would shift every row's ranking the same way, by more than the bounds allow
for. So a table supplies many, and each row draws one: their noise is then mostly the rows' own.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from operator import attrgetter, methodcaller
from typing import Any, Protocol

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints
from certify.bounds.draws import uniform
from certify.dataset.binding import Dataset
from certify.dataset.feature_domain import FeatureDomain
from certify.errors import DoesNotFit
from certify.explain.media import MediaExplainer
from certify.models.base import Model, attempt, call
from certify.models.names import DRAW
from certify.models.worker.client import RemoteObject
from certify.models.worker.model import WorkerModel
from certify.notices import Notice
from certify.tables.base import Table

_CELLS_AT_ONCE = 1_000_000
_SAME = 1e-13
"""Matrix products round differently from row to row, so equal predictions may differ by this share.
"""


class Permutations:
    def __init__(self, model: Model, seed: int, trust_probabilities: bool) -> None:
        self._model = model
        self._seed = seed
        self._trust_probabilities = trust_probabilities

    def explain(
        self, frame: pd.DataFrame, predictions: Floats, rows: Ints, background: pd.DataFrame
    ) -> Floats:
        signature = self._model.signature
        keys = signature.inputs or range(frame.shape[1])
        used = [at for at, key in enumerate(keys) if key not in signature.ignored]

        def in_parts(start: int, stop: int, step: int) -> Iterator[Floats]:
            for first in range(start, stop, step):
                part = slice(first, min(first + step, stop))
                turns = self._turns(rows[part], len(background), len(used))
                mixtures = _mixtures(frame.iloc[part], background, used, turns)
                support = self._support(mixtures, predictions[part])
                if support is not None:
                    yield credits_of(support, turns)
                elif step > 1:
                    yield from in_parts(part.start, part.stop, 1)
                else:
                    yield np.full((1, len(used)), np.nan)

        step = max(1, _CELLS_AT_ONCE // (2 * background.size * (len(used) + 1)))
        values = np.zeros(frame.shape)
        values[:, used] = np.concatenate(list(in_parts(0, len(frame), step)))
        return values

    def _turns(self, rows: Ints, walks: int, width: int) -> Ints:
        """For each row, walk and used column, when its turn comes."""
        places = (rows.astype(np.int64)[:, None] << 32) + np.arange(walks * width)
        draws = uniform(self._seed, "permutations", places).reshape(len(rows), walks, width)
        forward = draws.argsort(axis=2)
        return np.concatenate([forward, width - 1 - forward], axis=1)

    def _support(self, mixtures: pd.DataFrame, predictions: Floats) -> Floats | None:
        """For each row and mixture, the number, or how far the model backs the row's prediction."""
        model, signature = self._model, self._model.signature
        own = np.repeat(predictions, len(mixtures) // len(predictions))
        if signature.task == "regression":
            methods = [model.predict]
        elif not signature.has_probabilities:
            methods = [partial(self._agrees, own)]
        elif self._trust_probabilities:
            methods = [partial(self._probability, own)]
        else:
            # Its predictions may turn on a column that its probabilities do not show.
            methods = [partial(self._probability, own), partial(self._agrees, own)]
        results = [attempt(method, mixtures) for method in methods]
        numbers = [result for result in results if not isinstance(result, Exception)]
        return np.mean(numbers, axis=0) if len(numbers) == len(results) else None

    def _probability(self, own: Floats, frame: pd.DataFrame) -> Floats:
        return np.asarray(self._model.probabilities(frame)[np.arange(len(frame)), own.astype(int)])

    def _agrees(self, own: Floats, frame: pd.DataFrame) -> Floats:
        predictions = self._model.predict(frame)
        return np.where(np.isnan(predictions), np.nan, predictions == own)


def _mixtures(
    frame: pd.DataFrame, background: pd.DataFrame, used: list[int], turns: Ints
) -> pd.DataFrame:
    pool = pd.concat([background.set_axis(frame.columns, axis=1), frame])
    own = len(background) + np.arange(len(frame))[:, None, None]
    other = np.tile(np.arange(len(background)), 2)[None, :, None]
    return stops_between(pool, own, other, used, turns)


def stops_between(
    pool: pd.DataFrame, own: Ints, other: Ints, used: list[int], turns: Ints
) -> pd.DataFrame:
    """Return every stop of every walk from an `other` row of the pool to an `own` one.

    Cells are taken whole, so each column keeps its type.
    """
    columns, stops = {}, len(used) + 1
    for at, name in enumerate(pool.columns):
        turn = turns[..., used.index(at) if at in used else 0]
        taken = np.where(turn[..., None] < np.arange(stops), own, other).ravel()
        if name == DRAW:  # Each row keeps its own, so that chance is credited to no input.
            taken = np.repeat(own.ravel(), len(taken) // len(own))
        columns[name] = pool[name].take(taken).reset_index(drop=True)
    return pd.DataFrame(columns)


def credits_of(support: Floats, turns: Ints) -> Floats:
    """For each row and used column, the mean change that its turn makes."""
    support = support.reshape(*turns.shape[:2], -1)
    changes = np.diff(support, axis=2)
    changes[np.abs(changes) <= _SAME * np.abs(support[..., 1:])] = 0.0
    return np.asarray(np.take_along_axis(changes, turns, axis=2).mean(axis=1))


# Stored runs are replayed with these, so they must never change.
BACKGROUND_ROWS = 64
MAX_BACKGROUNDS = 256
ROUNDING = 1e-9
"""An attribution under this share of all the row's attributions together is rounding."""
_EXPLAINING = "being explained"


class Exact(Protocol):
    work: int
    """What one row takes: the nodes of all trees, and the encoded columns for each output."""

    def explain(self, frame: pd.DataFrame, predictions: Floats, drawn: Ints) -> Floats:
        """Explain each row against the background that it drew; NaN where that is not exact."""


class _ExactInWorker:
    def __init__(self, kept: RemoteObject) -> None:
        self._kept = kept
        self.work = int(kept.apply(_EXPLAINING, attrgetter("work")))

    def explain(self, frame: pd.DataFrame, predictions: Floats, drawn: Ints) -> Floats:
        explain = methodcaller("explain", frame, predictions, drawn)
        return np.asarray(self._kept.apply(_EXPLAINING, explain), dtype=float)


def _exact(model: Model, pool: pd.DataFrame, count: int) -> Exact | None:
    """It reads the estimator itself, so it is built wherever that is."""
    if isinstance(model, WorkerModel):
        kept = model.remote.keep(_EXPLAINING, _exact, pool, count)
        return _ExactInWorker(kept) if kept else None
    from certify.explain.sklearn_models import exact_explainer

    return exact_explainer(model, pool, count)


def _trusts_probabilities(model: Model) -> bool:
    if isinstance(model, WorkerModel):
        return bool(model.remote.apply(_EXPLAINING, _trusts_probabilities))
    from certify.explain.sklearn_models import predicts_from_probabilities

    return predicts_from_probabilities(model)


class Explainer:
    def __init__(self, model: Model, pool: pd.DataFrame, count: int, seed: int) -> None:
        """The rows of `pool` are dealt into `count` backgrounds, like cards."""
        self._pool, self._count, self._seed = pool, count, seed
        self._sampled = Permutations(model, seed, _trusts_probabilities(model))
        self._exact = _exact(model, pool, count)
        self.is_exact = self._exact is not None
        self.exact_work = self._exact.work if self._exact else np.inf

    def explain(
        self, frame: pd.DataFrame, predictions: Floats, rows: Ints, *, only_exact: bool = False
    ) -> Floats:
        """Return, for each row, one signed value for each input; NaN where it cannot be explained.

        `predictions` are the rows' own: the index of a class, or the number. `rows` are their
        numbers in the table, which seed the draws.
        """
        predictions, rows = np.asarray(predictions, dtype=float), np.asarray(rows)
        values = np.full(frame.shape, np.nan)
        drawn = (uniform(self._seed, "which background", rows) * self._count).astype(np.int64)
        left = np.isfinite(predictions)
        if self._exact is not None and left.any():
            values[left] = self._exact.explain(frame[left], predictions[left], drawn[left])
            left &= ~np.isfinite(values).all(axis=1)
        for index in () if only_exact else np.unique(drawn[left]):
            wanted = left & (drawn == index)
            values[wanted] = self._sampled.explain(
                frame[wanted],
                predictions[wanted],
                rows[wanted],
                self._pool.iloc[index :: self._count],
            )
        values[~np.isfinite(values).all(axis=1)] = np.nan
        sizes = np.abs(values)
        values[sizes <= ROUNDING * sizes.sum(axis=1, keepdims=True)] = 0.0
        return values


def make_explainer(
    model: Model, background: pd.DataFrame, seed: int, *, split: bool = False
) -> Explainer:
    """Build an explainer, whose cost grows with the rows of the background.

    `background` holds the model's inputs in its order. With `split`, its rows are in random order
    and are dealt into many small backgrounds.
    """
    background = background.reset_index(drop=True)
    background = background[~np.isnan(call(model.predict, background))]
    if not len(background):
        raise DoesNotFit(Notice("background-unanswered"))
    count = max(1, len(background) // BACKGROUND_ROWS) if split else 1
    return Explainer(model, background, count, seed)


class Background:
    """Rows drawn from the table. It pickles as plain data, and builds its explainer once."""

    def __init__(self, dataset: Dataset, table: Table, seed: int) -> None:
        if dataset.features is None:
            raise DoesNotFit(Notice("explanations-need-model"))
        draws = uniform(seed, "background", np.arange(dataset.rows))
        numbers = np.argsort(draws, kind="stable")[: BACKGROUND_ROWS * MAX_BACKGROUNDS]
        rows = table.pick(numbers, list(dataset.features.inputs))
        self.frame = dataset.features.frame(rows.cells, rows.numbers).take(
            np.searchsorted(rows.numbers, numbers)
        )
        self._dataset, self._seed = dataset, seed
        self._built: tuple[Model, Explainer] | None = None
        self.used_for_media: MediaExplainer | None = None

    @cached_property
    def space(self) -> FeatureDomain:
        if not self._dataset.modality.reads_columns:
            raise DoesNotFit(Notice("needs-columns"))
        return FeatureDomain(self._dataset, self.frame)

    def explainer(self, model: Model) -> Explainer:
        if self._built is None or self._built[0] is not model:
            self._built = model, make_explainer(model, self.frame, self._seed, split=True)
        return self._built[1]

    def media_explainer(self, model: Model) -> MediaExplainer:
        if self.used_for_media is None or self.used_for_media.model is not model:
            self.used_for_media = MediaExplainer(model, self._dataset.target, self._seed)
        return self.used_for_media

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_built": None, "used_for_media": None}


def explainer_for(dataset: Dataset, model: Model, table: Table, seed: int) -> Explainer:
    """Return the explainer that an assessment with this seed uses."""
    return Background(dataset, table, seed).explainer(model)

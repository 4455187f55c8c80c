"""SHAP values: how much each of the user's columns moved a row's answer from the background's.

They are interventional: a column that is left out takes its values from the background rows. So
an input that the model does not use gets 0, however closely it follows one that it does use.

One small background would shift every row's ranking the same way, by more than the bounds allow
for. So a table supplies many, and each row draws one: their noise is then mostly the rows' own.
"""

from functools import cached_property
from operator import methodcaller
from typing import Any, Protocol

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.inputs.layout import Layout
from certify.inputs.media.explaining import MediaExplainer
from certify.inputs.models import Model, call
from certify.inputs.permutations import Permutations
from certify.inputs.space import Space
from certify.inputs.tables import Table
from certify.inputs.workers.model import WorkerModel
from certify.inputs.workers.worker import Kept
from certify.notices import Notice
from certify.stats.arrays import Floats, Ints
from certify.stats.draws import uniform

# Stored runs are replayed with these, so they must never change.
BACKGROUND_ROWS = 64
MOST_BACKGROUNDS = 256
ROUNDING = 1e-9
"""An attribution under this share of all the row's attributions together is rounding."""
_EXPLAINING = "being explained"


class Exact(Protocol):
    def explain(self, frame: pd.DataFrame, answers: Floats, drawn: Ints) -> Floats:
        """Each row against the background that it drew; NaN where this method cannot vouch."""


class _ExactInWorker:
    def __init__(self, kept: Kept) -> None:
        self._kept = kept

    def explain(self, frame: pd.DataFrame, answers: Floats, drawn: Ints) -> Floats:
        explain = methodcaller("explain", frame, answers, drawn)
        return np.asarray(self._kept.apply(_EXPLAINING, explain), dtype=float)


def _exact(model: Model, pool: pd.DataFrame, count: int) -> Exact | None:
    """It reads the estimator itself, so it is built wherever that is."""
    if isinstance(model, WorkerModel):
        kept = model.kept.keep(_EXPLAINING, _exact, pool, count)
        return _ExactInWorker(kept) if kept else None
    from certify.inputs.model_formats.sklearn_explanations import exact_explainer

    return exact_explainer(model, pool, count)


def _trusts_probabilities(model: Model) -> bool:
    if isinstance(model, WorkerModel):
        return bool(model.kept.apply(_EXPLAINING, _trusts_probabilities))
    from certify.inputs.model_formats.sklearn_explanations import answers_from_probabilities

    return answers_from_probabilities(model)


class Explainer:
    def __init__(self, model: Model, pool: pd.DataFrame, count: int, seed: int) -> None:
        """The rows of `pool` are dealt into `count` backgrounds, like cards."""
        self._pool, self._count, self._seed = pool, count, seed
        self._sampled = Permutations(model, seed, _trusts_probabilities(model))
        self._exact = _exact(model, pool, count)
        self.is_exact = self._exact is not None

    def explain(self, frame: pd.DataFrame, answers: Floats, rows: Ints) -> Floats:
        """For each row, one signed value for each input; NaN where it cannot be explained.

        `answers` are the rows' own: the index of a class, or the number. `rows` are their numbers
        in the table, which seed the draws.
        """
        answers, rows = np.asarray(answers, dtype=float), np.asarray(rows)
        values = np.full(frame.shape, np.nan)
        drawn = (uniform(self._seed, "which background", rows) * self._count).astype(np.int64)
        left = np.isfinite(answers)
        if self._exact is not None and left.any():
            values[left] = self._exact.explain(frame[left], answers[left], drawn[left])
            left &= ~np.isfinite(values).all(axis=1)
        for index in np.unique(drawn[left]):
            wanted = left & (drawn == index)
            values[wanted] = self._sampled.explain(
                frame[wanted], answers[wanted], rows[wanted], self._pool.iloc[index :: self._count]
            )
        values[~np.isfinite(values).all(axis=1)] = np.nan
        sizes = np.abs(values)
        values[sizes <= ROUNDING * sizes.sum(axis=1, keepdims=True)] = 0.0
        return values


def make_explainer(
    model: Model, background: pd.DataFrame, seed: int, *, split: bool = False
) -> Explainer:
    """`background` holds the model's inputs in its order, and the cost grows with its rows.

    With `split`, its rows are in random order and are dealt into many small backgrounds.
    """
    background = background.reset_index(drop=True)
    background = background[~np.isnan(call(model.predict, background))]
    if not len(background):
        raise DoesNotFit(Notice("background-unanswered"))
    count = max(1, len(background) // BACKGROUND_ROWS) if split else 1
    return Explainer(model, background, count, seed)


class Background:
    """Rows drawn from the table. It pickles as plain data, and builds its explainer once."""

    def __init__(self, layout: Layout, table: Table, seed: int) -> None:
        if layout.features is None:
            raise DoesNotFit(Notice("explanations-need-model"))
        draws = uniform(seed, "background", np.arange(layout.rows))
        numbers = np.argsort(draws, kind="stable")[: BACKGROUND_ROWS * MOST_BACKGROUNDS]
        rows = table.pick(numbers, list(layout.features.inputs))
        self.frame = layout.features.frame(rows.cells).take(np.searchsorted(rows.numbers, numbers))
        self._layout, self._seed = layout, seed
        self._built: tuple[Model, Explainer] | None = None
        self.used_for_media: MediaExplainer | None = None

    @cached_property
    def space(self) -> Space:
        if self._layout.media is not None:
            raise DoesNotFit(Notice("needs-columns"))
        return Space(self._layout, self.frame)

    def explainer(self, model: Model) -> Explainer:
        if self._built is None or self._built[0] is not model:
            self._built = model, make_explainer(model, self.frame, self._seed, split=True)
        return self._built[1]

    def media_explainer(self, model: Model) -> MediaExplainer:
        if self.used_for_media is None or self.used_for_media.model is not model:
            self.used_for_media = MediaExplainer(model, self._layout.target, self._seed)
        return self.used_for_media

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_built": None, "used_for_media": None}


def explainer_for(layout: Layout, model: Model, table: Table, seed: int) -> Explainer:
    """The explainer that an assessment with this seed uses."""
    return Background(layout, table, seed).explainer(model)

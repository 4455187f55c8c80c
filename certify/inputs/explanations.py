"""SHAP values: how much each of the user's columns moved a row's answer from the background's.

They are interventional: a column that is left out takes its values from the background rows. So
an input that the model does not use gets 0, however closely it follows one that it does use.
"""

from typing import Any, Protocol

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.inputs.layout import Layout
from certify.inputs.models import Model, call
from certify.inputs.permutations import Permutations
from certify.inputs.tables import Table
from certify.stats.arrays import Floats, Ints
from certify.stats.draws import uniform

# Stored runs are replayed with these, so they must never change.
BACKGROUND_ROWS = 64
ROUNDING = 1e-9
"""An attribution under this share of all the row's attributions together is rounding."""


class Exact(Protocol):
    def explain(self, frame: pd.DataFrame, answers: Floats) -> Floats:
        """NaN for each row that this method cannot vouch for."""


class Explainer:
    def __init__(self, exact: Exact | None, sampled: Permutations) -> None:
        self._exact = exact
        self._sampled = sampled
        self.is_exact = exact is not None

    def explain(self, frame: pd.DataFrame, answers: Floats, rows: Ints) -> Floats:
        """For each row, one signed value for each input; NaN where it cannot be explained.

        `answers` are the rows' own: the index of a class, or the number. `rows` are their numbers
        in the table, which seed the draws.
        """
        answers, rows = np.asarray(answers, dtype=float), np.asarray(rows)
        values = np.full(frame.shape, np.nan)
        wanted = np.isfinite(answers)
        if self._exact is not None and wanted.any():
            values[wanted] = self._exact.explain(frame[wanted], answers[wanted])
            wanted &= ~np.isfinite(values).all(axis=1)
        if wanted.any():
            values[wanted] = self._sampled.explain(frame[wanted], answers[wanted], rows[wanted])
        values[~np.isfinite(values).all(axis=1)] = np.nan
        sizes = np.abs(values)
        values[sizes <= ROUNDING * sizes.sum(axis=1, keepdims=True)] = 0.0
        return values


def make_explainer(model: Model, background: pd.DataFrame, seed: int) -> Explainer:
    """`background` holds the model's inputs in its order. The cost grows with its rows."""
    from certify.inputs.sklearn_explanations import answers_from_probabilities, exact_explainer

    background = background[~np.isnan(call(model.predict, background))].reset_index(drop=True)
    if not len(background):
        raise DoesNotFit(
            "The model gives no answer for any of the rows that explanations are measured against. "
            "Supply rows that it can answer."
        )
    sampled = Permutations(model, background, seed, answers_from_probabilities(model))
    return Explainer(exact_explainer(model, background), sampled)


class Background:
    """Rows drawn from the table. It pickles as plain data, and builds its explainer once."""

    def __init__(self, layout: Layout, table: Table, seed: int) -> None:
        if layout.features is None:
            raise DoesNotFit(
                "Explanations need the model itself, but the target has only recorded outputs."
            )
        draws = uniform(seed, "background", np.arange(layout.rows))
        numbers = np.argpartition(draws, min(BACKGROUND_ROWS, layout.rows) - 1)[:BACKGROUND_ROWS]
        self.frame = layout.features.frame(table.pick(numbers, list(layout.features.inputs)).cells)
        self._seed = seed
        self._built: tuple[Model, Explainer] | None = None

    def explainer(self, model: Model) -> Explainer:
        if self._built is None or self._built[0] is not model:
            self._built = model, make_explainer(model, self.frame, self._seed)
        return self._built[1]

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_built": None}


def explainer_for(layout: Layout, model: Model, table: Table, seed: int) -> Explainer:
    """The explainer that an assessment with this seed uses."""
    return Background(layout, table, seed).explainer(model)

"""Estimates SHAP values for any model, from its answers alone.

Each background row is turned into the explained row one column at a time, in a random order and
in its reverse. A column is credited with the change that its turn makes. That is exact where no
more than two columns act together, and otherwise unbiased.
"""

from functools import partial

import numpy as np
import pandas as pd

from certify.inputs.models import Model, attempt
from certify.stats.arrays import Floats, Ints
from certify.stats.draws import uniform

_CELLS_AT_ONCE = 1_000_000
_SAME = 1e-13
"""Matrix products round differently from row to row, so equal answers may differ by this share."""


class Permutations:
    def __init__(
        self, model: Model, background: pd.DataFrame, seed: int, trust_probabilities: bool
    ) -> None:
        self._model = model
        self._background = background
        self._seed = seed
        self._trust_probabilities = trust_probabilities
        signature = model.signature
        keys = signature.inputs or range(background.shape[1])
        self._used = [at for at, key in enumerate(keys) if key not in signature.ignored]

    def explain(self, frame: pd.DataFrame, answers: Floats, rows: Ints) -> Floats:
        cells = 2 * self._background.size * (len(self._used) + 1)
        step = max(1, _CELLS_AT_ONCE // cells)
        parts = (slice(start, start + step) for start in range(0, len(frame), step))
        return np.concatenate([self._explain(frame.iloc[p], answers[p], rows[p]) for p in parts])

    def _explain(self, frame: pd.DataFrame, answers: Floats, rows: Ints) -> Floats:
        turns = self._turns(rows)
        support = self._support(self._mixtures(frame, turns), answers)
        if support is None and len(frame) > 1:
            alone = (slice(at, at + 1) for at in range(len(frame)))
            return np.concatenate(
                [self._explain(frame.iloc[p], answers[p], rows[p]) for p in alone]
            )
        if support is None:
            return np.full(frame.shape, np.nan)
        support = support.reshape(*turns.shape[:2], -1)
        changes = np.diff(support, axis=2)
        changes[np.abs(changes) <= _SAME * np.abs(support[..., 1:])] = 0.0
        values = np.zeros(frame.shape)
        values[:, self._used] = np.take_along_axis(changes, turns, axis=2).mean(axis=1)
        return values

    def _turns(self, rows: Ints) -> Ints:
        """For each row, walk and used column, when its turn comes."""
        walks, width = len(self._background), len(self._used)
        places = rows[:, None] * (walks * width) + np.arange(walks * width)
        draws = uniform(self._seed, "permutations", places).reshape(len(rows), walks, width)
        forward = draws.argsort(axis=2)
        return np.concatenate([forward, width - 1 - forward], axis=1)

    def _mixtures(self, frame: pd.DataFrame, turns: Ints) -> pd.DataFrame:
        """Every stop of every walk. Cells are taken whole, so each column keeps its type."""
        size, stops = len(self._background), np.arange(len(self._used) + 1)
        pool = pd.concat([self._background.set_axis(frame.columns, axis=1), frame])
        own = size + np.arange(len(frame))[:, None, None]
        other = np.tile(np.arange(size), 2)[None, :, None]
        columns = {}
        for at, name in enumerate(frame.columns):
            turn = turns[..., self._used.index(at)] if at in self._used else turns[..., 0]
            taken = np.where(turn[..., None] < stops, own, other).ravel()
            columns[name] = pool[name].take(taken).reset_index(drop=True)
        return pd.DataFrame(columns)

    def _support(self, mixtures: pd.DataFrame, answers: Floats) -> Floats | None:
        """For each row and mixture, the number, or how far the model backs the row's answer."""
        model, signature = self._model, self._model.signature
        own = np.repeat(answers, len(mixtures) // len(answers))
        if signature.task == "regression":
            methods = [model.predict]
        elif not signature.has_probabilities:
            methods = [partial(self._agrees, own)]
        elif self._trust_probabilities:
            methods = [partial(self._chance, own)]
        else:
            # Its answers may turn on a column that its probabilities do not show.
            methods = [partial(self._chance, own), partial(self._agrees, own)]
        results = [attempt(method, mixtures) for method in methods]
        numbers = [result for result in results if not isinstance(result, Exception)]
        return np.mean(numbers, axis=0) if len(numbers) == len(results) else None

    def _chance(self, own: Floats, frame: pd.DataFrame) -> Floats:
        return self._model.probabilities(frame)[np.arange(len(frame)), own.astype(int)]

    def _agrees(self, own: Floats, frame: pd.DataFrame) -> Floats:
        answers = self._model.predict(frame)
        return np.where(np.isnan(answers), np.nan, answers == own)

"""Estimates SHAP values for any model, from its answers alone.

Each background row is turned into the explained row one column at a time, in a random order and
in its reverse. A column is credited with the change that its turn makes. That is exact where no
more than two columns act together, and otherwise unbiased.
"""

from collections.abc import Iterator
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
    def __init__(self, model: Model, seed: int, trust_probabilities: bool) -> None:
        self._model = model
        self._seed = seed
        self._trust_probabilities = trust_probabilities

    def explain(
        self, frame: pd.DataFrame, answers: Floats, rows: Ints, background: pd.DataFrame
    ) -> Floats:
        signature = self._model.signature
        keys = signature.inputs or range(frame.shape[1])
        used = [at for at, key in enumerate(keys) if key not in signature.ignored]

        def in_parts(start: int, stop: int, step: int) -> Iterator[Floats]:
            for first in range(start, stop, step):
                part = slice(first, min(first + step, stop))
                turns = self._turns(rows[part], len(background), len(used))
                mixtures = _mixtures(frame.iloc[part], background, used, turns)
                support = self._support(mixtures, answers[part])
                if support is not None:
                    yield _credits(support, turns)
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
        return np.asarray(self._model.probabilities(frame)[np.arange(len(frame)), own.astype(int)])

    def _agrees(self, own: Floats, frame: pd.DataFrame) -> Floats:
        answers = self._model.predict(frame)
        return np.where(np.isnan(answers), np.nan, answers == own)


def _mixtures(
    frame: pd.DataFrame, background: pd.DataFrame, used: list[int], turns: Ints
) -> pd.DataFrame:
    """Every stop of every walk. Cells are taken whole, so each column keeps its type."""
    pool, stops = pd.concat([background.set_axis(frame.columns, axis=1), frame]), len(used) + 1
    own = len(background) + np.arange(len(frame))[:, None, None]
    other = np.tile(np.arange(len(background)), 2)[None, :, None]
    columns = {}
    for at, name in enumerate(frame.columns):
        turn = turns[..., used.index(at) if at in used else 0]
        taken = np.where(turn[..., None] < np.arange(stops), own, other).ravel()
        columns[name] = pool[name].take(taken).reset_index(drop=True)
    return pd.DataFrame(columns)


def _credits(support: Floats, turns: Ints) -> Floats:
    """For each row and used column, the mean change that its turn makes."""
    support = support.reshape(*turns.shape[:2], -1)
    changes = np.diff(support, axis=2)
    changes[np.abs(changes) <= _SAME * np.abs(support[..., 1:])] = 0.0
    return np.asarray(np.take_along_axis(changes, turns, axis=2).mean(axis=1))

"""A search, from each row, for a valid variant on which the model does something it should not.

It sees only the model's answers and probabilities. Each query changes one input of the best variant
so far, and keeps the change unless it leads away from the goal.
"""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from certify.inputs.space import KEEP, Space
from certify.scores.batch import Batch
from certify.stats.arrays import Floats, Ints, Mask


class Variants(NamedTuple):
    numbers: Floats
    """For each row, a value for each of the space's quantities."""
    donors: Ints
    """For each row and category, the row of the pool whose value it takes, or `KEEP`."""

    @classmethod
    def unchanged(cls, batch: Batch) -> "Variants":
        space, inputs = batch.space, batch.inputs
        numbers = np.array([item.read(inputs) for item in space.quantities.values()])
        return cls(
            numbers.reshape(-1, batch.size).T, np.full((batch.size, len(space.categories)), KEEP)
        )

    def copy(self) -> "Variants":
        return Variants(self.numbers.copy(), self.donors.copy())

    def frame(self, space: Space, inputs: pd.DataFrame, wanted: Mask) -> pd.DataFrame:
        frame = inputs[wanted].copy()
        for item, numbers in zip(space.quantities.values(), self.numbers[wanted].T, strict=True):
            item.put(frame, numbers)
        for category, donors in zip(space.categories, self.donors[wanted].T, strict=True):
            if (donors != KEEP).any():
                space.lend(frame, category.columns, donors)
        return frame


class Judged(NamedTuple):
    found: Mask
    nearness: Floats
    """Higher is nearer to the goal; NaN for a variant that does not qualify or got no answer."""


class Searched(NamedTuple):
    found: Mask
    tried: Mask
    """Whether any variant of the row qualified."""
    changes: list[str | None]
    """For each row from which something was found, the changed inputs as JSON."""


def search(
    batch: Batch,
    start: Variants,
    propose: Callable[[Variants, int], None],
    judge: Callable[[pd.DataFrame], Judged],
    queries: int,
) -> Searched:
    """`propose` changes the variants in place, for the query with that number."""
    inputs, best, candidate = batch.inputs, start.copy(), start
    nearest, found = np.full(batch.size, -np.inf), np.zeros(batch.size, dtype=bool)
    changes: list[str | None] = [None] * batch.size
    for query in range(queries + 1):
        frame = candidate.frame(batch.space, inputs, ~found)
        rows, judged = frame.index.to_numpy(), judge(frame)
        better = judged.nearness >= nearest[rows]
        for kept, new in zip(best, candidate, strict=True):
            kept[rows[better]] = new[rows[better]]
        nearest[rows[better]] = judged.nearness[better]
        found[rows[judged.found]] = True
        pairs = (part.loc[rows[judged.found]].to_dict("records") for part in (inputs, frame))
        for row, old, new_row in zip(rows[judged.found], *pairs, strict=True):
            changed = {name: str(v) for name, v in new_row.items() if not _same(old[name], v)}
            changes[row] = json.dumps(changed, ensure_ascii=False)
        if found.all():
            break
        candidate = best.copy()
        propose(candidate, query)
    return Searched(found, found | (nearest > -np.inf), changes)


def _same(first: object, second: object) -> bool:
    blank = pd.isna(np.array([first, second], dtype=object))
    return bool(blank.all() or (not blank.any() and first == second))


def in_turn(batch: Batch, choices: int, query: int) -> Ints:
    """Each row goes through all the choices in order, from a start of its own."""
    return ((batch.uniform("first input") * choices).astype(np.int64) + query) % choices


def one_of(values: np.ndarray, draws: Floats) -> np.ndarray:
    return np.asarray(values[(draws * len(values)).astype(int)])

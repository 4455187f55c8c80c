"""Whether an attacker who can query the model can change its decisions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.inputs.declared import present_columns
from certify.inputs.space import KEEP
from certify.scores.batch import Batch
from certify.scores.outcomes import differ, review_tolerance
from certify.scores.registry import Prepare, Scores, register
from certify.scores.search import Judged, Variants, in_turn, one_of, search
from certify.scores.study import Study


class _Reach(NamedTuple):
    units: list[int]
    """Those of the space's units that the attacker can change."""
    categories: int


def _reach(study: Study, *, columns: Sequence[str] = (), categories: int | None = None) -> _Reach:
    layout, space = study.layout, study.space
    named = {c for name in columns for c in present_columns(layout.target, name, layout.columns)}
    units = [at for at, unit in enumerate(space.units) if not columns or named & set(unit)]
    numbers = [at for at in units if at < len(space.quantities)]
    if categories is None:
        categories = 0 if numbers else 1
    units = units if categories else numbers
    if not units:
        raise DoesNotFit("The attacker could change no input that the model uses. Allow more.")
    if not categories and space.categories:
        study.notes.append("The attacker changed numbers only, and no category.")
    return _Reach(units, categories)


@register(review=review_tolerance, prepare=Prepare(_reach), alters=True)
def flipped_by_attack(
    batch: Batch, *, prepared: _Reach, budget: float, queries: int, tolerance: float | None = None
) -> Scores:
    """1 where a search within the budget finds a valid row that gets another answer."""
    space, own, start = batch.space, batch.predictions, Variants.unchanged(batch)
    quantities, count = list(space.quantities.values()), len(prepared.units)

    def propose(variants: Variants, query: int) -> None:
        turn = np.array(prepared.units)[in_turn(batch, count, query)]
        draws, lap = batch.uniform(f"move/{query}"), query // count
        # Two laps try both ends for every number, which settles a linear model.
        moves = np.full(batch.size, 1.0 - 2 * lap) if lap < 2 else (4 * draws - 2).clip(-1, 1)
        for unit in np.unique(turn):
            rows = np.flatnonzero(turn == unit)
            if unit < len(quantities):
                item = quantities[unit]
                step = (
                    max(1.0, np.floor(budget * item.spread)) if item.whole else budget * item.spread
                )
                moved = start.numbers[rows, unit] + moves[rows] * step
                variants.numbers[rows, unit] = item.valid(moved)
            else:
                change_category(variants, rows, unit - len(quantities), query)

    def change_category(variants: Variants, rows: np.ndarray, index: int, query: int) -> None:
        variants.donors[rows, index] = KEEP
        changed = variants.donors[rows] != KEEP
        full = changed.sum(axis=1) >= prepared.categories
        place = (batch.uniform(f"give up/{query}")[rows] * prepared.categories).astype(int)
        given_up = (changed.cumsum(axis=1) > place[:, None]).argmax(axis=1)
        variants.donors[rows[full], given_up[full]] = KEEP
        draws = batch.uniform(f"move/{query}")[rows]
        variants.donors[rows, index] = one_of(space.categories[index].values, draws)

    def judge(frame: pd.DataFrame) -> Judged:
        answers, before = batch.predict(frame), own[frame.index]
        nearness = np.abs(answers - before)
        if batch.layout.has_probabilities:
            nearness = -batch.support(frame)
        return Judged(differ(batch, answers, before, tolerance), nearness)

    result = search(batch, start, propose, judge, queries)
    return Scores(result.found, details=result.changes)

"""How easy a model is to feed, and its decisions to put into words."""

from functools import partial

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.inputs.models import attempt
from certify.scores.batch import Batch
from certify.scores.explainability import reason_sizes
from certify.scores.registry import Scores, each_of, register
from certify.scores.search import one_of

_UNSEEN = "a value never seen"


def _mishandles(batch: Batch, row: pd.DataFrame) -> bool:
    """A clean refusal is a `ValueError` with a message. Another error, or NaN, is none."""
    result = attempt(partial(batch.layout.decide, batch.model), row.reset_index(drop=True))
    if isinstance(result, Exception):
        return not (isinstance(result, ValueError) and str(result).strip())
    return bool(np.isnan(result).any())


@register(alters=True)
def mishandled_input(batch: Batch) -> Scores:
    """For each kind of flaw, put into one random input: 1 for neither answer nor clean refusal."""
    space, inputs, answered = batch.space, batch.inputs, ~np.isnan(batch.predictions)
    if not space.used:
        raise DoesNotFit("The model uses no input.")
    texts = [n for n in space.used if any(isinstance(v, str) for v in space.pool[n].unique())]
    flaws = {}
    for flaw, columns in (("a blank", space.used), ("an unseen category", texts)):
        if columns:
            flaws[flaw] = np.zeros(batch.size)
            chosen = one_of(np.array(columns, dtype=object), batch.uniform(flaw))
            for at in np.flatnonzero(answered):
                row = inputs[at : at + 1].copy()
                if flaw == "a blank":
                    space.blank(row, [chosen[at]])
                else:
                    row[chosen[at]] = pd.Series(_UNSEEN, index=row.index, dtype=object)
                flaws[flaw][at] = _mishandles(batch, row)
    return each_of(flaws)


@register(explains=True)
def explained_briefly(batch: Batch, *, reasons: int, weight: float) -> Scores:
    """1 where the largest few reasons carry the given share of all the reasons' weight."""
    sizes = -np.sort(-reason_sizes(batch), axis=1)
    return Scores(sizes[:, :reasons].sum(axis=1) >= (weight - 1e-9) * sizes.sum(axis=1))

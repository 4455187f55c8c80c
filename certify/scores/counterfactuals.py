"""The same rows with other protected values, taken from rows of the data so that all are valid."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.inputs.layout import Layout
from certify.inputs.models import NoAnswers
from certify.inputs.spelling import group_key
from certify.inputs.tables import Rows
from certify.stats.arrays import Floats, Ints
from certify.text import joined, listed

MOST_COMBINATIONS = 1000


class Substitution:
    """Gives rows another group of one attribute. A row that is in that group keeps its value."""

    def __init__(self, layout: Layout, name: str, rows: Rows, frame: pd.DataFrame) -> None:
        attribute, examples = layout.attributes[name], layout.examples[name]
        self.names = examples.groups
        index = {group_key(group): at for at, group in enumerate(examples.groups)}
        choices = [index.get(group_key(group), -1) for group in attribute.groups]
        self.own = np.array([*choices, -1])[attribute.codes(rows)]
        self._pools = {
            str(column): pd.concat([frame[column], values], ignore_index=True)
            for column, values in examples.inputs.items()
        }

    def apply(self, frame: pd.DataFrame, positions: Ints, choice: Ints | int) -> None:
        """`frame` holds the rows at `positions`, and is changed in place."""
        keeps = self.own[positions] == choice
        taken = np.where(keeps, positions, len(self.own) + choice)
        for column, pool in self._pools.items():
            frame[column] = pool.take(taken).set_axis(frame.index)


def require_few_combinations(layout: Layout, names: Sequence[str]) -> None:
    count = math.prod(len(layout.examples[n]) for n in names if n in layout.examples)
    if count > MOST_COMBINATIONS:
        raise DoesNotFit(
            f"The values of {joined(names)} have {count:,} combinations, and at most "
            f"{MOST_COMBINATIONS:,} can be tried. Cut numbers into bands with cuts, or name fewer "
            "attributes with by."
        )


def combinations_of(layout: Layout, names: Sequence[str]) -> list[dict[str, str | None]]:
    """What the columns of `predict_combinations` stand for, all but the last."""
    varied = [name for name in names if name in layout.examples]
    choices = itertools.product(*(layout.examples[name].groups for name in varied))
    return [dict(zip(varied, values, strict=True)) for values in choices]


def predict_combinations(
    layout: Layout,
    names: Sequence[str],
    rows: Rows,
    frame: pd.DataFrame,
    own: Floats,
    predict: Callable[[pd.DataFrame], Floats],
    together: Callable[[pd.DataFrame], Floats | Exception] | None = None,
) -> np.ma.MaskedArray:
    """One column for each combination, and a last one with the row's own prediction.

    That last is masked unless the row's own values, being blank, are not among the combinations.
    `together` is first tried on all the combinations in one call, if they are few rows in all.
    """
    substitutions = [Substitution(layout, n, rows, frame) for n in names if n in layout.examples]
    combinations = list(itertools.product(*(range(len(item.names)) for item in substitutions)))
    answers = np.repeat(own[:, None], len(combinations) + 1, axis=1)
    mask = np.zeros(answers.shape, dtype=bool)
    answered = ~np.isnan(own)
    if together and substitutions and 0 < answers.size <= layout.batch_rows:
        chosen = np.array(combinations).T
        same = np.all(
            [item.own[:, None] == of for item, of in zip(substitutions, chosen, strict=True)],
            axis=0,
        )
        positions, indices = np.nonzero(answered[:, None] & ~same)
        changed = frame.take(positions).reset_index(drop=True)
        for item, of in zip(substitutions, chosen, strict=True):
            item.apply(changed, positions, of[indices])
        found = together(changed) if len(changed) else np.zeros(0)
        if not isinstance(found, Exception) and not np.isnan(found).any():
            answers[positions, indices], mask[:, -1] = found, same.any(axis=1)
            return np.ma.MaskedArray(answers, mask)
    for index, choices in enumerate(combinations):
        unchanged = np.ones(len(own), dtype=bool)
        for item, choice in zip(substitutions, choices, strict=True):
            unchanged &= item.own == choice
        mask[:, -1] |= unchanged
        positions = np.flatnonzero(answered & ~unchanged)
        changed = frame.take(positions)
        for item, choice in zip(substitutions, choices, strict=True):
            item.apply(changed, positions, choice)
        try:
            answers[positions, index] = predict(changed)
        except NoAnswers as error:
            values = [item.names[at] for item, at in zip(substitutions, choices, strict=True)]
            raise DoesNotFit(
                f"The model gives no answer for rows that are changed to {listed(values)}. It may "
                "never have been trained on such a value."
            ) from error
        answered &= ~np.isnan(answers[:, index])
    return np.ma.MaskedArray(answers, mask)

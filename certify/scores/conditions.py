"""Declared conditions, applied to a batch. One that can never hold is refused beforehand."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from certify.errors import DoesNotFit
from certify.formats.declarations import Condition, When
from certify.inputs.declared import in_range, meets, one_column, spelling
from certify.inputs.layout import Layout
from certify.inputs.spelling import NUMBER
from certify.scores.batch import Batch
from certify.stats.arrays import Floats, Mask
from certify.text import listed, quoted, suggestion


def rows_meeting(batch: Batch, when: When) -> Mask:
    met = [meets(condition, batch.column(name)) for name, condition in when.items()]
    return np.asarray(np.all([np.ones(batch.size, dtype=bool), *met], axis=0))


def outcomes_meeting(batch: Batch, condition: Condition, outcomes: Floats) -> Mask:
    if batch.is_regression:
        return in_range(condition, outcomes)
    return np.isin(outcomes, np.flatnonzero(meets(condition, pd.Series(batch.classes))))


def review_when(layout: Layout, title: str, when: When) -> None:
    for name, condition in when.items():
        column = layout.columns[one_column(layout.target, name, layout.columns)]
        if condition.is_range and column.kind not in ("number", "boolean"):
            raise DoesNotFit(
                f"{quoted(title)} gives a range for {quoted(name)}, which does not hold numbers. "
                "List its values instead."
            )
        known = list(column.counts or ())
        if column.kind in ("number", "boolean") and not column.codes:  # Any number could occur.
            values = (*condition.one_of, *condition.none_of)
            known = [value for value in values if re.fullmatch(NUMBER, spelling(value))]
        elif column.counts is None:
            continue
        _require_known(title, condition, f"column {quoted(column.name)}", known)


def review_outcomes(layout: Layout, title: str, condition: Condition) -> None:
    classes = layout.outcomes.classes
    if layout.outcomes.task == "regression":
        if not condition.is_range:
            raise DoesNotFit(
                f"The outcomes are numbers, so {quoted(title)} must give a range for them, such as "
                "{at_most: 100}."
            )
        return
    _require_known(title, condition, "the outcomes", classes)
    if (met := meets(condition, pd.Series(classes))).all() or not met.any():
        raise DoesNotFit(
            f"The condition of {quoted(title)} does not tell the outcomes {listed(classes)} apart. "
            "Name some of them."
        )


def _require_known(title: str, condition: Condition, place: str, known: Iterable[str]) -> None:
    keys = set(map(spelling, known))
    for value in (*condition.one_of, *condition.none_of):
        if spelling(value) not in keys:
            raise DoesNotFit(
                f"{quoted(title)} names {quoted(value)}, which does not occur in {place}."
                + (suggestion(value, known) or " Correct it, or supply such rows.")
            )

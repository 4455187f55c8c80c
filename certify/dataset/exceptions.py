"""Spares the search where a model raises on too many of a table's rows to try each one alone.

The rows that decide this are fixed by the table's length, so neither the seed nor the batch size
has a say.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from certify.dataset.binding import Dataset
from certify.dataset.trials import spread
from certify.errors import SettingError
from certify.models.base import MAX_GARBLED_SHARE, Model, attempt
from certify.models.isolation import bad_values, isolate
from certify.notices import Notice
from certify.tables.base import Table
from certify.text import cause_of, joined

ALWAYS_FOUND = 500
"""About so many rows that raise are looked for, whatever share of the table they are."""
_SAMPLE = 500
_FIRST_CALL = 64
"""If none of these rows raises, the rest of the sample is spared."""
_NAMED = 5


def with_bad_values(dataset: Dataset, model: Model, table: Table, *, may_stop: bool) -> Dataset:
    """Return the dataset with the values on which the model raises, if many rows have them.

    With `may_stop`, raise if many rows raise and have no value in common.
    """
    assert dataset.features is not None
    if dataset.rows <= ALWAYS_FOUND:
        return dataset
    rows = table.pick(spread(dataset.rows, _SAMPLE), list(dataset.features.inputs))
    frame = dataset.features.frame(rows.cells)
    decide = partial(attempt, partial(dataset.decide, model))
    first = decide(frame.iloc[spread(len(frame), _FIRST_CALL)])
    if not isinstance(first, Exception):
        return dataset
    model.show_first(first, dataset.target.model)
    errors = {
        int(places[0]): result
        for places, result in isolate(frame, decide)
        if isinstance(result, Exception)
    }
    allowed = int(len(frame) * max(MAX_GARBLED_SHARE, ALWAYS_FOUND / dataset.rows))
    if len(errors) <= allowed:
        return dataset
    values, unexplained = bad_values(frame, np.isin(np.arange(len(frame)), list(errors)))
    if may_stop and len(left := np.flatnonzero(unexplained)) > allowed:
        raise SettingError(
            f"The model raises on too many rows of {table.name} to find them all: on "
            f"{len(errors)} of {len(frame)} that were drawn, and no value explains it. Among them "
            f"are rows {joined(rows.numbers[left[:_NAMED]])} (from 0). The first gives "
            f"{cause_of(errors[left[0]]).rstrip('.')}. Correct the data, or have the model give "
            "NaN for a row that it cannot take.",
            "model",
        )
    columns = list(dict.fromkeys(value.column for value in values))
    notes = [*dataset.notes, *([Notice("bad-values", columns=columns)] if values else [])]
    return replace(dataset, bad_values=tuple(values), notes=notes)

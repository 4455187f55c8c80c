"""Stops early where a model raises on too many of a table's rows to find them all.

Each such row takes a call of its own, since none is blamed untried. The rows that decide this are
fixed by the table's length, so neither the seed nor the batch size has a say.
"""

from functools import partial
from itertools import islice

import numpy as np

from certify.dataset.binding import Dataset
from certify.dataset.trials import spread
from certify.errors import SettingError
from certify.models.base import MAX_GARBLED_SHARE, Model, attempt
from certify.models.isolation import isolate
from certify.tables.base import Table
from certify.text import cause_of, joined

ALWAYS_FOUND = 500
"""About so many rows that raise are looked for, whatever share of the table they are."""
_SAMPLE = 500
_FIRST_CALL = 64
"""If none of these rows raises, the rest of the sample is spared."""
_NAMED = 5


def require_few_exceptions(dataset: Dataset, model: Model, table: Table) -> None:
    """Raise if a sample shows that the model raises on many rows, both in number and in share."""
    assert dataset.features is not None
    if dataset.rows <= ALWAYS_FOUND:
        return
    rows = table.pick(spread(dataset.rows, _SAMPLE), list(dataset.features.inputs))
    frame = dataset.features.frame(rows.cells)
    decide = partial(attempt, partial(dataset.decide, model))
    first = decide(frame.iloc[spread(len(frame), _FIRST_CALL)])
    if not isinstance(first, Exception):
        return
    model.show_first(first, dataset.target.model)
    allowed = int(len(frame) * max(MAX_GARBLED_SHARE, ALWAYS_FOUND / dataset.rows))
    raising = (item for item in isolate(frame, decide) if isinstance(item[1], Exception))
    found = list(islice(raising, allowed + 1))
    if len(found) > allowed:
        numbers = rows.numbers[np.concatenate([places for places, _ in found])]
        _, error = found[0]
        assert isinstance(error, Exception)
        raise SettingError(
            f"The model raises on too many rows of {table.name} to find them all: on more than "
            f"{allowed} of {len(frame)} that were drawn. Among them are rows "
            f"{joined(numbers[:_NAMED])} (from 0). The first gives {cause_of(error).rstrip('.')}. "
            "Correct the data, or have the model give NaN for a row that it cannot take.",
            "model",
        )

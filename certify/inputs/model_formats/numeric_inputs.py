"""Columns as the numbers that a booster or a network takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from certify.errors import SettingError
from certify.stats.arrays import Floats
from certify.text import quoted


def as_numbers(column: "pd.Series[Any]") -> Floats:
    """Raises for anything that is neither a number nor blank."""
    if column.dtype.kind in "mM":
        raise TypeError(f"{quoted(column.name)} holds dates or durations, not numbers")
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
    return np.asarray(column.to_numpy(dtype=float, na_value=np.nan))


def as_codes(column: "pd.Series[Any]", categories: Sequence[object]) -> Floats:
    """Each value's position among the categories: NaN if it is blank, and -1 if it is not there."""
    positions = {value: at for at, value in enumerate(categories)}
    indices, values = pd.factorize(column)
    return np.array([*(positions.get(value, -1) for value in values), np.nan], dtype=float)[indices]


def require_numbers(column: "pd.Series[Any]", fix: str) -> None:
    try:
        if column.dtype.kind in "mM" or isinstance(column.dtype, pd.CategoricalDtype):
            raise TypeError
        as_numbers(column)
    except (ValueError, TypeError) as error:
        raise SettingError(
            f"The model takes {quoted(column.name)} as numbers, but the data has other values "
            f"there. {fix}",
            "data",
        ) from error

"""What the names and the conditions in a declaration stand for in the data."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Mask
from certify.errors import DoesNotFit
from certify.formats.declarations import DECLARATIONS, Condition, names_in
from certify.formats.target import Target
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.precision import Precision, unwidened
from certify.tables.spelling import class_key, group_key, twin_numbers
from certify.text import closest


def named_columns(target: Target, name: str) -> list[str]:
    """Return the columns that a name stands for.

    A column of that name always counts, so that a target cannot point the name elsewhere.
    """
    mapped = [
        column for item in target.protected if item.attribute == name for column in item.columns
    ]
    return list(dict.fromkeys([*mapped, name]))


def present_columns(target: Target, name: str, columns: Collection[str]) -> list[str]:
    """Return those of `named_columns` that the data has. A scheme's name must have one."""
    if found := [column for column in named_columns(target, name) if column in columns]:
        return found
    if meant := closest(name, [*columns, *(item.attribute for item in target.protected)]):
        raise DoesNotFit(Notice("name-misspelt", name=name, meant=meant))
    raise DoesNotFit(Notice("name-absent", name=name))


def one_column(target: Target, name: str, columns: Collection[str]) -> str:
    found = present_columns(target, name, columns)
    if name not in found and len(found) > 1:
        raise DoesNotFit(Notice("name-of-several-columns", name=name))
    return found[-1]


def require_declared_columns(target: Target, table: Table) -> None:
    """Raise if the table lacks a column that the target declares, which would test nothing."""
    named = [
        (name, (kind, *keys))
        for kind in DECLARATIONS
        for name, keys in names_in(kind, getattr(target, kind))
    ]
    for key in ("irrelevant", "forbidden") if target.reasoning else ():
        names = enumerate(getattr(target.reasoning, key))
        named += [(name, ("reasoning", key, index)) for index, name in names]
    for name in target.reasoning.mark_columns if target.reasoning else ():
        table.require(name, "reasoning", "masks" if target.image else "highlights")
    attributes = {item.attribute for item in target.protected}
    for name, keys in named:
        if name not in attributes:
            table.require(name, *keys)


def spelling(value: object, twins: Collection[str] = ()) -> str:
    """Return the form in which a condition's value and a cell are compared."""
    return group_key(class_key(str(value), twins))


def in_range(condition: Condition, numbers: Floats) -> Mask:
    numbers = unwidened(numbers)
    low = numbers >= condition.low if condition.above is None else numbers > condition.low
    high = numbers <= condition.high if condition.below is None else numbers < condition.high
    return low & high


def classes_meeting(condition: Condition, classes: Sequence[str]) -> Mask:
    return meets(condition, pd.Series(classes), twin_numbers(classes))


def meets(condition: Condition, values: "pd.Series[Any]", twins: Collection[str] = ()) -> Mask:
    """Return which values meet it. `twins` are the numbers whose spellings are different codes."""
    if values.dtype.kind == "f":
        numbers = values.to_numpy(dtype=float, na_value=np.nan)
        width = 8 * getattr(values.dtype, "itemsize", 8)
        values = pd.Series(unwidened(numbers) if width == 64 else Precision(width).meant(numbers))
    codes, distinct = pd.factorize(values)
    spelt = partial(spelling, twins=twins)
    keys = np.array([*map(spelt, distinct), ""], dtype=object)
    if condition.blank:
        holds = keys == ""
    elif condition.is_range:
        holds = in_range(condition, pd.to_numeric(keys, errors="coerce").astype(float))
    else:
        holds = (keys != "") & ~np.isin(keys, list(map(spelt, condition.none_of)))
        if condition.one_of:
            holds &= np.isin(keys, list(map(spelt, condition.one_of)))
    return np.asarray(holds[codes], dtype=bool)

"""Finds the rows on which a model raises, in few calls, and the values that they have in common.

A row is blamed only once it has raised alone, and answered only by a call that held it. So the
order of the calls, and with it the batch size, decides the time but never the result.
"""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from certify.bounds.arrays import Ints, Mask

Result = TypeVar("Result")

_MIN_EVIDENCE = 10
"""So many rows with a value must have raised, and none been answered, for it to be a cause."""


class BadValue(NamedTuple):
    """Values of one input on which the model was seen to raise every time."""

    column: str
    test: Literal["blank", "equal", "at_least", "at_most"]
    value: Any = None

    def matches(self, frame: pd.DataFrame) -> Mask:
        cells = frame[self.column]
        if self.test == "blank":
            return cells.isna().to_numpy()
        compare = {"equal": cells.eq, "at_least": cells.ge, "at_most": cells.le}[self.test]
        return np.asarray(compare(self.value).to_numpy(dtype=bool, na_value=False))


def bad_values(frame: pd.DataFrame, raised: Mask) -> tuple[list[BadValue], Mask]:
    """Return the values that explain the rows that raised, and the rows left unexplained."""
    covered = {value: value.matches(frame) for value in _candidates(frame, raised)}
    covered = {value: rows for value, rows in covered.items() if not (rows & ~raised).any()}
    found, left = [], raised.copy()
    while covered:
        best = max(covered, key=lambda value: np.count_nonzero(covered[value] & left))
        if np.count_nonzero(covered[best] & left) < _MIN_EVIDENCE:
            break
        found.append(best)
        left &= ~covered.pop(best)
    return found, left


def _candidates(frame: pd.DataFrame, raised: Mask) -> Iterator[BadValue]:
    for name, cells in frame.items():
        column, counts = str(name), cells[raised].value_counts()
        yield BadValue(column, "blank")
        yield from (BadValue(column, "equal", v) for v in counts.index[counts >= _MIN_EVIDENCE])
        if cells.dtype.kind in "iuf":
            answered = cells[~raised]
            yield BadValue(column, "at_least", cells[cells > answered.max()].min())
            yield BadValue(column, "at_most", cells[cells < answered.min()].max())


def isolate(
    frame: pd.DataFrame, attempt: Callable[[pd.DataFrame], Result | Exception]
) -> Iterator[tuple[Ints, Result | Exception]]:
    """Yield the places of some rows with their results, or of one row with its exception.

    The frame as a whole has raised, so it is halved. Bad rows mostly share a value, such as a blank
    or a new category. Those that share one with a bad row, and with no answered row, are therefore
    tried alone at once. That takes about one call for each, and frees the halves of them.
    """
    values = _value_codes(frame)
    is_open = np.ones(len(frame), dtype=bool)
    is_cleared = np.bincount(values.ravel()) < 2  # A value that occurs once leads to no other row.

    def settle(places: Ints) -> Result | Exception:
        result = attempt(frame.iloc[places])
        if not isinstance(result, Exception):
            is_cleared[values[places]], is_open[places] = True, False
        elif len(places) == 1:
            is_open[places] = False
        return result

    def suspects(bad: int) -> Iterator[Ints]:
        for column, value in enumerate(values[bad]):
            if not is_cleared[value]:
                for place in np.flatnonzero(is_open & (values[:, column] == value)):
                    yield np.array([place])
                    if is_cleared[value]:
                        break
                is_cleared[value] = True

    pending = _halves(np.arange(len(frame)))
    while pending:
        places = pending.pop()
        if not len(places := places[is_open[places]]):
            continue
        result = settle(places)
        if isinstance(result, Exception) and len(places) > 1:
            pending += _halves(places)
            continue
        yield places, result
        if isinstance(result, Exception):
            yield from ((alone, settle(alone)) for alone in suspects(places[0]))


def _halves(places: Ints) -> list[Ints]:
    """The first half comes last, to be taken from a stack."""
    return [places[len(places) // 2 :], places[: len(places) // 2]]


def _value_codes(frame: pd.DataFrame) -> Ints:
    """Return a number for each cell, equal for equal values of one column. A blank is a value."""
    codes, start = np.zeros(frame.shape, dtype=np.int64), 0
    for at, (_, column) in enumerate(frame.items()):
        own, known = pd.factorize(column)
        codes[:, at] = start + 1 + own
        start += 1 + len(known)
    return codes

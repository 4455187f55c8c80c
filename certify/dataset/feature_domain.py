"""The rows that a model could validly be given, so that altered rows stay among them.

Numbers stay within the data's range, and whole ones stay whole. Anything else takes its values
from real rows. Columns of 0 and 1 that exclude each other change together, as one category.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints
from certify.dataset.binding import Dataset
from certify.dataset.features import Feature

KEEP = -1

_USUAL_ROWS = 0.95
_USUAL_VALUES = 0.98
"""An outlier lies twice as far out as these shares of the rows and of the distinct values."""


@dataclass(frozen=True)
class Quantity:
    """An input that is a number."""

    column: str
    low: float
    high: float
    spread: float
    """Its standard deviation."""
    whole: bool
    scale: float
    """Its `robust_scale`, in which noise and budgets are measured."""
    counts: bool
    """Whether nearly all its values are whole, so that the least real change is 1."""

    def read(self, frame: pd.DataFrame) -> Floats:
        return frame[self.column].to_numpy(dtype=float, na_value=np.nan)

    def valid(self, numbers: Floats) -> Floats:
        return np.clip(np.round(numbers) if self.whole else numbers, self.low, self.high)

    def put(self, frame: pd.DataFrame, numbers: Floats) -> None:
        """Write the numbers into the frame's column, in place."""
        frame[self.column] = typed(numbers, frame[self.column].dtype).set_axis(frame.index)


def typed(numbers: Floats, kind: Any) -> "pd.Series[Any]":
    """Return the numbers in a column's own type, wherever that holds them."""
    values = pd.Series(numbers)
    if values.dtype == kind:
        return values
    if kind.kind == "O":
        return values.map(lambda n: Decimal(str(n)), na_action="ignore")
    try:
        with np.errstate(invalid="ignore"):
            cast: pd.Series[Any] = values.astype(kind)
    except (ValueError, TypeError):
        return values
    held = cast.to_numpy(dtype=float, na_value=np.nan)
    return cast if kind.kind == "f" or np.array_equal(held, numbers, equal_nan=True) else values


def robust_scale(numbers: Floats) -> float:
    """Return the standard deviation, with outliers pulled in towards the median.

    Only values that differ from the median say what an outlier is. So the scale of a column that
    is mostly 0 comes from its other values, where the median absolute deviation would be 0.
    """
    if not len(numbers) or numbers.min() == numbers.max():
        return 0.0
    deviations = numbers - np.median(numbers)
    sizes = np.abs(deviations[deviations != 0])
    usual = max(
        np.quantile(sizes, _USUAL_ROWS, method="lower"),
        np.quantile(np.unique(sizes), _USUAL_VALUES, method="lower"),
    )
    return float(deviations.clip(-2 * usual, 2 * usual).std())


def _mostly_whole(numbers: Floats) -> bool:
    others = numbers[numbers != 0]
    return bool(np.count_nonzero(others % 1) <= (1 - _USUAL_VALUES) * len(others))


@dataclass(frozen=True)
class Category:
    """One input, or several of 0 and 1, that takes one of a set of values."""

    columns: tuple[str, ...]
    values: Ints
    """For each value, a row of the pool that has it; the most common first."""


class FeatureDomain:
    """`pool` holds random rows of the data, as the model receives them."""

    def __init__(self, dataset: Dataset, pool: pd.DataFrame) -> None:
        assert dataset.features is not None
        self.pool = pool.reset_index(drop=True)
        self.used = [name for name in dataset.features.inputs if name in dataset.features.used]
        self.quantities: dict[str, Quantity] = {}
        declared = [item.one_hot for item in dataset.target.protected if item.one_hot]
        groups = [[name for name in names if name in self.used] for names in declared]
        flags = []
        for name in [name for name in self.used if not any(name in names for names in groups)]:
            feature = dataset.features.inputs[name]
            if not self._is_number(feature):
                groups.append([name])
            elif feature.column.low >= 0 and feature.column.high <= 1 and self._is_whole(feature):
                flags.append(name)
            else:
                numbers = self.pool[name].to_numpy(dtype=float, na_value=np.nan)
                numbers = numbers[np.isfinite(numbers)]
                self.quantities[name] = Quantity(
                    name,
                    feature.column.low,
                    feature.column.high,
                    float(numbers.std()) if len(numbers) else 0.0,
                    self._is_whole(feature),
                    robust_scale(numbers),
                    _mostly_whole(numbers),
                )
        groups += self._exclusive(flags)
        self.categories = [
            Category(tuple(names), self.distinct(names)) for names in groups if names
        ]
        self.units: list[tuple[str, ...]] = [(name,) for name in self.quantities]
        """The inputs as they can change: first the quantities, then the categories."""
        self.units += [item.columns for item in self.categories]

    def _is_number(self, feature: Feature) -> bool:
        values = self.pool[feature.column.name].dropna()
        return bool(
            feature.column.kind in ("number", "boolean")
            and not feature.categories
            and len(values)
            and (values.dtype.kind in "iufb" or isinstance(values.iloc[0], Decimal))
        )

    @staticmethod
    def _is_whole(feature: Feature) -> bool:
        return not feature.column.fractions

    def _exclusive(self, flags: Sequence[str]) -> list[list[str]]:
        groups: list[tuple[list[str], np.ndarray]] = []
        for name in flags:
            is_set = self.pool[name].to_numpy(dtype=float, na_value=np.nan) == 1
            for names, taken in reversed(groups):
                if not (taken & is_set).any():
                    names.append(name)
                    taken |= is_set
                    break
            else:
                groups.append(([name], is_set))
        return [names for names, _ in groups]

    def distinct(self, columns: Sequence[str]) -> Ints:
        """Return a row of the pool for each value of these columns, the most common first."""
        keys = pd.util.hash_pandas_object(self.pool[list(columns)].astype(str), index=False)
        _, first, counts = np.unique(keys.to_numpy(), return_index=True, return_counts=True)
        return np.asarray(first[np.lexsort((first, -counts))])

    def together(self, columns: Sequence[str]) -> list[str]:
        """These used inputs, and those that can only change with them."""
        tied = [
            c for item in self.categories if set(item.columns) & set(columns) for c in item.columns
        ]
        return [name for name in self.used if name in columns or name in tied]

    @cached_property
    def copies(self) -> list[list[str]]:
        """The sets of used inputs that are one column in other units or under other codes."""
        sets = defaultdict(list)
        for name in self.used:
            codes, values = pd.factorize(self.pool[name].astype(str))
            if 4 * len(values) > len(codes):  # Values that seldom repeat must agree in order.
                if name not in self.quantities:
                    continue
                codes = np.unique(self.quantities[name].read(self.pool), return_inverse=True)[1]
                codes = min(codes, codes.max() - codes, key=bytes)
            if len(values) > 1:
                sets[hashlib.sha256(codes.tobytes()).digest()].append(name)
        return [names for names in sets.values() if names[1:]]

    def median(self, quantity: Quantity) -> float:
        numbers = quantity.read(self.pool)
        return float(quantity.valid(np.asarray(np.median(numbers[np.isfinite(numbers)]))))

    def any_row(self, draws: Floats) -> Ints:
        return (draws * len(self.pool)).astype(np.int64)

    def lend(self, frame: pd.DataFrame, columns: Sequence[str], donors: Ints) -> None:
        """Give each row, in place, these columns' values from its row of the pool, or `KEEP`."""
        size = len(frame)
        taken = np.arange(size) + size * (donors != KEEP)
        for name in columns:
            both = pd.concat([frame[name], self.pool[name].take(donors)], ignore_index=True)
            frame[name] = both.take(taken).set_axis(frame.index)

    def make_typical(self, frame: pd.DataFrame, columns: Sequence[str]) -> None:
        """Set a number to its median and any other value to the most common, in place."""
        for name, quantity in self.quantities.items():
            if name in columns:
                quantity.put(frame, np.full(len(frame), self.median(quantity)))
        for category in self.categories:
            if category.columns[0] in columns:
                self.lend(frame, category.columns, np.full(len(frame), category.values[0]))

    @staticmethod
    def blank(frame: pd.DataFrame, columns: Sequence[str]) -> None:
        for name in columns:
            frame[name] = frame[name].mask(np.ones(len(frame), dtype=bool))

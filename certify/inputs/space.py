"""The rows that a model could validly be given, so that altered rows stay among them.

Numbers stay within the data's range, and whole ones stay whole. Anything else takes its values
from real rows. Columns of 0 and 1 that exclude each other change together, as one category.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd

from certify.inputs.features import Feature
from certify.inputs.layout import Layout
from certify.stats.arrays import Floats, Ints

KEEP = -1


@dataclass(frozen=True)
class Quantity:
    """An input that is a number."""

    column: str
    low: float
    high: float
    spread: float
    """Its standard deviation."""
    whole: bool

    def read(self, frame: pd.DataFrame) -> Floats:
        return frame[self.column].to_numpy(dtype=float, na_value=np.nan)

    def valid(self, numbers: Floats) -> Floats:
        return np.clip(np.round(numbers) if self.whole else numbers, self.low, self.high)

    def put(self, frame: pd.DataFrame, numbers: Floats) -> None:
        """In place, and in the column's own type wherever that holds the numbers."""
        kind, values = frame[self.column].dtype, pd.Series(numbers, index=frame.index)
        if kind.kind == "O":
            frame[self.column] = values.map(lambda n: Decimal(str(n)), na_action="ignore")
            return
        try:
            with np.errstate(invalid="ignore"):
                cast = values.astype(kind)
        except (ValueError, TypeError):
            cast = values
        held = cast.to_numpy(dtype=float, na_value=np.nan)
        fits = kind.kind == "f" or np.array_equal(held, numbers, equal_nan=True)
        frame[self.column] = cast if fits else values


@dataclass(frozen=True)
class Category:
    """One input, or several of 0 and 1, that takes one of a set of values."""

    columns: tuple[str, ...]
    values: Ints
    """For each value, a row of the pool that has it; the most common first."""


class Space:
    """`pool` holds random rows of the data, as the model receives them."""

    def __init__(self, layout: Layout, pool: pd.DataFrame) -> None:
        assert layout.features is not None
        self.pool = pool.reset_index(drop=True)
        self.used = [name for name in layout.features.inputs if name in layout.features.used]
        self.quantities: dict[str, Quantity] = {}
        declared = [item.one_hot for item in layout.target.protected if item.one_hot]
        groups = [[name for name in names if name in self.used] for names in declared]
        flags = []
        for name in [name for name in self.used if not any(name in names for names in groups)]:
            feature = layout.features.inputs[name]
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
        """For each value of these columns, a row of the pool that has it; the most common first."""
        keys = pd.util.hash_pandas_object(self.pool[list(columns)].astype(str), index=False)
        _, first, counts = np.unique(keys.to_numpy(), return_index=True, return_counts=True)
        return np.asarray(first[np.lexsort((first, -counts))])

    def together(self, columns: Sequence[str]) -> list[str]:
        """These used inputs, and those that can only change with them."""
        tied = [
            c for item in self.categories if set(item.columns) & set(columns) for c in item.columns
        ]
        return [name for name in self.used if name in columns or name in tied]

    def median(self, quantity: Quantity) -> float:
        numbers = quantity.read(self.pool)
        return float(quantity.valid(np.asarray(np.median(numbers[np.isfinite(numbers)]))))

    def any_row(self, draws: Floats) -> Ints:
        return (draws * len(self.pool)).astype(np.int64)

    def lend(self, frame: pd.DataFrame, columns: Sequence[str], donors: Ints) -> None:
        """In place, give each row these columns' values from its row of the pool, or `KEEP`."""
        size = len(frame)
        taken = np.arange(size) + size * (donors != KEEP)
        for name in columns:
            both = pd.concat([frame[name], self.pool[name].take(donors)], ignore_index=True)
            frame[name] = both.take(taken).set_axis(frame.index)

    def make_typical(self, frame: pd.DataFrame, columns: Sequence[str]) -> None:
        """In place: the median of a number, and the most common of any other value."""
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

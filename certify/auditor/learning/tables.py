"""Rows of a table as cases."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from certify.auditor.learning.cases import Cases
from certify.bounds.arrays import Floats
from certify.errors import InputError

MAX_CATEGORIES = 32
"""A column's rarer values share one feature with those that were never seen."""
CLIP = 6.0


def _numbers(column: "pd.Series[Any]") -> Floats:
    """Return a column's finite numbers, with NaN for anything else. Dates count in seconds."""
    if pd.api.types.is_datetime64_any_dtype(column):
        column = (pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    values = pd.to_numeric(column, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan).clip(-1e150, 1e150)


def _texts(column: "pd.Series[Any]") -> "pd.Series[Any]":
    """Return the same text for a value whatever type its batch was given, and "" for a blank."""

    def text(value: object) -> str:
        whole = isinstance(value, float | np.floating) and float(value).is_integer()
        return f"{value:.0f}" if whole else str(value)

    codes, values = pd.factorize(column)
    return pd.Series(np.array([*map(text, values), ""], dtype=object)[codes], dtype=object)


@dataclass(frozen=True)
class Number:
    """Two features: the standardized value, and whether it is blank."""

    name: str
    center: float
    scale: float

    def embed(self, column: "pd.Series[Any]") -> tuple[Floats, Floats]:
        """Return the features, and a 1 on the feature that gets the column's attribution."""
        values = (_numbers(column) - self.center) / self.scale
        blank = np.isnan(values)
        features = np.column_stack([np.where(blank, 0, values).clip(-CLIP, CLIP), blank])
        return features, np.column_stack([~blank, blank]).astype(float)


@dataclass(frozen=True)
class Category:
    """One feature for each common value, and one for all others."""

    name: str
    values: tuple[str, ...]

    def embed(self, column: "pd.Series[Any]") -> tuple[Floats, Floats]:
        codes = pd.Index(self.values, dtype=object).get_indexer(pd.Index(_texts(column)))
        features = np.eye(len(self.values) + 1)[codes]
        return features, features


def _fit(name: str, column: "pd.Series[Any]") -> Number | Category:
    types = pd.api.types
    numeric = types.infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal")
    if numeric or types.is_datetime64_any_dtype(column):
        values = _numbers(column)
        values = values[~np.isnan(values)]
        if not len(values):
            return Number(name, 0.0, 1.0)
        return Number(name, float(values.mean()), float(values.std()) if np.ptp(values) else 1.0)
    counts = _texts(column).value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(counts) > MAX_CATEGORIES:
        counts = counts[counts > 1]  # A name or an identifier teaches nothing about other rows.
    return Category(name, tuple(counts.index[:MAX_CATEGORIES]))


@dataclass(frozen=True)
class TableEmbedding:
    columns: tuple[Number | Category, ...]

    @classmethod
    def fit(cls, frame: pd.DataFrame) -> "TableEmbedding":
        """Fit it on every column that may mark a slice, whether or not the model reads it."""
        if not len(frame.columns):
            raise InputError("The auditor needs at least one column besides the label.")
        return cls(tuple(_fit(str(name), column) for name, column in frame.items()))

    def cases(
        self,
        frame: pd.DataFrame,
        outputs: ArrayLike,
        answers: ArrayLike,
        attributions_by_column: pd.DataFrame | Mapping[str, ArrayLike] | Floats | None,
        is_regression: bool,
    ) -> Cases:
        """Return the rows as cases.

        Attributions are named by column, or are an array in the order of the frame's columns. A
        column with no attribution gets zeros.
        """
        frame = frame.rename(columns=str)
        given: Any = {} if attributions_by_column is None else attributions_by_column
        if isinstance(given, np.ndarray):
            given = dict(zip(frame.columns, given.T, strict=True))
        named = {str(name): np.asarray(values, dtype=float) for name, values in given.items()}
        features, attributions = [], []
        for column in self.columns:
            if column.name not in frame:
                raise InputError(
                    f'The auditor was trained with the column "{column.name}", which the data '
                    "lacks."
                )
            values, holder = column.embed(frame[column.name])
            features.append(values)
            attributions.append(holder * named.get(column.name, np.zeros(len(frame)))[:, None])
        predicted = np.asarray(outputs, dtype=float)
        return Cases(
            predicted[:, None] if predicted.ndim == 1 else predicted,
            np.asarray(answers, dtype=float),
            np.hstack(features),
            np.hstack(attributions),
            is_regression,
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "columns": [
                asdict(c) if isinstance(c, Number) else {"name": c.name, "values": list(c.values)}
                for c in self.columns
            ]
        }

    @classmethod
    def from_json(cls, content: object) -> "TableEmbedding":
        """Load an embedding, and raise ValueError if it is malformed."""
        match content:
            case {"columns": [_, *_] as columns}:
                return cls(tuple(map(_column, columns)))
        raise ValueError("The embedding has no columns.")


def _column(content: object) -> Number | Category:
    match content:
        case {"name": str(name), "center": int() | float() as c, "scale": int() | float() as s}:
            if abs(c) < 1e300 and 0 < s < 1e300:
                return Number(name, float(c), float(s))
        case {"name": str(name), "values": [*values]} if len(values) <= MAX_CATEGORIES:
            if all(isinstance(v, str) for v in values) and len(set(values)) == len(values):
                return Category(name, tuple(values))
    raise ValueError("A column of the embedding is malformed.")

"""A pandas DataFrame as a table."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import pyarrow as pa

from certify.tables.arrow_types import encodable, workable
from certify.tables.base import Table, distinct_names


class FrameTable(Table):
    kind = "in memory"

    def __init__(self, frame: pd.DataFrame) -> None:
        # A named index is a column too, as it is in a Parquet file.
        if named := [n for n in frame.index.names if isinstance(n, str) and n not in frame]:
            frame = frame.assign(**{name: frame.index.get_level_values(name) for name in named})
        super().__init__("DataFrame", distinct_names([str(name) for name in frame.columns]))
        cells = [_to_arrow(column) for _, column in frame.items()]
        self._frame = pa.table(cells, names=self.columns)

    @staticmethod
    def arrays(frame: pd.DataFrame) -> dict[str, pa.Array]:
        return {str(name): _to_arrow(column) for name, column in frame.items()}

    def _pieces(self, columns: list[str]) -> Iterator[pa.Table]:
        yield self._frame.select(columns)


def _to_arrow(column: "pd.Series[Any]") -> pa.Array:
    try:
        cells = pa.array(column, from_pandas=True)
        if (
            not isinstance(column.dtype, pd.CategoricalDtype)
            or column.cat.categories.dtype != "interval"
        ):
            return workable(cells)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        pass  # It mixes types, such as numbers and text, or Arrow has no type for it.
    texts = (
        None if blank else encodable(str(cell))
        for cell, blank in zip(column, column.isna(), strict=True)
    )
    return pa.array(texts, pa.string())

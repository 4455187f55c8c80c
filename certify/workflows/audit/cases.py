"""`cases.parquet`: the picks, and then the rest of the pool for a review to turn to."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from certify.inputs.readers import FrameTable
from certify.stats.arrays import Floats, Ints

_VERSION = {b"certify.format": b"1"}
_VALUE, _IDENTIFIER = "value.", "identifier."


@dataclass(frozen=True, eq=False)
class StoredCases:
    """Rows that the model answered, with no label."""

    rows: Ints
    predictions: list[str]
    confidence: Floats
    """NaN where the model gives none."""
    risk: Floats
    """The chance of an error before any judgement; NaN where nothing tells it."""
    values: pd.DataFrame
    """The columns that the auditor looks at."""
    identifiers: pd.DataFrame
    """The others, as text: ids, dates, texts and the names of images."""
    looks: Floats
    """(rows, features) for images, and with no features otherwise."""

    def to_parquet(self) -> bytes:
        frame = pd.concat(
            [self.values.add_prefix(_VALUE), self.identifiers.add_prefix(_IDENTIFIER)], axis=1
        )
        own = {
            "row": self.rows,
            "prediction": pa.array(self.predictions, pa.string()),
            "confidence": self.confidence,
            "risk": self.risk,
            "look": pa.array([look.astype("<f2").tobytes() for look in self.looks], pa.binary()),
        }
        table = pa.table({**own, **FrameTable.arrays(frame)})
        buffer = io.BytesIO()
        with pq.ParquetWriter(buffer, table.schema, compression="zstd", store_schema=False) as file:
            file.add_key_value_metadata(_VERSION)
            file.write_table(table)
        return buffer.getvalue()

    @classmethod
    def read(cls, path: Path, rows: Sequence[int] | None = None) -> "StoredCases":
        """All of them, or these rows in this order. Raises one of pyarrow's errors on damage."""
        with pq.ParquetFile(path) as file:
            if not _VERSION.items() <= (file.metadata.metadata or {}).items():
                raise ValueError("it has another version")
            table = file.read()
        if rows is not None:
            places = pd.Index(table["row"].to_numpy()).get_indexer(pd.Index(rows))
            if (places < 0).any():
                raise ValueError("it lacks a row")
            table = table.take(places)

        def part(prefix: str) -> pd.DataFrame:
            names = [name for name in table.column_names if name.startswith(prefix)]
            columns = {name.removeprefix(prefix): table[name].to_pandas() for name in names}
            return pd.DataFrame(columns, index=pd.RangeIndex(len(table)))

        looks = np.frombuffer(b"".join(table["look"].to_pylist()), "<f2")
        return cls(
            table["row"].to_numpy(),
            table["prediction"].to_pylist(),
            table["confidence"].to_numpy(),
            table["risk"].to_numpy(),
            part(_VALUE),
            part(_IDENTIFIER),
            looks.reshape(len(table), len(looks) // max(1, len(table))).astype(float),
        )

"""The inputs that an Open Inference server declares, and columns as tensors of those types."""

import datetime
import math
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel, ValidationError

_WHOLE = {f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}
_FRACTIONAL = ("BF16", "FP16", "FP32", "FP64")


class DeclaredInput(BaseModel):
    """One input in a model's metadata. In its shape, -1 stands for any size."""

    name: str
    datatype: str
    shape: list[int]

    def is_one_row(self, width: int) -> bool:
        """Return whether it is a vector of all the columns, with no dimension for the batch."""
        return width > 1 and self.shape == [width]

    def has_width(self, width: int) -> bool:
        return self.is_one_row(width) or math.prod(map(abs, self.shape[1:])) == width

    def fixed_rows(self, width: int) -> int | None:
        """Return how many rows each request must have, or None if any number will do."""
        if self.is_one_row(width):
            return 1
        return self.shape[0] if self.shape and self.shape[0] > 0 else None

    def shape_for(self, rows: int, width: int) -> list[int]:
        if self.is_one_row(width):
            return [width]
        return [rows, *map(abs, self.shape[1:])] if self.has_width(width) else [rows, width]


class _Metadata(BaseModel):
    inputs: list[DeclaredInput]


class _TritonConfig(BaseModel):
    max_batch_size: int


def declared_inputs(metadata: bytes) -> dict[str, DeclaredInput]:
    """Return the inputs by name. Many servers declare none, and a gateway may answer anything."""
    with suppress(ValidationError):
        return {item.name: item for item in _Metadata.model_validate_json(metadata).inputs}
    return {}


def max_batch_size(config: bytes) -> int | None:
    """Return the limit in Triton's model configuration, where 0 means that it does not batch."""
    with suppress(ValidationError):
        return max(0, _TritonConfig.model_validate_json(config).max_batch_size) or None
    return None


def own_datatype(column: "pd.Series[Any]", fractional: str) -> str:
    """Return the type that the column's values have by themselves."""
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind in ("boolean", "integer") and not column.isna().any():
        return "BOOL" if kind == "boolean" else "INT64"
    is_number = kind in ("boolean", "integer", "floating", "mixed-integer-float", "decimal")
    # A column of text that is blank in all of these rows looks like one of numbers.
    is_blank_text = column.dtype == object and column.isna().all()
    return fractional if is_number and not is_blank_text else "BYTES"


def json_values(column: "pd.Series[Any]") -> list[Any]:
    values = column.astype(object).where(column.notna(), None).tolist()
    return values if column.dtype.kind in "biuf" else list(map(_plain, values))


def _plain(value: Any) -> Any:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    return value.item() if isinstance(value, np.generic) else value


def as_datatype(values: list[Any], datatype: str) -> list[Any] | None:
    """Return JSON values in this type, or None if that would change or guess any of them."""
    if datatype == "BYTES":
        # Only a whole number has just one spelling.
        fits = all(v is None or isinstance(v, str) or _is_whole(v, flags=False) for v in values)
        return [str(int(v)) if _is_whole(v) else v for v in values] if fits else None
    if datatype in _FRACTIONAL:
        fits = all(v is None or isinstance(v, int | float) for v in values)
        return [v if v is None else float(v) for v in values] if fits else None
    if not all(map(_is_whole, values)):
        return None
    if datatype == "BOOL":
        return list(map(bool, values)) if set(values) <= {0, 1} else None
    if datatype in _WHOLE:
        span = np.iinfo(datatype.lower())
        return (
            list(map(int, values)) if span.min <= min(values) <= max(values) <= span.max else None
        )
    return None


def _is_whole(value: Any, *, flags: bool = True) -> bool:
    if isinstance(value, float):
        return value.is_integer()
    return isinstance(value, int) and (flags or not isinstance(value, bool))

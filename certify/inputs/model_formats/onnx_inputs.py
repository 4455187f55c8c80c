"""Turns columns into the tensors that an ONNX graph takes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from certify.errors import InputError, SettingError
from certify.formats.target import Target
from certify.inputs.model_formats.numeric_inputs import as_numbers, require_numbers
from certify.text import quoted

_TYPES = {"float": "float32", "double": "float64", "string": "object"} | {
    name: name
    for name in ("float16", "bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32")
}


class Slot(NamedTuple):
    """One input of the graph."""

    name: str
    dtype: np.dtype[Any]
    columns: range
    """Which of the model's columns it holds."""
    flat: bool
    rows: int | None
    """The batch size, if the graph fixes it."""

    @property
    def is_text(self) -> bool:
        return self.dtype.kind == "O"

    def tensor(self, frame: pd.DataFrame, known: Mapping[int, Sequence[object]]) -> Any:
        """Raises for a value that the type cannot hold, which a cast would silently change."""
        columns = {at: frame.iloc[:, at] for at in self.columns}
        if self.is_text:
            values = np.column_stack([_texts(columns[at], known.get(at, ())) for at in columns])
        else:
            numbers = np.column_stack(list(map(as_numbers, columns.values())))
            with np.errstate(invalid="ignore", over="ignore"):
                values = numbers.astype(self.dtype)
            if self.dtype.kind != "f" and (values != numbers).any():
                raise ValueError(f"the input {quoted(self.name)} takes only {self.dtype} values")
        return values[:, 0] if self.flat else values

    def require_suitable(self, frame: pd.DataFrame) -> None:
        for at in self.columns:
            column = frame.iloc[:, at]
            if not self.is_text:
                require_numbers(column, "Supply them as they were encoded for training.")
            elif not all(isinstance(value, str) for value in column.dropna()):
                raise SettingError(
                    f"The model takes {quoted(column.name)} as text, but the data has it "
                    "otherwise. List it under read: {text: [COLUMN]} in the target.",
                    "data",
                )


def _texts(column: "pd.Series[Any]", known: Sequence[object]) -> Any:
    """A tensor of text has no blanks. Exporters write an encoder's blank category as a word."""
    blank = next((word for word in ("nan", "None") if word in known and "" not in known), "")
    return column.to_numpy(dtype=object, na_value=blank)


def slots_of(inputs: Sequence[Any], name: str, target: Target) -> Iterator[Slot]:
    start = 0
    for item in inputs:
        dtype = _TYPES.get(item.type.removeprefix("tensor(").removesuffix(")"))
        if dtype is None or len(item.shape) not in (1, 2):
            raise InputError(
                f"{name}: the input {quoted(item.name)} is a {item.type} of shape {item.shape}. "
                "Export the model with inputs of rows and columns."
            )
        width = item.shape[1] if len(item.shape) == 2 else 1
        if not isinstance(width, int):
            width = len(target.features) if len(inputs) == 1 else 0
        if not width:
            raise SettingError(
                f"The model does not tell how many columns its input {quoted(item.name)} has. "
                'Export it with that number, or list them as "features: [a, b]".',
                "model",
            )
        rows = item.shape[0] if isinstance(item.shape[0], int) and item.shape[0] > 0 else None
        columns = range(start, start + width)
        yield Slot(item.name, np.dtype(dtype), columns, len(item.shape) == 1, rows)
        start += width

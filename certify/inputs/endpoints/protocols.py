"""Rows to a request, and a response to outputs with one row each, in either protocol."""

import datetime
from decimal import Decimal
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from certify.formats.endpoint import Endpoint
from certify.text import listed, quoted

Cells = NDArray[np.object_]
"""An output as JSON values, of shape (rows, width)."""


class Mismatch(Exception):
    """A request cannot be written, or a response cannot be read. It follows "the endpoint"."""


class Dialect(Protocol):
    def request(self, frame: pd.DataFrame, request_id: str) -> dict[str, Any]: ...

    def outputs(self, response: Any, request_id: str) -> dict[str, Any]:
        """Each output by name, as lists with one item for each row."""


class OpenInference:
    def __init__(self, settings: Endpoint) -> None:
        self._settings = settings

    def request(self, frame: pd.DataFrame, request_id: str) -> dict[str, Any]:
        settings = self._settings
        body: dict[str, Any] = {"id": request_id}
        if settings.tensor:
            body["inputs"] = [self._matrix(frame)]
        else:
            body["inputs"] = [self._column(name, frame[name]) for name in frame.columns]
            body["parameters"] = {"content_type": "pd"}  # MLServer then builds a DataFrame.
        if wanted := [name for name in (settings.output, settings.probabilities) if name]:
            body["outputs"] = [{"name": name} for name in wanted]
        return body

    def _matrix(self, frame: pd.DataFrame) -> dict[str, Any]:
        if texts := [name for name in frame.columns if self._datatype(frame[name]) == "BYTES"]:
            raise Mismatch(
                f"is to get one matrix of numbers, but there is text in {listed(texts)}. Remove "
                "tensor from the target."
            )
        return {
            "name": self._settings.tensor,
            "shape": list(frame.shape),
            "datatype": self._settings.datatype,
            "data": _values(pd.Series(frame.to_numpy(dtype=float, na_value=np.nan).ravel())),
        }

    def _column(self, name: str, column: "pd.Series[Any]") -> dict[str, Any]:
        kind = self._datatype(column)
        tensor = {"name": name, "shape": [len(column), 1], "datatype": kind}
        text = {"parameters": {"content_type": "str"}} if kind == "BYTES" else {}
        return {**tensor, **text, "data": _values(column)}

    def _datatype(self, column: "pd.Series[Any]") -> str:
        kind = pd.api.types.infer_dtype(column, skipna=True)
        if kind in ("boolean", "integer") and not column.isna().any():
            return "BOOL" if kind == "boolean" else "INT64"
        is_number = kind in ("boolean", "integer", "floating", "mixed-integer-float", "decimal")
        # A column of text that is blank in all of these rows looks like one of numbers.
        is_blank_text = column.dtype == object and column.isna().all()
        return self._settings.datatype if is_number and not is_blank_text else "BYTES"

    def outputs(self, response: Any, request_id: str) -> dict[str, Any]:
        if response.get("id") != request_id:
            raise Mismatch(
                "did not return the request's id, so its answers may be another request's. Check "
                "the server, and any cache in front of it."
            )
        found = {
            item["name"]: np.array(item["data"], dtype=object).reshape(item["shape"]).tolist()
            for item in response["outputs"]
        }
        if len(found) < len(response["outputs"]):
            raise ValueError("two outputs have one name")
        return found


class Mlflow:
    def request(self, frame: pd.DataFrame, request_id: str) -> dict[str, Any]:
        rows = list(zip(*(_values(frame[name]) for name in frame.columns), strict=True))
        return {"dataframe_split": {"columns": list(frame.columns), "data": rows}}

    def outputs(self, response: Any, request_id: str) -> dict[str, Any]:
        found = response if isinstance(response, list) else response["predictions"]
        if isinstance(found, dict):
            return found
        if found and isinstance(found[0], dict):
            return {name: [record[name] for record in found] for name in found[0]}
        return {"predictions": found}


def output_cells(outputs: dict[str, Any], name: str | None, rows: int) -> Cells:
    if name is None and len(outputs) == 1:
        (name,) = outputs
    if name not in outputs:
        raise Mismatch(
            f"gives the outputs {listed(outputs)}"
            + (f", but not {quoted(name)}" if name else "")
            + '. Name the right one under endpoint in the target, as "output: NAME".'
        )
    cells = np.array(outputs[name], dtype=object)
    if cells.ndim == 0 or len(cells) != rows:
        raise Mismatch(
            f"gave {len(cells) if cells.ndim else 1:,} answers where {rows:,} were due, so they "
            "cannot be matched to their rows. It must give one for each row, or null."
        )
    return cells.reshape(rows, -1)


def _values(column: "pd.Series[Any]") -> list[Any]:
    values = column.astype(object).where(column.notna(), None).tolist()
    return values if column.dtype.kind in "biuf" else list(map(_plain, values))


def _plain(value: Any) -> Any:
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    return value.item() if isinstance(value, np.generic) else value

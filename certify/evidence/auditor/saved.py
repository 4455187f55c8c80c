"""The stored form of a picker: plain JSON and arrays of numbers, checked as they are read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Saved = tuple[dict[str, Any], Arrays]


def array(
    arrays: Mapping[str, NDArray[Any]], name: str, *shape: int | None, kind: str = "f"
) -> NDArray[Any]:
    """The finite array of this name and shape. `None` stands for any length."""
    values = arrays.get(name)
    if (
        not isinstance(values, np.ndarray)
        or values.dtype.kind != kind
        or values.ndim != len(shape)
        or any(want not in (None, got) for want, got in zip(shape, values.shape, strict=True))
        or not np.isfinite(values).all()
    ):
        raise ValueError(f'The array "{name}" is missing or malformed.')
    return values


def under(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": values for name, values in arrays.items()}


def within(prefix: str, arrays: Mapping[str, NDArray[Any]]) -> Arrays:
    start = f"{prefix}."
    return {name[len(start) :]: v for name, v in arrays.items() if name.startswith(start)}

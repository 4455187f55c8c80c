"""How far a predicted number may be off: by an amount, or by a percentage such as `10%`."""

import math
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, StringConstraints

from certify.errors import InputError
from certify.formats.base import percentage
from certify.text import quoted


def read_tolerance(value: object) -> float | str:
    """Return an amount as a number, and a percentage as a text in its one canonical form."""
    if (share := percentage(value)) is not None:
        return f"{share * 100:.10g}%"
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(
            f"is {quoted(value)}, but must be a number like 0.5, or a percentage like 10% or 0.25%."
        )
    if value < 0:
        raise ValueError(f"is {value:g}, but must be at least 0.")
    return float(value)


def given_tolerance(value: float | str | None) -> float | str | None:
    """Read `--tolerance`, where an amount may come as text."""
    if isinstance(value, str):
        with suppress(ValueError):
            value = float(value)
    try:
        return None if value is None else read_tolerance(value)
    except ValueError as error:
        raise InputError(f"--tolerance {error}") from error


ErrorTolerance = Annotated[
    Annotated[float, Field(ge=0)] | Annotated[str, StringConstraints(pattern=r"%$")],
    BeforeValidator(read_tolerance),
]


def allowed_error(tolerance: ErrorTolerance, reference: Any) -> Any:
    """Return the amount that a tolerance allows around a number, an array or a tensor.

    A percentage is of the reference's size, so around 0 it allows nothing.
    """
    return abs(reference) * percentage(tolerance) if isinstance(tolerance, str) else tolerance


def tolerance_words(tolerance: ErrorTolerance) -> str:
    """Complete "off by more than ..."."""
    return f"{tolerance} of the true value" if isinstance(tolerance, str) else f"{tolerance:.10g}"

"""Where two sets of evidence, or two reports, differ."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.evidence.records import read_records
from certify.stats.arrays import Mask
from certify.text import joined, plural, quoted

# Summing in another order, as other batch sizes and machines do, moves the last digits.
RELATIVE_TOLERANCE = 1e-6
ABSOLUTE_TOLERANCE = 1e-9

SINGLE_PRECISION = 1e-4
"""Both tolerances for a torch model, which computes with 7 digits."""

_FIRST = 10


@dataclass(frozen=True)
class RowDifference:
    requirement: str
    count: int
    rows: list[int]
    """The first of them."""
    example: str

    def __str__(self) -> str:
        return (
            f"{self.requirement}: the evidence differs in {plural(self.count, 'row')}, first in "
            f"row {joined(self.rows)} (from 0). {self.example}"
        )


def differing_rows(
    requirement: str,
    stored: Path,
    stored_rows: int,
    fresh: Path,
    fresh_rows: int,
    rough: bool = False,
) -> RowDifference | None:
    """Compares as many rows as both have."""
    count, example = 0, ""
    first: list[int] = []
    for old, new in zip(
        read_records(stored, stored_rows), read_records(fresh, fresh_rows), strict=False
    ):
        size = min(len(old), len(new))
        old, new = old.slice(0, size), new.slice(0, size)
        names = dict.fromkeys([*new.column_names, *old.column_names])
        masks = {name: _unequal(old, new, name, rough) for name in names}
        positions = np.flatnonzero(np.logical_or.reduce(list(masks.values())))
        if len(positions) and not count:
            at = int(positions[0])
            name = next(name for name, mask in masks.items() if mask[at])
            was, now = (part.slice(at, 1).to_pylist()[0].get(name) for part in (old, new))
            example = f"There, {name} is {_shown(was)} in the run and {_shown(now)} now."
        count += len(positions)
        first += new["row"].take(positions[: _FIRST - len(first)]).to_pylist()
    return RowDifference(requirement, count, first, example) if count else None


def _unequal(old: pa.Table, new: pa.Table, name: str, rough: bool) -> Mask:
    if (
        name not in old.column_names
        or name not in new.column_names
        or old[name].type != new[name].type
    ):
        return np.ones(len(old), dtype=bool)
    if pa.types.is_floating(old[name].type):
        values = old[name].to_numpy(), new[name].to_numpy()
        tolerances = (SINGLE_PRECISION,) * 2 if rough else (RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE)
        close = np.isclose(*values, rtol=tolerances[0], atol=tolerances[1], equal_nan=True)
        return ~np.asarray(close, dtype=bool)
    both_null = pc.and_(pc.is_null(old[name]), pc.is_null(new[name]))
    return ~np.asarray(pc.coalesce(pc.equal(old[name], new[name]), both_null).to_numpy())


def differing_values(stored: object, fresh: object, place: str = "") -> Iterator[str]:
    """Each place where two JSON values differ by more than rounding."""
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in dict.fromkeys([*fresh, *stored]):
            yield from differing_values(
                stored.get(key), fresh.get(key), f"{place}.{key}".lstrip(".")
            )
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for index, pair in enumerate(zip(stored, fresh, strict=True)):
            yield from differing_values(*pair, f"{place}[{index}]")
    elif stored != fresh and not (
        isinstance(stored, float)
        and isinstance(fresh, float)
        and math.isclose(stored, fresh, rel_tol=RELATIVE_TOLERANCE, abs_tol=ABSOLUTE_TOLERANCE)
    ):
        yield f"{place} is {_shown(stored)}, but should be {_shown(fresh)}"


def _shown(value: object) -> str:
    if value is None:
        return "empty"
    return f"{value:.10g}" if isinstance(value, float) else quoted(value)

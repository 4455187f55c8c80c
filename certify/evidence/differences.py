"""Where two sets of evidence, or two reports, differ."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.evidence import records as evidence
from certify.evidence.records import EXCLUDED, has_status, read_records
from certify.formats.replay import DOUBLE_PRECISION, Tolerance
from certify.stats.arrays import Ints, Mask
from certify.text import joined, plural, quoted

_FIRST = 10

Form = Callable[[pa.Table, pa.Table], pa.Table]
"""Gets a run's records and today's for the same rows. Returns today's in the run's format."""


@dataclass(frozen=True)
class RowDifference:
    requirement: str
    count: int
    stored: pa.Table
    """The run's first records that differ."""
    fresh: pa.Table
    """The replay's records for the same rows."""
    tolerance: Tolerance

    @property
    def rows(self) -> list[int]:
        return list(self.stored["row"][:_FIRST].to_pylist())

    def without(self, excused: Mask) -> "RowDifference | None":
        left = self.count - int(excused.sum())
        records = self.stored.filter(~excused), self.fresh.filter(~excused)
        return RowDifference(self.requirement, left, *records, self.tolerance) if left else None

    def __str__(self) -> str:
        old, new = self.stored.slice(0, 1), self.fresh.slice(0, 1)
        name = next(name for name in _columns(old, new) if _unequal(old, new, name, self.tolerance))
        was, now = (_shown(part.to_pylist()[0].get(name)) for part in (old, new))
        return (
            f"{self.requirement}: the evidence differs in {plural(self.count, 'row')}, first in "
            f"row {joined(self.rows)} (from 0). There, {name} is {was} in the run and {now} now."
        )


def differing_rows(
    requirement: str,
    stored: tuple[Path, int],
    fresh: tuple[Path, int],
    tolerance: Tolerance,
    unchecked: Callable[[Ints], Mask],
    keep: int,
    form: Form,
) -> RowDifference | None:
    """Compares as many rows as both files have, and keeps at least `keep` of those that differ.

    Of a row that is due but was not computed again, it can tell only that the run left it out, or
    flagged it otherwise.
    """
    count, olds, news = 0, [], []
    for old, new in zip(read_records(*stored), read_records(*fresh), strict=False):
        size = min(len(old), len(new))
        old = old.slice(0, size)
        new = form(old, new.slice(0, size))
        skipped = unchecked(new["row"].to_numpy())
        flags = [name for name in _columns(old, new) if name in evidence.FLAGS]
        evaded = [has_status(old, EXCLUDED), *(_unequal(old, new, f, tolerance) for f in flags)]
        differs = np.where(skipped, np.logical_or.reduce(evaded), unequal_rows(old, new, tolerance))
        if len(places := np.flatnonzero(differs)[: max(0, max(keep, _FIRST) - count)]):
            status = np.where(skipped, "not excluded", new["status"].to_numpy())[places]
            olds.append(old.take(places))
            at = new.column_names.index("status")
            news.append(new.take(places).set_column(at, "status", pa.array(status, pa.string())))
        count += int(differs.sum())
    if not count:
        return None
    old, new = pa.concat_tables(olds), pa.concat_tables(news)
    return RowDifference(requirement, count, old, new, tolerance)


def as_it_is(old: pa.Table, new: pa.Table) -> pa.Table:
    return new


def in_format_1(old: pa.Table, new: pa.Table) -> pa.Table:
    """Today's records without what format 2 added.

    That is further columns, the rows without a unit, and scores for rows that lack a label or a
    part's column. The verdict that a replay gives rests on today's records alone.
    """
    undrawn = evidence.flagged(new, evidence.NO_UNIT) & has_status(old, EXCLUDED)
    in_doubt = has_status(old, evidence.UNLABELLED) & ~has_status(new, EXCLUDED)
    for name in evidence.status_columns(new)[1:]:
        in_doubt |= pc.equal(new[name], evidence.NO_GROUP).fill_null(False).to_numpy()
    columns = {}
    for name in new.column_names:
        if name in old.column_names and old[name].type == new[name].type:
            is_given = name in ("prediction", "label") or name.startswith(evidence.group_column(""))
            columns[name] = pc.if_else(undrawn | (in_doubt & (not is_given)), old[name], new[name])
    return pa.table(columns)


def unequal_rows(old: pa.Table, new: pa.Table, tolerance: Tolerance) -> Mask:
    masks = [_unequal(old, new, name, tolerance) for name in _columns(old, new)]
    return np.asarray(np.logical_or.reduce(masks))


def _columns(old: pa.Table, new: pa.Table) -> list[str]:
    return list(dict.fromkeys([*new.column_names, *old.column_names]))


def _unequal(old: pa.Table, new: pa.Table, name: str, tolerance: Tolerance) -> Mask:
    if (
        name not in old.column_names
        or name not in new.column_names
        or old[name].type != new[name].type
    ):
        return np.ones(len(old), dtype=bool)
    if pa.types.is_floating(old[name].type):
        values = old[name].to_numpy(), new[name].to_numpy()
        close = np.isclose(*values, tolerance.relative, tolerance.absolute, equal_nan=True)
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
        and DOUBLE_PRECISION.allows(stored, fresh)
    ):
        yield f"{place} is {_shown(stored)}, but should be {_shown(fresh)}"


def _shown(value: object) -> str:
    if value is None:
        return "empty"
    return f"{value:.10g}" if isinstance(value, float) else quoted(value)

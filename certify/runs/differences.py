"""Finds where two sets of evidence or two reports differ, apart from wording and rounding.

The run's word is never taken for that. A row is on a threshold if the replay itself gives the
run's record once the model's outputs are moved by the tolerance for floats.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Ints, Mask
from certify.engine.plan import Job, Plan
from certify.engine.scoring import score_batch
from certify.errors import DoesNotFit
from certify.formats.report import Finding, Group, Notices, Report
from certify.formats.runs import DOUBLE_PRECISION, Tolerance
from certify.models.base import Model
from certify.notices import Notice
from certify.scores.predictions import Nudge
from certify.statistics import records as evidence
from certify.statistics.assumptions import Assumed
from certify.statistics.records import EXCLUDED, FLAGS, has_status, plain, read_records
from certify.tables.base import Table, in_batches
from certify.text import group_name, joined, plural, quoted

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


MAX_SHARE = 0.01
"""Of a requirement's rows."""
MAX_MOVED = 0.1
"""They may move a figure by this share of its plausible range."""
_SLACK = 4
"""The run and the nudged replay can each be off by the tolerance, which a variance doubles."""


def most_on_threshold(rows: int) -> int:
    return max(1, int(MAX_SHARE * rows))


def moved_figures(stored: Finding, fresh: Finding, tolerance: Tolerance) -> Iterator[str]:
    """Ties are common in a tree's probabilities, and a run could settle them all in its favor."""

    def moved(old: Finding | Group, new: Finding | Group, keys: tuple[str, ...]) -> Iterator[str]:
        room = MAX_MOVED * ((new.upper or 0) - (new.lower or 0))
        for key in keys:
            was, now = getattr(old, key), getattr(new, key)
            if was is None or now is None:
                same = was is now
            else:
                same = abs(was - now) <= room or tolerance.allows(was, now)
            if not same:
                yield f"{key} is {_figure(was)} in the run and {_figure(now)} in the replay"

    yield from moved(stored, fresh, ("estimate", "lower", "upper"))
    for old, new in zip(stored.groups, fresh.groups, strict=False):
        yield from (f"for {group_name(new.group)}, {text}" for text in moved(old, new, ("rate",)))


def _figure(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.4g}"


def on_threshold(
    difference: RowDifference, plan: Plan, job: Job, model: Model, table: Table, form: Form
) -> Mask:
    """For each of the run's records that differs, whether rounding explains it."""
    stored, fresh, tolerance = difference.stored, difference.fresh, difference.tolerance
    rows = table.pick(stored["row"].to_numpy(), plan.columns)
    wider = Tolerance(relative=_SLACK * tolerance.relative, absolute=_SLACK * tolerance.absolute)
    explained, start = np.zeros(len(stored), dtype=bool), 0
    for part in in_batches(rows, plan.dataset.batch_rows):
        size = len(part.numbers)
        for way in (1, -1):
            nudged = replace(plan, jobs=(job,), nudge=Nudge(tolerance, way))
            (records,) = score_batch(nudged, model, part, np.ones(size, dtype=bool)).values()
            if not isinstance(records, DoesNotFit):
                old, new = stored.slice(start, size), plain(records)
                for flag in (name for name in fresh.column_names if name in FLAGS):
                    new = new.append_column(flag, fresh[flag].slice(start, size))
                explained[start : start + size] |= ~unequal_rows(old, form(old, new), wider)
        start += size
    return explained


_OF_FINDINGS = ("reasons", "notes", "remarks")
_OF_ATTACHMENTS = ("summary", "warnings", "answers")


def as_data(report: Report) -> dict[str, Any]:
    """Return what follows from the evidence and the setup, with the sentences only counted."""
    data = report.model_dump(mode="json", exclude={"values", "exhibits"})
    lists = [
        (data, "warnings"),
        *((item, key) for item in data["findings"] for key in _OF_FINDINGS),
        *((item, key) for item in data["setup"]["attachments"] for key in _OF_ATTACHMENTS),
    ]
    for holder, key in lists:
        holder[f"{key} (how many)"] = len(holder.pop(key))
    stated = Assumed.of(report.setup.target, report.setup.scheme).reasons
    for item in data["assumptions"]:  # What follows a stated reason is ours to word.
        item["reason"] = item["reason"][: len(stated.get(item["id"], "").rstrip(". "))]
    return data


def worded_anew(stored: Report, derived: Report) -> Report:
    """Return the stored figures, whose last digits vary by machine, with today's sentences."""
    findings = [
        old.model_copy(update={key: getattr(new, key) for key in _OF_FINDINGS})
        for old, new in zip(stored.findings, derived.findings, strict=True)
    ]
    said = {key: getattr(derived, key) for key in ("warnings", "assumptions", "setup")}
    return stored.model_copy(update={"findings": findings, **said})


def worded_as_stored(stored: Report) -> Report:
    """Return the report with notices that read as its sentences do, to render its pages again."""
    return stored.model_copy(update={"findings": list(map(_with_own_wording, stored.findings))})


def _with_own_wording(finding: Finding) -> Finding:
    def reading(notice: Notice, sentence: str) -> Notice:
        copy = str.__new__(Notice, sentence)
        copy.code, copy.values = notice.code, notice.values
        return copy

    notices = {key: list(map(reading, own, getattr(finding, key))) for key, own in finding.notices}
    return finding.model_copy(update={"notices": Notices(**notices)})


def reworded(stored: Report, anew: Report) -> list[tuple[str, str]]:
    """For two reports with the same data, return each pair of sentences that differ."""
    pairs = zip(_sentences(stored), _sentences(anew), strict=True)
    return list(dict.fromkeys((old, new) for old, new in pairs if old != new))


def _sentences(report: Report) -> Iterator[str]:
    yield from report.warnings
    yield from (item.reason for item in report.assumptions)
    for holders, keys in (
        (report.findings, _OF_FINDINGS),
        (report.setup.attachments, _OF_ATTACHMENTS),
    ):
        yield from (text for item in holders for key in keys for text in getattr(item, key))


def changes_a_figure(old: str, new: str) -> bool:
    """A new wording may add or drop a figure, or write 0.05 as 5%, but not put another in place."""
    was, now = (
        {re.sub(r"\D", "", found).strip("0") for found in re.findall(r"\d[\d,.]*", text)}
        for text in (old, new)
    )
    return bool(was - now and now - was)

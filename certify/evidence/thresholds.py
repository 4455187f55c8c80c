"""Finds the rows that differ in a replay only because they lie on a threshold.

The run's word is never taken for that. A row is on a threshold if the replay itself gives the
run's record once the model's outputs are moved by the tolerance for floats.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from certify.errors import DoesNotFit
from certify.evidence.batching import in_batches
from certify.evidence.differences import Form, RowDifference, unequal_rows
from certify.evidence.engine import score_batch
from certify.evidence.plan import Job, Plan
from certify.evidence.records import FLAGS, plain
from certify.formats.replay import Tolerance
from certify.formats.report import Finding, Group
from certify.inputs.models import Model
from certify.inputs.tables import Table
from certify.scores.nudges import Nudge
from certify.stats.arrays import Mask
from certify.text import group_name

MOST_SHARE = 0.01
"""Of a requirement's rows."""
MOST_MOVED = 0.1
"""They may move a figure by this share of its plausible range."""
_SLACK = 4
"""The run and the nudged replay can each be off by the tolerance, which a variance doubles."""


def most_on_threshold(rows: int) -> int:
    return max(1, int(MOST_SHARE * rows))


def moved_figures(stored: Finding, fresh: Finding, tolerance: Tolerance) -> Iterator[str]:
    """Ties are common in a tree's probabilities, and a run could settle them all in its favor."""

    def moved(old: Finding | Group, new: Finding | Group, keys: tuple[str, ...]) -> Iterator[str]:
        room = MOST_MOVED * ((new.upper or 0) - (new.lower or 0))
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
    for part in in_batches(rows, plan.layout.batch_rows):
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

"""Finds the rows that differ in a replay only because they lie on a threshold.

The run's word is never taken for that. A row is on a threshold if the replay itself gives the
run's record once the model's outputs are moved by the tolerance for floats.
"""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from certify.errors import DoesNotFit
from certify.evidence.batching import in_batches
from certify.evidence.differences import unequal_rows
from certify.evidence.engine import score_batch
from certify.evidence.plan import Job, Plan
from certify.evidence.records import plain
from certify.formats.replay import Tolerance
from certify.inputs.models import Model
from certify.inputs.tables import Table
from certify.scores.nudges import Nudge
from certify.stats.arrays import Mask

MOST_SHARE = 0.01
"""Of a requirement's rows. With more, its signed figures would be too far from the replay's."""
_SLACK = 4
"""The run and the nudged replay can each be off by the tolerance, which a variance doubles."""


def most_on_threshold(rows: int) -> int:
    return max(1, int(MOST_SHARE * rows))


def on_threshold(
    stored: pa.Table, plan: Plan, job: Job, model: Model, table: Table, tolerance: Tolerance
) -> Mask:
    """For each of the run's records that differs, whether rounding explains it."""
    rows = table.pick(stored["row"].to_numpy(), plan.columns)
    wider = Tolerance(relative=_SLACK * tolerance.relative, absolute=_SLACK * tolerance.absolute)
    explained, start = np.zeros(len(stored), dtype=bool), 0
    for part in in_batches(rows, plan.layout.batch_rows):
        size = len(part.numbers)
        for way in (1, -1):
            nudged = replace(plan, jobs=(job,), nudge=Nudge(tolerance, way))
            (records,) = score_batch(nudged, model, part, np.ones(size, dtype=bool)).values()
            if not isinstance(records, DoesNotFit):
                unequal = unequal_rows(stored.slice(start, size), plain(records), wider)
                explained[start : start + size] |= ~unequal
        start += size
    return explained

"""How the rows of some evidence were sampled: with which weights, and in which units."""

from typing import Protocol

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats, Mask
from certify.bounds.units import Design
from certify.formats.setup import JudgedOutcomes, Setup
from certify.statistics.records import (
    CHANCE,
    NO_UNIT,
    PERIOD,
    UNIT,
    UNIT_WEIGHT,
    WEIGHT,
    BadEvidence,
)


class OfRun(Protocol):
    @property
    def setup(self) -> Setup: ...

    @property
    def bounded(self) -> bool: ...

    @property
    def judged(self) -> JudgedOutcomes | None: ...


def design(records: pa.Table, context: OfRun) -> Design | None:
    """Return the records' design, or None if each is one observation of the same weight."""
    present, heaviest = records.column_names, context.setup.max_weight
    if (WEIGHT in present) != (heaviest is not None):
        raise BadEvidence("The evidence and the report disagree on whether the rows have weights.")
    if (CHANCE in present) != (context.judged is not None):
        raise BadEvidence("The evidence and the report disagree on whether the rows were drawn.")
    if not {WEIGHT, UNIT, PERIOD, CHANCE} & set(present):
        return None
    units = -1 - records["row"].to_numpy()
    if name := next((name for name in (UNIT, PERIOD) if name in present), None):
        known = records[name].fill_null(-1).to_numpy()
        units = np.where(known < 0, units, known)
    weights = records[WEIGHT].to_numpy() if heaviest else np.ones(len(records))
    unit_weights = records[UNIT_WEIGHT].to_numpy() if UNIT_WEIGHT in present else weights
    unit_weights = np.where(units < 0, weights, unit_weights)
    for values in (weights, unit_weights):
        if not ((values >= 0) & (values <= (heaviest or 1) * (1 + 1e-9))).all():
            raise BadEvidence("A weight in the evidence is blank, negative or over the largest.")
    heaviest = heaviest or 1.0
    if judged := context.judged:  # A drawn row stands for those like it that were not drawn.
        chances = records[CHANCE].to_numpy()
        if not ((chances >= judged.look.floor) & (chances <= 1)).all():
            raise BadEvidence("A chance in the evidence is blank, over 1 or under the least.")
        weights, unit_weights = weights / chances, unit_weights / chances
        heaviest /= judged.look.floor
    return Design(units, weights, unit_weights, heaviest, PERIOD in present, context.bounded)


def design_of_units(records: pa.Table, context: OfRun) -> Design | None:
    """The same for figures in which one unit lies in several cells.

    For those, a sample in which a row lacks its unit is not a plain one.
    """
    if (sampled := design(records, context)) or NO_UNIT not in records.column_names:
        return sampled
    return Design(records["row"].to_numpy(), np.ones(len(records)), np.ones(len(records)))


def shares(sampled: Design | None, rows: Mask) -> Floats:
    """Return how much each of these rows counts in their rate. Together they make 1, or else 0."""
    if sampled is None:
        return np.full(rows.sum(), 1 / max(1, rows.sum()))
    weights = sampled.masses(rows)[rows]
    return np.asarray(weights / (weights.sum() or 1))

"""Holds each batch to an assessment's rule for rows that depend on each other."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats
from certify.engine.plan import Job
from certify.engine.time_order import Dependence, Orders, dependence_of
from certify.formats.monitor import Spells
from certify.statistics import records as evidence


def spells_in(orders: Orders, parts: Sequence[pa.Table], job: Job) -> Spells:
    """Return what the order of a batch's rows says about one requirement's records."""
    if not (parts and job.spec.described().sampled) or job.spec.basis == "machine":
        return Spells()
    found = dependence_of(orders, _with_unit_numbers(pa.concat_tables(parts)), job)
    # Naming periods as the units is how a series is monitored.
    is_series = bool(found.notices) or (found.is_plain and not orders.dataset.target.unit)
    return Spells(factor=found.factor, blocks=found.blocks, is_series=is_series)


def factor_of_lead(orders: Orders, records: pa.Table, start: int, lead: Floats, job: Job) -> float:
    """Return the inflation of a candidate's lead on some rows of the batch that begins there."""
    values, rows = np.full(orders.dataset.rows, np.nan), records["row"].to_numpy() - start
    values[rows], units = lead, None
    if evidence.UNIT in records.column_names:
        units = np.full(len(values), -1)
        units[rows] = _with_unit_numbers(records)[evidence.UNIT].to_numpy()
    return Dependence(orders, orders.records(units), [values], (), job.spec).factor


def _with_unit_numbers(records: pa.Table) -> pa.Table:
    """A batch's units are hashes, and a negative one would stand for no unit."""
    if evidence.UNIT not in records.column_names:
        return records
    numbers = np.unique(records[evidence.UNIT].to_numpy(), return_inverse=True)[1]
    return evidence.with_column(records, evidence.UNIT, pa.chunked_array([numbers]))

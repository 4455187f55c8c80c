"""The records' units and weights, for the statistics in which one unit lies in several cells."""

import numpy as np
import pyarrow as pa

from certify.bounds.units import UnitRows
from certify.statistics.records import NO_UNIT
from certify.statistics.sampling import OfRun, design


def unit_rows(records: pa.Table, context: OfRun) -> UnitRows | None:
    """Return None for a plain sample. One in which a row lacks its unit is not plain."""
    if sampled := design(records, context):
        own = sampled.units, sampled.weights, sampled.unit_weights
        return UnitRows(*own, sampled.heaviest, sampled.by_rows)
    if NO_UNIT not in records.column_names:
        return None
    return UnitRows(records["row"].to_numpy(), np.ones(len(records)), np.ones(len(records)))

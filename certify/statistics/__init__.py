"""Statistics turn evidence into an estimate with bounds. Importing this package registers them."""

from certify.statistics import (
    bias,
    calibration,
    concordance,
    groups,
    means,
    parts,
    projection,
    r_squared,
    shares,
)
from certify.statistics.base import FindingContext, Measurement, Statistic, find_statistic

__all__ = [
    "FindingContext",
    "Measurement",
    "Statistic",
    "bias",
    "calibration",
    "concordance",
    "find_statistic",
    "groups",
    "means",
    "parts",
    "projection",
    "r_squared",
    "shares",
]

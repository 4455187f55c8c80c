"""Statistics turn evidence into an estimate with bounds. Importing this package registers them."""

from certify.evidence.statistics import (
    calibration,
    checks,
    concordance,
    groups,
    means,
    parts,
    projection,
    shares,
)
from certify.evidence.statistics.base import Measurement, Statistic, Terms, find_statistic

__all__ = [
    "Measurement",
    "Statistic",
    "Terms",
    "calibration",
    "checks",
    "concordance",
    "find_statistic",
    "groups",
    "means",
    "parts",
    "projection",
    "shares",
]

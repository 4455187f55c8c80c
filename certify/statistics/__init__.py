"""Statistics turn evidence into an estimate with bounds. Importing this package registers them."""

from certify.statistics import calibration, concordance, groups, means, parts, projection, shares
from certify.statistics.base import FindingContext, Measurement, Statistic, find_statistic

__all__ = [
    "FindingContext",
    "Measurement",
    "Statistic",
    "calibration",
    "concordance",
    "find_statistic",
    "groups",
    "means",
    "parts",
    "projection",
    "shares",
]

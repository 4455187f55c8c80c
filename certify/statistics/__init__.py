"""Statistics turn evidence into an estimate with bounds. Importing this package registers them."""

from certify.statistics import calibration, concordance, groups, means, parts, projection, shares
from certify.statistics.base import Measurement, Statistic, Terms, find_statistic

__all__ = [
    "Measurement",
    "Statistic",
    "Terms",
    "calibration",
    "concordance",
    "find_statistic",
    "groups",
    "means",
    "parts",
    "projection",
    "shares",
]

"""Statistics turn evidence into an estimate with bounds. Importing this package registers them."""

from certify.evidence.statistics import checks, groups, shares
from certify.evidence.statistics.base import Measurement, Statistic, Terms, find_statistic

__all__ = ["Measurement", "Statistic", "Terms", "checks", "find_statistic", "groups", "shares"]

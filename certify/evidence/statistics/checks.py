"""A fact with no sampling error, such as whether a column is among the model's inputs."""

import numpy as np
import pyarrow as pa

from certify.evidence import records as evidence
from certify.evidence.statistics.base import Measurement, Statistic, Terms, statistic
from certify.notices import Notice
from certify.stats.share import Bounds

Highest = tuple[float, int]


@statistic
class Check(Statistic[Highest]):
    """The highest score of any row."""

    name = "check"
    better = "lower"
    counts_rows = False
    sampled = False
    row_by_row = "fact"

    def accumulate(self, records: pa.Table, terms: Terms) -> Highest:
        values = evidence.scores(records)[evidence.has_status(records, evidence.SCORED)]
        is_whole = not evidence.unknown(records).any()
        return float(values.max(initial=-np.inf)) if is_whole else np.inf, len(values)

    def merge(self, first: Highest, second: Highest) -> Highest:
        return max(first[0], second[0]), first[1] + second[1]

    def measure(self, partial: Highest, terms: Terms) -> list[Measurement]:
        value, n = partial
        if not np.isfinite(value):
            return [Measurement(None, None, n, obstacles=[Notice("check-incomplete")])]
        return [Measurement(value, Bounds(value, value), n)]

"""How well the scores rank the rows of one part above those of the other."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.evidence import records as evidence
from certify.evidence.statistics.base import Measurement, Statistic, Terms, statistic
from certify.notices import Notice
from certify.scores.outcomes import SIDES
from certify.stats.arrays import Floats
from certify.stats.concordance import Concordance

Sides = tuple[list[Floats], list[Floats], int]
"""The scores of the positive and the negative rows, and how many rows could be either."""


@statistic
class Ranking(Statistic[Sides]):
    name = "concordance"
    counts_rows = False

    def accumulate(self, records: pa.Table, terms: Terms) -> Sides:
        asked = records.filter(evidence.asked(records))
        negative, positive = (
            evidence.scores(asked.filter(pc.equal(asked["part"], side))) for side in SIDES
        )
        if len(negative) + len(positive) != len(asked):
            raise evidence.BadEvidence(f"The evidence of {terms.requirement.id} lacks rows' parts.")
        return [positive], [negative], int(evidence.has_status(records, evidence.UNLABELLED).sum())

    def merge(self, first: Sides, second: Sides) -> Sides:
        return first[0] + second[0], first[1] + second[1], first[2] + second[2]

    def measure(self, partial: Sides, terms: Terms) -> list[Measurement]:
        positive, negative = map(np.concatenate, partial[:2])
        n = int(np.isfinite(positive).sum() + np.isfinite(negative).sum())
        if (found := Concordance.of(positive, negative, partial[2], terms.displaced)) is None:
            return [Measurement(None, None, n, obstacles=[Notice("nothing-to-rank")])]
        limit = terms.requirement.limit
        outlook = limit and found.outlook(terms.size, limit, terms.alpha)
        return [Measurement(found.estimate, found.bounds(terms.alpha), n, outlooks=[outlook])]

"""How well the scores rank the rows of one part above those of the other."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.evidence import records as evidence
from certify.evidence.statistics.base import Measurement, Statistic, Terms, statistic
from certify.scores.outcomes import SIDES
from certify.stats.arrays import Floats
from certify.stats.concordance import Concordance

Sides = tuple[list[Floats], list[Floats]]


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
        return [positive], [negative]

    def merge(self, first: Sides, second: Sides) -> Sides:
        return first[0] + second[0], first[1] + second[1]

    def measure(self, partial: Sides, terms: Terms) -> list[Measurement]:
        positive, negative = map(np.concatenate, partial)
        n = int(np.isfinite(positive).sum() + np.isfinite(negative).sum())
        if (found := Concordance.of(positive, negative)) is None:
            obstacle = "The scored rows are all of one kind, so there is nothing to rank."
            return [Measurement(None, None, n, obstacles=[obstacle])]
        limit = terms.requirement.limit
        outlook = limit and found.outlook(terms.size, limit, terms.alpha)
        return [Measurement(found.estimate, found.bounds(terms.alpha), n, outlooks=[outlook])]

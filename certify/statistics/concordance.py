"""How well the scores rank the rows of one part above those of the other."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.arrays import Floats
from certify.bounds.concordance import Concordance
from certify.formats import descriptions
from certify.notices import Notice
from certify.scores.batch import SIDES
from certify.statistics import records as evidence
from certify.statistics.base import FindingContext, Measurement, Statistic, statistic

Sides = tuple[list[Floats], list[Floats], int, int]
"""The scores of the positive and the negative rows, and how many rows could be either: for want
of a true outcome, and for want of a group."""


@statistic
class Ranking(Statistic[Sides]):
    description = descriptions.CONCORDANCE
    counts_rows = False

    def accumulate(self, records: pa.Table, context: FindingContext) -> Sides:
        asked = records.filter(evidence.asked(records))
        negative, positive = (
            evidence.scores(asked.filter(pc.equal(asked["part"], side))) for side in SIDES
        )
        if len(negative) + len(positive) != len(asked):
            raise evidence.BadEvidence(
                f"The evidence of {context.requirement.id} lacks rows' parts."
            )
        unlabelled = int(evidence.has_status(records, evidence.UNLABELLED).sum())
        ungrouped = sum(
            pc.sum(pc.equal(records[name], evidence.NO_GROUP)).as_py() or 0
            for name in evidence.status_columns(records)[1:]
        )
        return [positive], [negative], unlabelled, ungrouped

    def merge(self, first: Sides, second: Sides) -> Sides:
        positive, negative = first[0] + second[0], first[1] + second[1]
        return positive, negative, first[2] + second[2], first[3] + second[3]

    def measure(self, partial: Sides, context: FindingContext) -> list[Measurement]:
        positive, negative = map(np.concatenate, partial[:2])
        n = int(np.isfinite(positive).sum() + np.isfinite(negative).sum())
        ungrouped, notes = partial[3], []
        if ungrouped and context.setup.scheme.conditions.exclude_unknown_groups:
            ungrouped, notes = 0, [Notice("ranked-without-ungrouped", rows=ungrouped)]
        elif ungrouped:
            notes = [Notice("ranked-with-ungrouped", rows=ungrouped)]
        found = Concordance.of(positive, negative, partial[2] + ungrouped, context.displaced)
        if found is None:
            return [Measurement(None, None, n, obstacles=[Notice("nothing-to-rank")])]
        limit = context.requirement.limit
        outlook = limit and found.outlook(context.size, limit, context.alpha)
        return [
            Measurement(
                found.estimate,
                found.bounds(context.alpha),
                n,
                notes=notes,
                would_help=["groups-missing-at-random"] if ungrouped else [],
                outlooks=[outlook],
            )
        ]

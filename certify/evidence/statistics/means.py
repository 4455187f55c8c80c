"""The mean of scores over the range that the spec declares."""

import pyarrow as pa

from certify.evidence import records as evidence
from certify.evidence.statistics.base import Measurement, Statistic, Terms, statistic
from certify.notices import Notice
from certify.stats.arrays import Floats, Mask
from certify.stats.mean import Scored


def scored_rows(scores: Floats, unknown: Mask, terms: Terms) -> Scored:
    """`scores` are those of the scored rows alone."""
    try:
        return Scored.of(scores, *terms.spec.span(terms.requirement.parameters), int(unknown.sum()))
    except ValueError as error:
        raise evidence.BadEvidence(
            f"In the evidence of {terms.requirement.id}, {error}."
        ) from error


@statistic
class Mean(Statistic[Scored]):
    name = "mean"
    counts_rows = False
    averages = True

    def accumulate(self, records: pa.Table, terms: Terms) -> Scored:
        scores = evidence.scores(records)[evidence.has_status(records, evidence.SCORED)]
        return scored_rows(scores, evidence.unknown(records), terms)

    def merge(self, first: Scored, second: Scored) -> Scored:
        return first + second

    def measure(self, partial: Scored, terms: Terms) -> list[Measurement]:
        if not partial.n:
            return [Measurement(None, None, 0, obstacles=[Notice("nothing-scored")])]
        partial, limit = partial.displacing(terms.displaced), terms.requirement.limit
        outlook = limit and partial.outlook(terms.size, limit, terms.alpha)
        capped = isinstance(terms.spec.range[1], str) and partial.at_top
        notes = [Notice("capped", rows=capped, cap=partial.high)] if capped else []
        measurement = Measurement(
            partial.mean,
            partial.bounds(terms.alpha),
            partial.n,
            notes=notes,
            outlooks=[outlook],
            against=(True, {}) if terms.spec.severity else None,
        )
        return [measurement]

"""The mean of scores over the range that the spec declares."""

import pyarrow as pa

from certify.evidence import records as evidence
from certify.evidence.statistics.base import Measurement, Statistic, Terms, statistic
from certify.stats.arrays import Floats, Mask
from certify.stats.mean import Scored
from certify.text import amount, plural


def scored_rows(records: pa.Table, scores: Floats, among: Mask, terms: Terms) -> Scored:
    scored, failed = (
        among & evidence.has_status(records, status)
        for status in (evidence.SCORED, evidence.FAILED)
    )
    try:
        return Scored.of(
            scores[scored], *terms.spec.span(terms.requirement.parameters), int(failed.sum())
        )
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
        return scored_rows(records, evidence.scores(records), evidence.asked(records), terms)

    def merge(self, first: Scored, second: Scored) -> Scored:
        return first + second

    def measure(self, partial: Scored, terms: Terms) -> list[Measurement]:
        if not partial.n:
            return [Measurement(None, None, 0, obstacles=["No row could be scored."])]
        limit = terms.requirement.limit
        outlook = limit and partial.outlook(terms.size, limit, terms.alpha)
        capped = isinstance(terms.spec.range[1], str) and partial.at_top
        notes = (
            [
                f"{plural(capped, 'row')} reached the cap of {amount(partial.high)}, so the "
                "uncapped mean may be higher."
            ]
            if capped
            else []
        )
        measurement = Measurement(
            partial.mean,
            partial.bounds(terms.alpha),
            partial.n,
            notes=notes,
            outlooks=[outlook],
            against=(True, {}) if terms.spec.severity else None,
        )
        return [measurement]

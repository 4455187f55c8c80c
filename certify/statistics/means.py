"""The mean of scores over the range that the spec declares."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats, Mask
from certify.bounds.mean import Scored
from certify.bounds.share import Bounds
from certify.bounds.weighted import Weighted, pooled
from certify.formats import descriptions
from certify.notices import Notice
from certify.scores.regression import absolute_error
from certify.statistics import records as evidence
from certify.statistics.base import FindingContext, Measurement, Statistic, statistic
from certify.statistics.sampling import Design, design


def scored_rows(
    scores: Floats, scored: Mask, unknown: Mask, sampled: Design | None, context: FindingContext
) -> Scored:
    """Summarize the scores of a batch's scored rows, beside its rows in doubt."""
    low, high = context.spec.span(context.requirement.parameters)
    try:
        found = Scored.of(scores[scored], low, high, int(unknown.sum()))
    except ValueError as error:
        raise evidence.BadEvidence(
            f"In the evidence of {context.requirement.id}, {error}."
        ) from error
    if sampled is None:
        return found
    shares, at = np.where(scored, (scores - low) / (high - low), np.nan), scored | unknown
    return replace(found, weighted=sampled.cell(at, shares[at]))


@dataclass(frozen=True)
class _Excess:
    """What a cap cuts off the errors of predicted numbers."""

    scored: float = 0.0
    seen: float = 0.0
    """The same over all rows with an error, among them those that have no unit."""
    labels: tuple[float, ...] = ()
    """The lowest and the highest true outcome of each batch."""
    unlabelled: tuple[Floats, ...] = ()
    """The predictions for the rows that have none."""
    weighted: Weighted | None = None
    """The scored rows' excess one by one, if they have weights or units."""

    @classmethod
    def of(cls, records: pa.Table, sampled: Design | None, context: FindingContext) -> "_Excess":
        if context.spec.score != absolute_error.__name__:
            return cls()
        predictions, labels = (records[name].to_numpy() for name in ("prediction", "label"))
        cap, known = context.spec.span(context.requirement.parameters)[1], labels[~np.isnan(labels)]
        excess = np.maximum(np.abs(predictions - labels) - cap, 0)
        scored = evidence.has_status(records, evidence.SCORED)
        return cls(
            float(np.nansum(excess[scored])),
            float(np.nansum(excess)),
            (known.min(), known.max()) if len(known) else (),
            (predictions[evidence.has_status(records, evidence.UNLABELLED)],),
            sampled and sampled.cell(scored, excess[scored]),
        )

    def __add__(self, other: "_Excess") -> "_Excess":
        return _Excess(
            self.scored + other.scored,
            self.seen + other.seen,
            self.labels + other.labels,
            self.unlabelled + other.unlabelled,
            pooled([self.weighted, other.weighted]),
        )

    def means(self, cap: float, n: int) -> tuple[float, float]:
        """Return what to add to the estimate, and to the upper bound."""
        if self.weighted is None:
            return self.scored / n, self.most(cap) / n
        share = self.weighted.heaviest / float(self.weighted.observations.weights.sum())
        mean = self.weighted.mean or 0.0
        return mean, mean + (self.most(cap) - self.scored) * share

    def most(self, cap: float) -> float:
        """Return the sum where each unlabelled row has the furthest of the known true outcomes."""
        if not self.labels:
            return self.seen
        predictions = np.concatenate(self.unlabelled)
        furthest = np.maximum(predictions - min(self.labels), max(self.labels) - predictions)
        return self.seen + float(np.nansum(np.maximum(furthest - cap, 0)))


Summed = tuple[Scored, _Excess]


@statistic
class Mean(Statistic[Summed]):
    """What a cap cuts off the errors is added to the estimate and to the upper bound."""

    description = descriptions.MEAN
    counts_rows = False
    averages = True

    def accumulate(self, records: pa.Table, context: FindingContext) -> Summed:
        scored, sampled = evidence.has_status(records, evidence.SCORED), design(records, context)
        return (
            scored_rows(
                evidence.scores(records), scored, evidence.unknown(records), sampled, context
            ),
            _Excess.of(records, sampled, context),
        )

    def merge(self, first: Summed, second: Summed) -> Summed:
        return first[0] + second[0], first[1] + second[1]

    def measure(self, partial: Summed, context: FindingContext) -> list[Measurement]:
        scored, excess = partial[0].displacing(context.displaced), partial[1]
        if scored.mean is None:
            return [Measurement(None, None, 0, obstacles=[Notice("nothing-scored")])]
        limit, (lower, upper) = context.requirement.limit, scored.bounds(context.alpha)
        cut_off, added = excess.means(scored.high, scored.n)
        room = limit and limit._replace(value=limit.value - added)
        capped = isinstance(context.spec.range[1], str) and scored.at_top
        code = "errors-reach-cap" if excess.labels else "capped"
        estimate, obstacles = scored.mean + cut_off, []
        if cut_off and limit and limit.holds(lower) and not limit.holds(estimate):
            obstacles.append(Notice("errors-beyond-cap", cap=scored.high))
        measurement = Measurement(
            estimate,
            Bounds(lower, upper + added),
            scored.n,
            obstacles=obstacles,
            notes=[Notice(code, rows=capped, cap=scored.high)] if capped else [],
            outlooks=[room and scored.outlook(context.size, room, context.alpha)],
            against=(True, {}) if context.spec.severity else None,
        )
        return [measurement.of_cells([scored.weighted])]

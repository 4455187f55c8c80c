"""The mean of scores over the range that the spec declares."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Floats, Mask
from certify.bounds.mean import Scored
from certify.bounds.share import Bounds
from certify.formats import descriptions
from certify.notices import Notice
from certify.scores.regression import absolute_error
from certify.statistics import records as evidence
from certify.statistics.base import FindingContext, Measurement, Statistic, statistic


def scored_rows(scores: Floats, unknown: Mask, context: FindingContext) -> Scored:
    """Summarize the scores of the scored rows, beside the number of rows in doubt."""
    try:
        return Scored.of(
            scores, *context.spec.span(context.requirement.parameters), int(unknown.sum())
        )
    except ValueError as error:
        raise evidence.BadEvidence(
            f"In the evidence of {context.requirement.id}, {error}."
        ) from error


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

    @classmethod
    def of(cls, records: pa.Table, context: FindingContext) -> "_Excess":
        if context.spec.score != absolute_error.__name__:
            return cls()
        predictions, labels = (records[name].to_numpy() for name in ("prediction", "label"))
        cap, known = context.spec.span(context.requirement.parameters)[1], labels[~np.isnan(labels)]
        excess = np.maximum(np.abs(predictions - labels) - cap, 0)
        return cls(
            float(np.nansum(excess[evidence.has_status(records, evidence.SCORED)])),
            float(np.nansum(excess)),
            (known.min(), known.max()) if len(known) else (),
            (predictions[evidence.has_status(records, evidence.UNLABELLED)],),
        )

    def __add__(self, other: "_Excess") -> "_Excess":
        return _Excess(
            self.scored + other.scored,
            self.seen + other.seen,
            self.labels + other.labels,
            self.unlabelled + other.unlabelled,
        )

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
        scores = evidence.scores(records)[evidence.has_status(records, evidence.SCORED)]
        return scored_rows(scores, evidence.unknown(records), context), _Excess.of(records, context)

    def merge(self, first: Summed, second: Summed) -> Summed:
        return first[0] + second[0], first[1] + second[1]

    def measure(self, partial: Summed, context: FindingContext) -> list[Measurement]:
        scored, excess = partial[0].displacing(context.displaced), partial[1]
        if not scored.n:
            return [Measurement(None, None, 0, obstacles=[Notice("nothing-scored")])]
        limit, (lower, upper) = context.requirement.limit, scored.bounds(context.alpha)
        added, cut_off = excess.most(scored.high) / scored.n, excess.scored / scored.n
        room = limit and limit._replace(value=limit.value - added)
        capped = isinstance(context.spec.range[1], str) and scored.at_top
        code = "errors-reach-cap" if excess.labels else "capped"
        estimate, obstacles = scored.total / scored.n + cut_off, []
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
        return [measurement]

"""The largest gap between outcomes and their probabilities, over bands of probability."""

from dataclasses import dataclass
from operator import add

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.calibration import Bins, Gaps, bin_edges
from certify.bounds.sample_size import Outlook, share_outlook
from certify.bounds.share import Bounds, Count
from certify.bounds.verdicts import Limit
from certify.formats import descriptions
from certify.formats.report import Group
from certify.notices import Notice
from certify.scores.batch import SIDES
from certify.scores.reliability import deciding_probability
from certify.statistics import records as evidence
from certify.statistics.base import FindingContext, Measurement, Statistic, least_known, statistic


@dataclass(frozen=True)
class _Binned:
    bins: Bins
    unanswered: int
    """The rows without a probability, which could be in any bin."""
    failed: int
    """Those of them that have a true outcome."""


@statistic
class EachBand(Statistic[_Binned]):
    """A row's score is its probability, and its part says whether the outcome came true."""

    description = descriptions.EACH_BAND
    better = "lower"
    counts_rows = False
    averages = True

    def accumulate(self, records: pa.Table, context: FindingContext) -> _Binned:
        (edges, _), probabilities = bin_edges(_threshold(context)), evidence.scores(records)
        if ((probabilities < 0) | (probabilities > 1)).any():
            raise evidence.BadEvidence(
                f"In the evidence of {context.requirement.id}, a score is no probability."
            )
        places, is_placed = edges[1:-1].searchsorted(probabilities, "right"), probabilities >= 0
        came_true = pc.equal(records["part"], SIDES[1]).fill_null(False).to_numpy()
        scored, unknown = evidence.has_status(records, evidence.SCORED), evidence.unknown(records)
        unitless = evidence.has_status(records, evidence.EXCLUDED) & is_placed
        unitless &= evidence.NO_UNIT in records.column_names and (
            records[evidence.NO_UNIT].fill_null(False).to_numpy()
        )
        stated, blank = np.nan_to_num(probabilities), unknown & is_placed
        each = (scored & came_true, scored & ~came_true, scored * stated, blank, blank * stated)
        size = len(edges) - 1
        return _Binned(
            Bins(*(np.bincount(places, own, size).astype(float) for own in (*each, unitless))),
            int((unknown & ~is_placed).sum()),
            int(evidence.has_status(records, evidence.FAILED).sum()),
        )

    def merge(self, first: _Binned, second: _Binned) -> _Binned:
        return _Binned(
            Bins(*map(add, first.bins, second.bins)),
            first.unanswered + second.unanswered,
            first.failed + second.failed,
        )

    def measure(self, partial: _Binned, context: FindingContext) -> list[Measurement]:
        bins, limit = partial.bins, context.requirement.limit
        if not (bins.events + bins.misses).any():
            return [Measurement(None, None, 0, obstacles=[Notice("nothing-scored")])]
        bands = context.requirement.parameters.get("bands")
        gaps = Gaps(
            bins if context.displaced else bins._replace(unitless=0 * bins.unitless),
            _threshold(context),
            bins.rows.sum() / (bands if isinstance(bands, int) else 10),
            unanswered=partial.unanswered + max(0, context.displaced - int(bins.unitless.sum())),
            displaced=context.displaced,
            alpha=context.alpha,
        )
        groups = {at: _describe(gaps, at, partial.failed, context) for at in gaps.partition()}
        worst = max(
            (at for at in groups if gaps.scored[at]),
            key=lambda at: (gaps.deciding[at], abs(gaps.estimates[at])),
        )
        estimate, reach = float(abs(gaps.estimates[worst])), gaps.reach * gaps.deciding
        lower, upper = max(0.0, float(gaps.shown.max())), float(reach.max())
        is_open = bool(limit and not limit.holds(upper))
        unsettled = [own for at, own in groups.items() if limit and not limit.holds(reach[at])]
        measurement = Measurement(
            estimate,
            Bounds(min(lower, estimate), max(upper, estimate)),
            int(gaps.scored[worst]),
            list(groups.values()),
            highest=groups[worst].group,
            short_group=least_known(unsettled) if unsettled else None,
            outlooks=[
                _outlook(gaps, at, partial.unanswered, context)
                for at in {*groups, int(reach.argmax())}
                if is_open and gaps.deciding[at]
            ],
        )
        return [measurement]


def _threshold(context: FindingContext) -> float | None:
    outcome, setup = context.requirement.parameters.get("outcome"), context.setup
    threshold = setup.target.decision_threshold
    if threshold is not None and setup.target.favorable_scores == "low":
        threshold = 1 - threshold + 2e-12  # A risk at the threshold itself is unfavorable.
    return deciding_probability(
        setup.outcomes, threshold, None if outcome is None else str(outcome)
    )


def _describe(gaps: Gaps, at: int, failed: int, context: FindingContext) -> Group:
    name = " to ".join(f"{gaps.edges[end] * 100:.8g}%" for end in gaps.bands[at])
    return Group(
        group={context.spec.part: name},
        n=int(gaps.scored[at]),
        count=None,
        rate=float(gaps.estimates[at]) if gaps.scored[at] else None,
        lower=float(gaps.lower[at]),
        upper=float(gaps.upper[at]),
        failed=failed,
    )


def _outlook(gaps: Gaps, at: int, unanswered: int, context: FindingContext) -> Outlook | None:
    """The band's share of events is held to its mean probability, plus or minus the limit."""
    limit, rows = context.requirement.limit, int(gaps.scored[at])
    if limit is None or not rows:
        return None
    own, stated = gaps.sums, float(gaps.sums.stated[at]) / rows
    doubted = int(own.unlabelled[at] + own.unitless[at]) + unanswered
    sides = (Limit("at_most", stated + limit.value), Limit("at_least", stated - limit.value))
    possible = [side for side in sides if 0 < side.value < 1] or [Limit("at_least", 1e-9)]
    side = possible[0 if gaps.estimates[at] >= 0 else -1]
    count = Count(int(own.events[at]), rows, doubted)
    return share_outlook(count, context.size, side, context.alpha, 2 * len(gaps.bands))

"""The largest gap between outcomes and their probabilities, over bands of probability."""

from dataclasses import replace
from operator import add
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from certify.bounds.calibration import Bands, Bins, CountedOutcomes, Gaps, Outcomes
from certify.bounds.outlooks import Outlook
from certify.bounds.share import Bounds
from certify.bounds.units import Design
from certify.bounds.weighted_calibration import Forecasts, WeightedOutcomes
from certify.formats import descriptions
from certify.formats.report import Group
from certify.notices import Notice
from certify.scores.batch import SIDES
from certify.scores.reliability import deciding_probability
from certify.statistics import mean_streams
from certify.statistics import records as evidence
from certify.statistics.base import FindingContext, Measurement, Statistic, least_known, statistic
from certify.statistics.codes import is_among
from certify.statistics.sampling import design_of_units


class _Binned(NamedTuple):
    bins: Bins
    unanswered: int
    """The rows without a probability, which could be in any bin."""
    failed: int
    """Those of them that have a true outcome."""
    rows: list[tuple[Forecasts, Design]]
    """The batches' rows one by one, if they have weights or units."""


@statistic
class EachBand(Statistic[_Binned]):
    """A row's score is its probability, and its part says whether the outcome came true."""

    description = descriptions.EACH_BAND
    stream = mean_streams.Calibration()
    better = "lower"
    counts_rows = False
    averages = True

    def accumulate(self, records: pa.Table, context: FindingContext) -> _Binned:
        bands, probabilities = Bands(_threshold(context)), evidence.scores(records)
        if ((probabilities < 0) | (probabilities > 1)).any():
            raise evidence.BadEvidence(
                f"In the evidence of {context.requirement.id}, a score is no probability."
            )
        places, is_placed = bands.places(probabilities), probabilities >= 0
        came_true = is_among(records["part"], [SIDES[1]])
        scored, unknown = evidence.has_status(records, evidence.SCORED), evidence.unknown(records)
        stated, blank = np.nan_to_num(probabilities), unknown & is_placed
        each = (scored & came_true, scored & ~came_true, scored * stated, blank, blank * stated)
        rows = []
        if sample := design_of_units(records, context):
            unitless = evidence.has_status(records, evidence.EXCLUDED)
            unitless &= evidence.NO_UNIT in records.column_names and (
                records[evidence.NO_UNIT].fill_null(False).to_numpy()
            )
            at = np.flatnonzero((scored | unknown) & (sample.weights > 0))
            outcomes = np.where(scored, came_true, np.nan)
            forecasts = Forecasts(probabilities[at], outcomes[at], probabilities[unitless])
            rows.append((forecasts, sample.taking(at)))
        return _Binned(
            Bins(*(bands.by_bin(places, own) for own in each)),
            int((unknown & ~is_placed).sum()),
            int(evidence.has_status(records, evidence.FAILED).sum()),
            rows,
        )

    def merge(self, first: _Binned, second: _Binned) -> _Binned:
        return _Binned(
            Bins(*map(add, first.bins, second.bins)),
            first.unanswered + second.unanswered,
            first.failed + second.failed,
            first.rows + second.rows,
        )

    def measure(self, partial: _Binned, context: FindingContext) -> list[Measurement]:
        outcomes, limit = _outcomes(partial, context), context.requirement.limit
        if not outcomes.scored.any():
            return [Measurement(None, None, 0, obstacles=[Notice("nothing-scored")])]
        bands = context.requirement.parameters.get("bands")
        gaps = Gaps(outcomes, bands if isinstance(bands, int) else 10, context.alpha)
        groups = {at: _describe(gaps, at, partial.failed, context) for at in gaps.partition()}
        worst = max(
            (at for at in groups if gaps.scored[at]),
            key=lambda at: (gaps.deciding[at], abs(gaps.estimates[at])),
        )
        estimate, reach = float(abs(gaps.estimates[worst])), gaps.reach * gaps.deciding
        lower, upper = max(0.0, float(gaps.shown.max())), float(reach.max())
        unsettled = [own for at, own in groups.items() if limit and not limit.holds(reach[at])]
        measurement = Measurement(
            estimate,
            Bounds(min(lower, estimate), max(upper, estimate)),
            int(gaps.scored[worst]),
            list(groups.values()),
            highest=groups[worst].group,
            short_group=least_known(unsettled) if unsettled else None,
            outlooks=[
                _outlook(outcomes, at, context)
                for at in {*groups, int(reach.argmax())}
                if gaps.deciding[at]
            ],
        )
        if isinstance(outcomes, WeightedOutcomes):
            effective, units = outcomes.sizes(worst)
            measurement = replace(measurement, effective_n=effective, units=units)
        return [measurement]


def _outcomes(partial: _Binned, context: FindingContext) -> Outcomes:
    bands = Bands(_threshold(context))
    if not partial.rows:
        return CountedOutcomes(bands, partial.bins, partial.unanswered)
    forecasts = Forecasts(*map(np.concatenate, zip(*(own for own, _ in partial.rows), strict=True)))
    sample = Design.joined([own for _, own in partial.rows])
    return WeightedOutcomes(bands, forecasts, sample, context.displaced)


def _threshold(context: FindingContext) -> float | None:
    outcome, setup = context.requirement.parameters.get("outcome"), context.setup
    threshold = setup.target.decision_threshold
    if threshold is not None and setup.target.score_side == "low":
        threshold = 1 - threshold + 2e-12  # A risk at the threshold itself is unfavorable.
    return deciding_probability(
        setup.outcomes, threshold, None if outcome is None else str(outcome)
    )


def _describe(gaps: Gaps, at: int, failed: int, context: FindingContext) -> Group:
    name = " to ".join(f"{gaps.edges[end] * 100:.8g}%" for end in gaps.bands[at])
    limit = context.requirement.limit
    return Group(
        group={context.spec.part: name},
        n=int(gaps.scored[at]),
        count=None,
        rate=float(gaps.estimates[at]) if gaps.scored[at] else None,
        lower=float(gaps.lower[at]),
        upper=float(gaps.upper[at]),
        failed=failed,
        misses=limit and not limit.holds(float(gaps.shown[at])),
    )


def _outlook(outcomes: Outcomes, at: int, context: FindingContext) -> Outlook | None:
    """The band's share of events is held to its mean probability, plus or minus the limit."""
    if (limit := context.requirement.limit) is None or not outcomes.scored[at]:
        return None
    stated = outcomes.stated(at)
    ends, parts = (stated - limit.value, stated + limit.value), 2 * len(outcomes.bands.all)
    return Outlook([outcomes.summary(at)], context.size, context.alpha, *ends, parts=parts)

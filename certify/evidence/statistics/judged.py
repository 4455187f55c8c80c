"""An error rate from a few judged rows, which were drawn with known probabilities."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.evidence import records as evidence
from certify.evidence.statistics.base import Measurement, Statistic, Terms
from certify.notices import Notice
from certify.stats.few_labels import FewLabels, lowest_probability
from certify.stats.share import Bounds

_COLUMNS = ["turn", "risk", "probability", "asked", "status", "score"]


class Standing(NamedTuple):
    """What the unbroken run of judgements shows."""

    estimate: float | None
    bounds: Bounds
    judgements: int
    used_up: bool


def standing(turns: pa.Table, rate: float, alpha: float, limit: float | None) -> Standing:
    """A row without an answer is an error for the upper bound, and none for the lower.

    The bounds are the tightest ever reached, so later judgements can carry the estimate past one.
    It then moves with the estimate: no rate passes a limit that it is seen to exceed.
    """
    turns = turns.sort_by("turn")
    if not np.array_equal(turns["turn"].to_numpy(), np.arange(len(turns))):
        raise ValueError("the turns have gaps or repeats")
    failed = evidence.has_status(turns, evidence.FAILED)
    errors = np.where(evidence.has_status(turns, evidence.SCORED), evidence.scores(turns), np.nan)
    risks, chances, asked = (turns[name].to_numpy() for name in ("risk", "probability", "asked"))
    floor = lowest_probability(rate)
    answered = FewLabels(*(part[~failed] for part in (risks, chances, asked, errors)), floor=floor)
    used_up, estimate = answered.rows == (~failed).sum(), answered.estimate
    if estimate is None:
        return Standing(None, Bounds(0.0, 1.0), 0, bool(used_up))
    each = [
        FewLabels(
            np.where(failed, taken, risks),
            chances,
            asked,
            np.where(failed, taken, errors),
            floor=floor,
        ).bounds(alpha, limit)
        for taken in ((0, 1) if failed.any() else (0,))
    ]
    best, worst = each[0], each[-1]
    bounds = Bounds(min(best.lower, estimate), max(worst.upper, estimate))
    return Standing(estimate, bounds, answered.labels, bool(used_up))


class JudgedShare(Statistic[pa.Table]):
    """It stands in for a spec's own statistic where an audit supplies the evidence."""

    name = "judged_share"

    def accumulate(self, records: pa.Table, terms: Terms) -> pa.Table:
        return records.select(_COLUMNS).filter(pc.is_valid(records["turn"]))

    def merge(self, first: pa.Table, second: pa.Table) -> pa.Table:
        return pa.concat_tables([first, second])

    def measure(self, partial: pa.Table, terms: Terms) -> list[Measurement]:
        rate, limit = (
            terms.setup.scoring[terms.requirement.id].judged_at_rate,
            terms.requirement.at_most,
        )
        assert rate is not None
        try:
            so_far = standing(partial, rate, terms.alpha, limit)
        except (ValueError, TypeError) as error:
            raise evidence.BadEvidence(
                f"The evidence of {terms.requirement.id} is malformed: {error}."
            ) from error
        if so_far.estimate is None:
            return [Measurement(None, None, 0, obstacles=[Notice("nothing-judged")])]
        obstacles = []
        if limit is not None and so_far.bounds.lower <= limit < so_far.bounds.upper:
            code = "sheet-used-up" if so_far.used_up else "judge-more"
            obstacles.append(Notice(code, judgements=so_far.judgements))
        return [
            Measurement(
                so_far.estimate,
                so_far.bounds,
                so_far.judgements,
                obstacles=obstacles,
                against=(True, {}),
            )
        ]

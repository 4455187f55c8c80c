"""An error rate from a few judged rows, which were drawn with known probabilities."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.evidence import records as evidence
from certify.evidence.statistics.base import Measurement, Statistic, Terms
from certify.stats.few_labels import FewLabels, lowest_probability
from certify.stats.share import Bounds
from certify.text import plural

_COLUMNS = ["turn", "risk", "probability", "asked", "status", "score"]


def judgements_so_far(turns: pa.Table, rate: float) -> FewLabels:
    """A row that the model gave no answer for is an error without anyone's judgement."""
    turns = turns.sort_by("turn")
    if not np.array_equal(turns["turn"].to_numpy(), np.arange(len(turns))):
        raise ValueError("the turns have gaps or repeats")
    errors = np.where(evidence.has_status(turns, evidence.SCORED), evidence.scores(turns), np.nan)
    errors[evidence.has_status(turns, evidence.FAILED)] = 1
    arrays = (turns[name].to_numpy() for name in ("risk", "probability", "asked"))
    return FewLabels(
        next(arrays), next(arrays), next(arrays), errors, floor=lowest_probability(rate)
    )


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
            so_far = judgements_so_far(partial, rate)
        except (ValueError, TypeError) as error:
            raise evidence.BadEvidence(
                f"The evidence of {terms.requirement.id} is malformed: {error}."
            ) from error
        if so_far.estimate is None:
            return [
                Measurement(
                    None, None, 0, obstacles=["The first row of the audit's sheet is not judged."]
                )
            ]
        obstacles = []
        if limit is not None and so_far.settle(limit, terms.alpha).verdict == "inconclusive":
            way = (
                "Judge more of the sheet, from the top."
                if so_far.rows < len(partial)
                else "The sheet is used up."
            )
            obstacles.append(
                f"After {plural(so_far.labels, 'judgement')} in an unbroken run, it is not "
                f"settled. {way}"
            )
        bounds = Bounds(*so_far.bounds(terms.alpha, limit))
        return [
            Measurement(
                so_far.estimate, bounds, so_far.labels, obstacles=obstacles, against=(True, {})
            )
        ]

"""How well the scores rank the rows of one part above those of the other."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from certify.bounds.concordance import EITHER, NEGATIVE, POSITIVE, Concordance, Ranked
from certify.bounds.outlooks import cell_outlook
from certify.bounds.units import Design
from certify.formats import descriptions
from certify.notices import Notice
from certify.scores.batch import SIDES
from certify.statistics import mean_streams
from certify.statistics import records as evidence
from certify.statistics.base import FindingContext, Measurement, Statistic, statistic
from certify.statistics.codes import is_among
from certify.statistics.sampling import design_of_units


class _Rankings(NamedTuple):
    """The batches' rows. Those of a plain sample are counted by their score."""

    rows: list[Ranked]
    samples: list[Design]
    """Their units and weights, if they have any."""
    ungrouped: int


@statistic
class Ranking(Statistic[_Rankings]):
    """A row could be on either side if it lacks its true outcome, or its group."""

    description = descriptions.CONCORDANCE
    stream = mean_streams.Rankings()
    counts_rows = False

    def accumulate(self, records: pa.Table, context: FindingContext) -> _Rankings:
        asked, scores = evidence.asked(records), evidence.scores(records)
        negative, positive = (asked & is_among(records["part"], [side]) for side in SIDES)
        if (asked & ~negative & ~positive).any():
            raise evidence.BadEvidence(
                f"The evidence of {context.requirement.id} lacks rows' parts."
            )
        ungrouped = np.zeros(len(records), dtype=bool)
        for name in evidence.status_columns(records)[1:]:
            ungrouped |= is_among(records[name], [evidence.NO_GROUP])
        either = evidence.has_status(records, evidence.UNLABELLED)
        if not context.setup.scheme.conditions.exclude_unknown_groups:
            either = either | ungrouped
        if (sample := design_of_units(records, context)) is None:
            tally = Ranked.tally(scores[positive], scores[negative], int(either.sum()))
            return _Rankings([tally], [], int(ungrouped.sum()))
        at = np.flatnonzero(asked | either)
        sides = np.where(either, EITHER, np.where(positive, POSITIVE, NEGATIVE))
        rows = Ranked(scores[at], sides[at], np.ones(len(at)))
        return _Rankings([rows], [sample.taking(at)], int(ungrouped.sum()))

    def merge(self, first: _Rankings, second: _Rankings) -> _Rankings:
        rows, samples = first.rows + second.rows, first.samples + second.samples
        return _Rankings(rows, samples, first.ungrouped + second.ungrouped)

    def measure(self, partial: _Rankings, context: FindingContext) -> list[Measurement]:
        rows = Ranked(*map(np.concatenate, zip(*partial.rows, strict=True)))
        n = round(rows.counts @ (np.isfinite(rows.scores) & (rows.sides != EITHER)))
        ungrouped, notes = partial.ungrouped, []
        if ungrouped and context.setup.scheme.conditions.exclude_unknown_groups:
            ungrouped, notes = 0, [Notice("ranked-without-ungrouped", rows=ungrouped)]
        elif ungrouped:
            notes = [Notice("ranked-with-ungrouped", rows=ungrouped)]
        if partial.samples:
            found = Concordance.of_units(rows, Design.joined(partial.samples), context.displaced)
        else:
            found = Concordance.of_tally(rows)
        if found is None:
            return [Measurement(None, None, n, obstacles=[Notice("nothing-to-rank")])]
        limit = context.requirement.limit
        return [
            Measurement(
                found.estimate,
                found.bounds(context.alpha),
                n,
                notes=notes,
                would_help=["groups-missing-at-random"] if ungrouped else [],
                outlooks=[
                    limit and cell_outlook(found.summary, context.size, limit, context.alpha)
                ],
                effective_n=found.effective if partial.samples else None,
                units=found.units if partial.samples else None,
            )
        ]

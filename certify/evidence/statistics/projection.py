"""A share in another population: each part's own share, weighted by its size there."""

import numpy as np

from certify.evidence.statistics.base import Measurement, Terms, statistic
from certify.evidence.statistics.tallies import Cell, Columns, Tally, Tallying, cells
from certify.notices import Notice
from certify.scores.projection import MOST_WEIGHT
from certify.stats.concordance import hoeffding_bounds
from certify.stats.mean import Scored
from certify.stats.share import Bounds


@statistic
class ProjectedShare(Tallying):
    """What the test data does not cover is taken in the worst way by each bound."""

    name = "projected_share"
    better = "lower"

    def groupings(self, terms: Terms) -> list[Columns]:
        return [("part",)]

    def measure(self, partial: Tally, terms: Terms) -> list[Measurement]:
        found, shares = cells(partial, ("part",), terms), terms.scoring.weights
        parts = {name: found.get((name,), Cell()) for name in shares}
        rows = sum(cell.count.total for cell in parts.values())
        covered = {
            name: cell
            for name, cell in parts.items()
            if cell.scored and shares[name] * rows <= MOST_WEIGHT * cell.count.total
        }
        groups = [
            cell.describe({terms.spec.part: name}, terms.alpha, name not in covered).model_copy(
                update={"weight": shares[name]}
            )
            for name, cell in parts.items()
        ]
        share = min(1.0, sum(shares[name] for name in covered))
        if not share:
            return [Measurement(None, None, 0, groups, obstacles=[Notice("real-use-not-covered")])]
        totals = np.array([cell.count.most[1] for cell in covered.values()], dtype=float)
        weights = np.array([shares[name] for name in covered]) * totals.sum() / totals

        def scored(events: list[int]) -> Scored:
            counts = np.append(events, totals.sum() - sum(events))
            return Scored.of(np.append(weights, 0.0), 0.0, float(weights.max()), rows=counts)

        best = scored([cell.count.least[0] for cell in covered.values()])
        worst = scored([cell.count.most[0] for cell in covered.values()])
        estimate = sum(shares[name] * cell.events / cell.scored for name, cell in covered.items())
        real = terms.scoring.weighed_rows
        alpha = terms.alpha / 2 if real else terms.alpha  # The shares are then a sample too.
        in_mix = Bounds(best.bounds(alpha).lower, min(1.0, worst.bounds(alpha).upper + 1 - share))
        lower, upper = hoeffding_bounds(in_mix, real, alpha) if real else in_mix
        limit = terms.requirement.limit
        room = limit and limit._replace(value=limit.value - (1 - share) - (upper - in_mix.upper))
        outlook = room and worst.outlook(terms.size, room, alpha)
        obstacles = []
        if limit and outlook and outlook.verdict == "fail" and limit.holds(best.mean or 0):
            is_few = upper - in_mix.upper > 1 - share
            obstacles.append(Notice("too-few-real-rows" if is_few else "real-use-not-covered"))
        is_whole = share > 1 - 1e-9
        measurement = Measurement(
            estimate / share,
            Bounds(min(lower, estimate / share), max(upper, estimate / share)),
            sum(cell.scored for cell in covered.values()),
            groups,
            obstacles=obstacles,
            notes=[] if is_whole else [Notice("real-use-partly-covered", share=1 - share)],
            remarks=[Notice("real-use-covered")] if is_whole else [],
            outlooks=[outlook],
        )
        return [measurement]

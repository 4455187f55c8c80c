"""A share in another population: each part's own share, weighted by its size there."""

import numpy as np

from certify.evidence.statistics.base import Measurement, Terms, statistic
from certify.evidence.statistics.tallies import Cell, Columns, Tally, Tallying, cells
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
        found, shares = cells(partial, ("part",)), terms.scoring.weights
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
            return [Measurement(None, None, 0, groups, obstacles=[_uncovered(1.0)])]
        totals = np.array([cell.count.total for cell in covered.values()], dtype=float)
        weights = np.array([shares[name] for name in covered]) * totals.sum() / totals

        def scored(events: list[int]) -> Scored:
            counts = np.append(events, totals.sum() - sum(events))
            return Scored.of(np.append(weights, 0.0), 0.0, float(weights.max()), rows=counts)

        best = scored([cell.events for cell in covered.values()])
        worst = scored([cell.events + cell.failed for cell in covered.values()])
        estimate = sum(shares[name] * cell.events / cell.scored for name, cell in covered.items())
        real = terms.scoring.weighed_rows
        alpha = terms.alpha / 2 if real else terms.alpha  # The shares are then a sample too.
        in_mix = Bounds(best.bounds(alpha).lower, min(1.0, worst.bounds(alpha).upper + 1 - share))
        lower, upper = hoeffding_bounds(in_mix, real, alpha) if real else in_mix
        most = terms.setup.scheme.conditions.max_unlabelled
        thin = any(shares[n] and c.unlabelled > most * c.rows for n, c in covered.items())
        limit = terms.requirement.limit
        room = limit and limit._replace(value=limit.value - (1 - share) - (upper - in_mix.upper))
        outlook = room and worst.outlook(terms.size, room, alpha)
        obstacles = [f"Over {most * 100:g}% of one {terms.spec.part} has no true outcome."] * thin
        if limit and outlook and outlook.verdict == "fail" and limit.holds(best.mean or 0):
            obstacles.append(
                "The rows of real use are too few to tell. Supply more as deployment_data."
                if upper - in_mix.upper > 1 - share
                else "Too much of real use is not covered. Supply test rows like it."
            )
        is_whole = share > 1 - 1e-9
        measurement = Measurement(
            estimate / share,
            Bounds(min(lower, estimate / share), max(upper, estimate / share)),
            sum(cell.scored for cell in covered.values()),
            groups,
            obstacles=obstacles,
            notes=[] if is_whole else [_uncovered(1 - share)],
            remarks=["The test data covers all of real use."] if is_whole else [],
            outlooks=[outlook],
        )
        return [measurement]


def _uncovered(missing: float) -> str:
    shown = "under 0.1%" if missing < 0.001 else f"{missing:.1%}"
    return (
        f"The test data does not cover {shown} of real use. The upper bound takes all of that as "
        "wrong, and the estimate leaves it out."
    )

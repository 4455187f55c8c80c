"""A share in another population: each part's own share, weighted by its size there."""

import math
from collections.abc import Iterator, Sequence

from scipy.special import ndtri

from certify.bounds.concordance import hoeffding_bounds
from certify.bounds.sample_size import Outlook, normal_outlook
from certify.bounds.share import Bounds, Count, weighted_bounds
from certify.bounds.verdicts import Limit
from certify.formats import descriptions
from certify.notices import Notice
from certify.statistics.base import (
    Cell,
    Columns,
    FindingContext,
    Measurement,
    Tally,
    Tallying,
    cells,
    statistic,
)


@statistic
class ProjectedShare(Tallying):
    """Each part's own share, weighted by its size in real use.

    Each bound takes in the worst way what the test data does not cover, and the rows in doubt. A
    row whose group is not recorded could be in any part.
    """

    description = descriptions.PROJECTED_SHARE
    better = "lower"

    def groupings(self, context: FindingContext) -> list[Columns]:
        return [("part",)]

    def measure(self, partial: Tally, context: FindingContext) -> list[Measurement]:
        found, weights = cells(partial, ("part",), context), context.scoring.weights
        strays = 0 if "groups-missing-at-random" in context.assumed else _ungrouped(partial)
        ungrouped = found[(None,)] if strays else Cell()
        parts = {name: found.get((name,), Cell()).with_strays([ungrouped]) for name in weights}
        groups = [
            cell.describe({context.spec.part: name}, context.alpha, not cell.scored).model_copy(
                update={"weight": weights[name]}
            )
            for name, cell in parts.items()
        ]
        counts = [cell.count for cell in parts.values() if cell.scored]
        shares = [weights[name] for name, cell in parts.items() if cell.scored]
        if not (covered := min(1.0, sum(shares))):
            return [Measurement(None, None, 0, groups, obstacles=[Notice("real-use-not-covered")])]
        estimate = sum(s * c.events / c.n for s, c in zip(shares, counts, strict=True)) / covered

        real = context.scoring.weighed_rows
        alpha = context.alpha / 2 if real else context.alpha  # The shares are then a sample too.
        in_mix = weighted_bounds(counts, shares, alpha)
        lower, upper = hoeffding_bounds(in_mix, real, alpha) if real else in_mix
        obstacles, outlook = [], None
        if limit := context.requirement.limit:
            uncovered, unsampled = 1 - covered, upper - in_mix.upper
            room = limit._replace(value=limit.value - uncovered - unsampled)
            if limit.holds(estimate) and not room.holds(estimate * covered):
                code = "too-few-real-rows" if unsampled > uncovered else "real-use-not-covered"
                obstacles.append(Notice(code))
            outlook = _outlook(counts, shares, room if limit.holds(estimate) else limit, context)

        is_whole = covered > 1 - 1e-9
        measurement = Measurement(
            estimate,
            Bounds(min(lower, estimate), max(upper, estimate)),
            sum(count.n for count in counts),
            groups,
            obstacles=obstacles,
            notes=list(_notes(0 if is_whole else 1 - covered, strays, context)),
            remarks=[Notice("real-use-covered")] if is_whole else [],
            would_help=["groups-missing-at-random"] if strays else [],
            outlooks=[outlook],
        )
        return [measurement]


def _ungrouped(tally: Tally) -> int:
    return sum(
        rows
        for (_, (part,), status, _), rows in tally.items()
        if part is None and status not in ("excluded", "not_applicable")
    )


def _notes(uncovered: float, strays: int, context: FindingContext) -> Iterator[Notice]:
    if uncovered:
        yield Notice("real-use-partly-covered", share=max(0.001, round(uncovered, 3)))
    if strays:
        attributes = list(context.setup.target.deployment_mix)
        yield Notice("rows-without-group", rows=strays, attributes=attributes)


def _outlook(
    counts: Sequence[Count], shares: Sequence[float], limit: Limit, context: FindingContext
) -> Outlook | None:
    if context.displaced:
        return None
    rows, pairs = sum(count.n for count in counts), list(zip(shares, counts, strict=True))
    least = sum(share * count.least[0] / count.least[1] for share, count in pairs)
    most = sum(share * count.most[0] / count.most[1] for share, count in pairs)
    spread = math.sqrt(rows * sum(s**2 * c.events * (c.n - c.events) / c.n**3 for s, c in pairs))
    unseen = rows * sum(share / count.n for share, count in pairs)  # One more event in each part.
    alpha = context.alpha / 2 if context.scoring.weighed_rows else context.alpha
    reach = float(ndtri(1 - alpha)) * spread, unseen
    return normal_outlook(Bounds(least, most), limit, spread, reach, rows / context.size)

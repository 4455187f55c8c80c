"""A share in another population: each part's own share, weighted by its size there."""

from collections.abc import Iterator
from dataclasses import replace

from certify.bounds.outlooks import cell_outlook
from certify.bounds.projection import Projection
from certify.bounds.share import Bounds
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
        counts = {name: cell.count for name, cell in parts.items() if cell.count.rate is not None}
        groups = [
            cell.describe({context.spec.part: name}, context.alpha, name not in counts).model_copy(
                update={"weight": weights[name]}
            )
            for name, cell in parts.items()
        ]
        if not (used := [name for name in counts if weights[name]]):
            return [Measurement(None, None, 0, groups, obstacles=[Notice("real-use-not-covered")])]
        shares, real = [weights[name] for name in used], context.scoring.weighed_rows
        projected = Projection([counts[name] for name in used], shares, real or 0)
        estimate, covered = projected.estimate, projected.covered
        lower, upper = projected.bounds(context.alpha)

        obstacles, outlook = [], None
        if limit := context.requirement.limit:
            uncovered, unsampled = 1 - covered, projected.unsampled(context.alpha)
            at_best = min(upper, estimate * covered + uncovered + unsampled)
            if limit.holds(estimate) and not limit.holds(at_best):
                code = "too-few-real-rows" if unsampled > uncovered else "real-use-not-covered"
                obstacles.append(Notice(code))
            room = limit._replace(
                value=limit.value - unsampled * (1 if limit.holds(estimate) else -1)
            )
            outlook = cell_outlook(projected.summary, context.size, room, context.alpha)

        is_whole = covered > 1 - 1e-9
        measurement = Measurement(
            estimate,
            Bounds(min(lower, estimate), max(upper, estimate)),
            sum(count.n for count in counts.values()),
            groups,
            obstacles=obstacles,
            notes=list(_notes(0 if is_whole else 1 - covered, strays, context)),
            remarks=[Notice("real-use-covered")] if is_whole else [],
            would_help=["groups-missing-at-random"] if strays else [],
            outlooks=[outlook],
        )
        measurement = measurement.of_cells(counts[name].weighted for name in used)
        return [replace(measurement, effective_n=projected.effective)]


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

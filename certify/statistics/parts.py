"""One figure for each of several parts that may overlap, such as slices. The worst one decides.

A pass needs every part to pass, so only the bound that declares a failure shares α among them.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from certify.bounds.mean import Scored
from certify.bounds.outlooks import Outlook, share_outlook
from certify.bounds.share import Bounds, Count, share_bounds
from certify.bounds.verdicts import Limit
from certify.formats import descriptions
from certify.formats.report import Group, GroupValues
from certify.notices import Notice
from certify.statistics import mean_streams, streams
from certify.statistics import records as evidence
from certify.statistics.base import (
    FindingContext,
    Measurement,
    Statistic,
    least_known,
    marked,
    statistic,
)
from certify.statistics.codes import is_among
from certify.statistics.means import scored_rows
from certify.statistics.sampling import design


@dataclass(frozen=True)
class _Part:
    scores: Scored
    """Every row in doubt is among its unknown ones."""
    failed: int
    ungrouped: int


Parts = dict[str, _Part]


class _Each(Statistic[Parts]):
    @abstractmethod
    def _own_bounds(self, part: Scored, alpha: float) -> Bounds: ...

    @abstractmethod
    def _outlook(
        self, part: Scored, context: FindingContext, limit: Limit, parts: int
    ) -> Outlook | None: ...

    def _figure(self, part: Scored) -> float:
        return part.mean or 0.0

    def _bounds(self, part: Scored, to_pass: float, to_fail: float, higher: bool) -> Bounds:
        first, second = (to_pass, to_fail) if higher else (to_fail, to_pass)
        return Bounds(self._own_bounds(part, first).lower, self._own_bounds(part, second).upper)

    def accumulate(self, records: pa.Table, context: FindingContext) -> Parts:
        parts, sampled = {}, design(records, context)
        for name, scores in evidence.each(records):
            status = evidence.part_status(records, name)
            scored, failed, unlabelled, ungrouped = (
                ~np.isnan(scores) & is_among(status, [word])
                for word in ("scored", "failed", "unlabelled", evidence.NO_GROUP)
            )
            known = scored_rows(scores, scored, failed | unlabelled | ungrouped, sampled, context)
            parts[name] = _Part(known, int(failed.sum()), int(ungrouped.sum()))
        return parts

    def merge(self, first: Parts, second: Parts) -> Parts:
        return {
            name: _Part(
                part.scores + second[name].scores,
                part.failed + second[name].failed,
                part.ungrouped + second[name].ungrouped,
            )
            for name, part in first.items()
        }

    def measure(self, partial: Parts, context: FindingContext) -> list[Measurement]:
        word, alpha, higher = context.spec.part, context.alpha, context.spec.better == "higher"
        parts = {name: part.scores.displacing(context.displaced) for name, part in partial.items()}
        groups = {
            name: self._describe({word: name}, part, partial[name].failed, alpha)
            for name, part in parts.items()
        }
        if not (scored := [name for name, part in parts.items() if part.mean is not None]):
            obstacle = Notice("no-parts", part=word)
            return [Measurement(None, None, 0, list(groups.values()), obstacles=[obstacle])]
        empty = [name for name in parts if name not in scored]
        obstacles = [Notice("empty-parts", part=word, names=empty)] if empty else []
        notes = [
            Notice("rows-without-part", rows=part.ungrouped, part=word, name=name)
            for name, part in partial.items()
            if part.ungrouped
        ]
        pick = min if higher else max
        worst = pick(scored, key=lambda name: self._figure(parts[name]))
        bounds = {n: self._bounds(p, alpha, alpha / len(parts), higher) for n, p in parts.items()}
        groups = {name: marked(group, bounds[name], context) for name, group in groups.items()}
        limit = context.requirement.limit
        unsettled = [
            groups[name] for name in parts if limit and not all(map(limit.holds, bounds[name]))
        ]
        measurement = Measurement(
            self._figure(parts[worst]),
            Bounds(*map(pick, zip(*bounds.values(), strict=True))),
            parts[worst].n,
            list(groups.values()),
            lowest=groups[worst].group if higher else None,
            highest=None if higher else groups[worst].group,
            short_group=least_known(unsettled) if unsettled else None,
            obstacles=obstacles,
            notes=notes,
            would_help=["groups-missing-at-random"] if notes else [],
            outlooks=[
                limit and self._outlook(p, context, limit, len(parts)) for p in parts.values()
            ],
        ).of_cells([parts[worst].weighted])
        against = (not higher, {evidence.EACH + worst: float(not higher)})
        return [measurement if self.averages else replace(measurement, against=against)]

    def _describe(self, values: GroupValues, part: Scored, failed: int, alpha: float) -> Group:
        lower, upper = self._own_bounds(part, alpha)
        return Group(
            group=values,
            n=part.n,
            units=part.weighted.units if part.weighted else None,
            count=None if self.averages else round(part.total),
            rate=part.mean,
            lower=lower,
            upper=upper,
            failed=failed,
        )


def _count(part: Scored) -> Count:
    return Count(
        round(part.total), part.n, part.unknown, displaced=part.displaced, weighted=part.weighted
    )


@statistic
class EachShare(_Each):
    description = descriptions.EACH_SHARE
    stream = streams.PartShares()

    def _own_bounds(self, part: Scored, alpha: float) -> Bounds:
        return share_bounds(_count(part), alpha)

    def _outlook(
        self, part: Scored, context: FindingContext, limit: Limit, parts: int
    ) -> Outlook | None:
        return share_outlook(_count(part), context.size, limit, context.alpha, parts)


@statistic
class EachMean(_Each):
    description = descriptions.EACH_MEAN
    stream = mean_streams.PartMeans()
    counts_rows = False
    averages = True

    def _own_bounds(self, part: Scored, alpha: float) -> Bounds:
        return part.bounds(alpha)

    def _outlook(
        self, part: Scored, context: FindingContext, limit: Limit, parts: int
    ) -> Outlook | None:
        return part.outlook(context.size, limit, context.alpha, parts)


@statistic
class EachBias(EachMean):
    """How far a mean lies from 0, on either side."""

    description = descriptions.EACH_BIAS
    stream = mean_streams.PartBiases()
    better = "lower"

    def _figure(self, part: Scored) -> float:
        return abs(part.mean or 0.0)

    def _bounds(self, part: Scored, to_pass: float, to_fail: float, higher: bool) -> Bounds:
        sure, wide = part.bounds(to_fail / 2), part.bounds(to_pass)
        return Bounds(max(0.0, sure.lower, -sure.upper), max(-wide.lower, wide.upper))

    def _outlook(
        self, part: Scored, context: FindingContext, limit: Limit, parts: int
    ) -> Outlook | None:
        below = part.outlook(context.size, Limit("at_least", -limit.value), context.alpha)
        above = part.outlook(context.size, limit, context.alpha, 2 * parts)
        return above._replace(at_least=below.at_least)

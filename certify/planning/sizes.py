"""The size at which all requirements pass together, with and without oversampling."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from certify.bounds.outlooks import Name
from certify.bounds.prospects import Oversampling
from certify.bounds.sample_size import POWER, smallest_size
from certify.bounds.shrinkage import shrunk_sizes
from certify.formats.planning import PlannedGroup, PlannedRequirement, PlannedSample, SamplePlan
from certify.formats.scheme import Conditions
from certify.planning.needs import Need
from certify.text import joined, plural

_WORTHWHILE = 0.9
"""Oversampling is shown if it needs at most this share of the rows."""
_UNSURE = 0.9
_MAX_DESIGNS = 8

Shares = Mapping[Name, float]


class Basis(NamedTuple):
    """What a pilot or stated rates give a plan."""

    needs: list[Need]
    rows_per_unit: float | None
    notes: list[str]

    def units(self, rows: float | None) -> int | None:
        return math.ceil(rows / self.rows_per_unit) if rows and self.rows_per_unit else None


def sample_plan(basis: Basis, conditions: Conditions) -> SamplePlan:
    """Return the plan. Where some requirements have no size, its samples are for the others."""
    requirements = [_planned(need, basis) for need in basis.needs]
    sized = [need for need in basis.needs if need.rows]
    least = max((need.rows or 1 for need in sized), default=1)
    rows = smallest_size(partial(_power, sized, None), least) if sized else None
    proportional = oversampled = None
    if rows:
        divisions = _divisions(sized)
        groups = [_group(*item, rows, basis) for shares in divisions for item in shares.items()]
        proportional = PlannedSample(
            rows_needed=rows, units_needed=basis.units(rows), groups=groups
        )
        oversampled = _oversampled(sized, divisions, rows, basis, conditions)
    total = None if any(item.reasons for item in requirements) else rows
    return SamplePlan(
        rows_needed=total,
        units_needed=basis.units(total),
        requirements=requirements,
        proportional=proportional,
        oversampled=oversampled,
        notes=[*_notes(requirements, sized, rows, conditions), *basis.notes],
    )


def _planned(need: Need, basis: Basis) -> PlannedRequirement:
    return PlannedRequirement(
        requirement=need.requirement,
        rows_needed=need.rows,
        units_needed=basis.units(need.rows),
        status=need.status,
        chance_met=need.chance_met,
        reasons=need.reasons,
    )


def _power(needs: Sequence[Need], oversampling: Oversampling | None, rows: int) -> float:
    return math.prod(need.power(rows, oversampling) for need in needs)


def _divisions(needs: Sequence[Need]) -> list[Shares]:
    """For each set of attributes that is compared, its groups' shares of the rows."""
    found: dict[tuple[str, ...], Shares] = {}
    for need in needs:
        compared = [item for item in need.outlooks if item.groups]
        for kind in dict.fromkeys(item.kind for item in compared):
            first, *others = (item for item in compared if item.kind == kind)
            summed: dict[Name, float] = {}
            for name, share in (group for item in (first, *others) for group in item.groups):
                summed[name] = summed.get(name, 0.0) + share
            shares = np.array(list(summed.values()))
            if not first.is_stated:
                shares = shrunk_sizes(shares * first.rows)[0] / first.rows
            attributes = tuple(dict(first.groups[0][0]))
            found.setdefault(attributes, dict(zip(summed, shares.tolist(), strict=True)))
    return list(found.values())


def _designs(shares: Shares) -> Iterator[Oversampling]:
    """Each raises the small groups to one size. The first makes all groups equal."""
    known = {name: share for name, share in shares.items() if None not in dict(name).values()}
    rest = max(0.0, 1 - sum(known.values()))
    largest, smallest = max(known.values()), min(known.values())
    steps = min(_MAX_DESIGNS, round(2 * math.log2(largest / smallest)))
    for floor in np.geomspace(largest, smallest, steps, endpoint=False).tolist():
        total = rest + sum(max(share, floor) for share in known.values())
        gains = {name: max(1.0, floor / share) / total for name, share in known.items()}
        effect = rest * total + sum(share / gains[name] for name, share in known.items())
        yield Oversampling(gains, 1 / total, effect)


def _oversampled(
    needs: Sequence[Need],
    divisions: Sequence[Shares],
    rows: int,
    basis: Basis,
    conditions: Conditions,
) -> PlannedSample | None:
    best, most = None, int(rows * _WORTHWHILE)
    for shares in divisions:
        for design in _designs(shares):
            power = partial(_power, needs, design)
            if most < conditions.min_rows or power(most) < POWER:
                continue
            size = smallest_size(power, conditions.min_rows)
            if size and size <= most:
                best, most = (size, shares, design), size - 1
    if best is None:
        return None
    size, shares, design = best
    groups = [
        _group(name, shares[name] * gain, size, basis, round(design.others / gain, 6))
        for name, gain in design.gains.items()
    ]
    return PlannedSample(rows_needed=size, units_needed=basis.units(size), groups=groups)


def _group(
    name: Name, share: float, rows: int, basis: Basis, weight: float | None = None
) -> PlannedGroup:
    return PlannedGroup(
        group=dict(name),
        share=round(share, 6),
        rows_needed=max(1, round(share * rows)),
        units_needed=basis.units(max(1, round(share * rows))),
        weight=weight,
    )


def _notes(
    requirements: Sequence[PlannedRequirement],
    sized: Sequence[Need],
    rows: int | None,
    conditions: Conditions,
) -> Iterator[str]:
    if sized and rows is None:
        names = joined((need.requirement for need in sized if need.sample), 30)
        yield (
            f"Each requirement has a size, but all together have no chance of {POWER:.0%}. The "
            f"scheme would have to raise the sample of {names}."
        )
    if rows == conditions.min_rows > 1:
        yield f"The scheme asks for at least {plural(rows, 'row')}."
    if conditions.min_audited:
        yield f"The scheme also needs an audit of {plural(conditions.min_audited, 'pick')}."
    for item in requirements:
        if item.rows_needed and item.chance_met is not None and item.chance_met < _UNSURE:
            yield (
                f"The pilot leaves a chance of {1 - item.chance_met:.0%} that the model misses the "
                f"limit of {item.requirement}. Its size holds if it does not. A larger pilot would "
                "tell more."
            )

"""Which groups a finding covers, and what stands in the way of judging them.

No group vanishes unless an assumption says so. Rows whose group is not recorded are assigned to
the known groups in the way that is worst for each bound. They may also be a group of their own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from certify.dataset.attributes import SMALL_SHARE
from certify.formats.report import GroupValues
from certify.formats.scheme import Conditions
from certify.notices import Notice
from certify.notices.wording import AssumptionId
from certify.statistics.base import Cell, FindingContext, Measurement
from certify.tables.spelling import loose_key

MAX_COMPARED = 2000


class Member(NamedTuple):
    values: GroupValues
    cell: Cell
    reach: int = 0
    """Its rows, with those of unknown group that may be its own."""

    @property
    def is_known(self) -> bool:
        return None not in self.values.values()

    @property
    def mass(self) -> float:
        """With weights or units, what its cases weigh together. Else 0."""
        side = self.cell.weighted.high if self.cell.weighted else None
        return 0.0 if side is None else float(side.weights @ side.counts)

    def may_be(self, other: "Member") -> bool:
        return all(value in (None, other.values[name]) for name, value in self.values.items())


Judge = Callable[[Sequence[Member]], str | None]
"""Gives the verdict on some groups, by the bounds alone."""


@dataclass(frozen=True)
class Coverage:
    """The groups of one set of attributes."""

    names: Sequence[str]
    members: Sequence[Member]
    kept: Sequence[Member]
    """The known groups that must pass, each with the strays that may be its own."""
    strays: Sequence[Member]
    """The rows of unknown group, unless an assumption leaves them out."""
    would_help: Sequence[AssumptionId]

    @staticmethod
    def strays_among(members: Sequence[Member], context: FindingContext) -> list[Member]:
        conditions = context.setup.scheme.conditions
        ignores = conditions.exclude_unknown_groups or "groups-missing-at-random" in context.assumed
        return [] if ignores else [member for member in members if not member.is_known]

    @classmethod
    def of(
        cls, names: Sequence[str], members: Sequence[Member], context: FindingContext, judge: Judge
    ) -> "Coverage":
        conditions, total = context.setup.scheme.conditions, sum(m.cell.rows for m in members)
        strays = cls.strays_among(members, context)
        known = [_with_strays(member, strays) for member in members if member.is_known]
        mass = sum(member.mass for member in members)

        def size(member: Member) -> tuple[GroupValues, int, Conditions, float]:
            """A group is no small share of the data if it is none of the weights or the units."""
            whole = min(total, member.reach * mass / member.mass) if member.mass else total
            return _own(member, names), member.reach, conditions, whole

        kept = [member for member in known if not is_excluded(*size(member))]
        large = [member for member in kept if not _is_small(*size(member))]
        would_help: list[AssumptionId] = ["groups-missing-at-random"] if strays else []
        if len(large) < len(kept) and "small-groups-not-covered" not in context.assumed:
            would_help.append("small-groups-not-covered")
        elif len(large) < len(kept) and judge(kept) != "fail":
            kept = large
        return cls(names, members, kept, strays, would_help)

    @cached_property
    def _covered(self) -> set[tuple[str | None, ...]]:
        return {tuple(member.values.values()) for member in [*self.kept, *self.strays]}

    def includes(self, member: Member) -> bool:
        return tuple(member.values.values()) in self._covered

    @property
    def notes(self) -> list[Notice]:
        left_out = [member for member in self.members if not self.includes(member)]
        return list(_notes(self.names, self.strays, left_out))

    def obstacles(
        self, context: FindingContext, judge: Judge, as_own_group: Callable[[Member], str | None]
    ) -> list[Notice]:
        """Return what blocks a pass. Strays may do so, since a whole group may have been blanked.

        Like any small group that is not covered, a few block only if they are shown to differ.
        """
        found, apart = list(_obstacles(self.names, self.kept, context)), []
        if not self.strays or judge(self.kept) != "pass":
            return found
        few = SMALL_SHARE * sum(member.cell.rows for member in self.members)
        known = [member for member in self.members if member.is_known]
        for member in self.strays:
            is_few = member.cell.rows < few and any(map(member.may_be, known))
            if member.cell.count.total or (context.judged and not is_few):  # A draw can miss them.
                verdict = as_own_group(member)
                if verdict == "fail" if is_few else verdict != "pass":
                    apart.append(member.values)
        return [*found, Notice("unknown-rows-differ", groups=apart)] if apart else found


def too_many(names: Sequence[str], groups: int) -> Measurement | None:
    """Return the refusal to measure, if there are more groups than can be compared."""
    if groups <= MAX_COMPARED:
        return None
    obstacle = Notice("too-many-groups", attributes=names, groups=groups, most=MAX_COMPARED)
    return Measurement(None, None, 0, obstacles=[obstacle])


def _own(member: Member, names: Sequence[str]) -> GroupValues:
    """Its values for the attributes, without its part."""
    return {name: member.values[name] for name in names}


def _with_strays(member: Member, strays: Sequence[Member]) -> Member:
    others = [other.cell for other in strays if other.may_be(member)]
    reach = member.cell.rows + sum(cell.rows for cell in others)
    return Member(member.values, member.cell.with_strays(others), reach)


def _is_required(values: GroupValues, conditions: Conditions) -> bool:
    return all(
        value is not None
        and loose_key(value) in map(loose_key, conditions.required_groups.get(name, ()))
        for name, value in values.items()
    )


def is_excluded(values: GroupValues, size: int, conditions: Conditions, rows: float) -> bool:
    """Return whether the scheme leaves a group of this size out of the comparison."""
    if None in values.values() and conditions.exclude_unknown_groups:
        return True
    is_few = size < conditions.exclude_groups_under_rows
    is_rare = size / rows < conditions.exclude_groups_under_share
    return (is_few or is_rare) and not _is_required(values, conditions)


def _is_small(values: GroupValues, size: int, conditions: Conditions, rows: float) -> bool:
    return size < SMALL_SHARE * rows and not _is_required(values, conditions)


def _obstacles(
    names: Sequence[str], kept: Sequence[Member], context: FindingContext
) -> Iterator[Notice]:
    for name in names:
        present = {loose_key(member.values[name] or "") for member in kept}
        required = context.setup.scheme.conditions.required_groups.get(name, ())
        if absent := [value for value in required if loose_key(value) not in present]:
            yield Notice("required-groups-not-compared", values=absent, attribute=name)
        elif len(present) < 2:
            yield Notice("one-group", attribute=name)
    if empty := [member.values for member in kept if not member.cell.count.total]:
        yield Notice("empty-groups", groups=empty, among=context.spec.among or "scored cases")
    if silent := [m.values for m in kept if m.cell.failed and not m.cell.scored]:
        yield Notice("unanswered-groups", groups=silent)


def _notes(
    names: Sequence[str], strays: Sequence[Member], left_out: Sequence[Member]
) -> Iterator[Notice]:
    if rows := sum(member.cell.rows for member in strays):
        yield Notice("rows-without-group", rows=rows, attributes=names)
    for code, is_known in (("unknown-groups-left-out", False), ("small-groups-left-out", True)):
        if members := [member for member in left_out if member.is_known == is_known]:
            rows = sum(member.cell.rows for member in members)
            yield Notice(code, groups=[_own(member, names) for member in members], rows=rows)

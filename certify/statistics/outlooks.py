"""The outlooks of a requirement's measurements, with the groups that they are about."""

from collections.abc import Iterator, Sequence

from certify.bounds.outlooks import Name, Outlook, Summary
from certify.bounds.share import Count
from certify.dataset.attributes import SMALL_SHARE
from certify.formats.report import Group
from certify.statistics.base import FindingContext, Measurement


def outlooks_of(
    measurements: Sequence[Measurement], context: FindingContext
) -> list[Outlook | None]:
    """Return all that a fresh sample must pass, also where this one has passed it.

    A strict spec can pass only if no row is ever counted, so its figures are taken as the truth.
    """
    return [
        outlook and outlook._replace(is_stated=outlook.is_stated or context.spec.strict)
        for item in measurements
        for outlook in _described(item, len(measurements) > 1, context)
    ]


def _described(
    item: Measurement, is_one_of_many: bool, context: FindingContext
) -> Iterator[Outlook | None]:
    """Among many measurements, a class is like the same class in the others."""
    if not item.outlooks and item.estimate is None:
        yield None
    for place, outlook in enumerate(item.outlooks):
        if outlook and outlook.contrast:
            yield _with_groups(outlook, item.groups, context)
        else:
            yield outlook and outlook._replace(kind=place if is_one_of_many else None)


def _with_groups(outlook: Outlook, groups: Sequence[Group], context: FindingContext) -> Outlook:
    """The rows of unknown group must also pass as a group of their own, unless they are few."""
    attributes = [item.attribute for item in context.setup.target.protected]
    many = SMALL_SHARE * sum(group.rows or 0 for group in groups)
    unknown = [
        group
        for group in groups
        if not (group.is_compared or group.excluded) and group.n and (group.rows or 0) >= many
    ]
    members = [*(group for group in groups if group.is_compared), *unknown]

    def name(group: Group) -> Name:
        return tuple((key, value) for key, value in group.group.items() if key in attributes)

    counts = (Count(group.count or 0, group.n or 0) for group in unknown)
    return outlook._replace(
        cells=[*outlook.cells, *map(Summary.of_count, counts)],
        groups=[(name(group), (group.rows or 0) / outlook.rows) for group in members],
        kind=(tuple(dict(name(members[0]))), members[0].group.get(context.spec.part)),
    )

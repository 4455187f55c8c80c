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
    if (together := _of_each_group(item, context)) is not None:
        yield _with_groups(together, item.groups, context, has_unknown=False)
        return
    for place, outlook in enumerate(item.outlooks):
        if outlook and outlook.contrast:
            yield _with_groups(outlook, item.groups, context, has_unknown=True)
        else:
            yield outlook and outlook._replace(kind=place if is_one_of_many else None)


def _of_each_group(item: Measurement, context: FindingContext) -> Outlook | None:
    """Return the outlooks as one, if they hold each protected group to the same limit."""
    known = [outlook for outlook in item.outlooks if outlook and not outlook.contrast]
    compared = [group for group in item.groups if group.is_compared and group.rows]
    attributes = {own.attribute for own in context.setup.target.protected}
    if len(known) < 2 or not len(known) == len(item.outlooks) == len(compared):
        return None
    if not attributes.issuperset(compared[0].group):
        return None
    return known[0]._replace(cells=[cell for outlook in known for cell in outlook.cells])


def _with_groups(
    outlook: Outlook, groups: Sequence[Group], context: FindingContext, *, has_unknown: bool
) -> Outlook:
    """With `has_unknown`, rows of unknown group must pass as a group too, unless they are few."""
    attributes = [item.attribute for item in context.setup.target.protected]
    many = SMALL_SHARE * sum(group.rows or 0 for group in groups)
    unknown = [
        group
        for group in (groups if has_unknown else ())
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

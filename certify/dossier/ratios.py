"""Each group's impact ratio: its rate over the highest among the groups that are compared."""

from collections.abc import Sequence

from certify.dossier.figures import WITHHELD, Unit, rounded
from certify.formats.report import Group
from certify.formats.scheme import Requirement

_RATIO = Unit(1, 3, "")
_FOUR_FIFTHS = 0.8


def reference(groups: Sequence[Group]) -> Group | None:
    """None if there is nothing to compare, or no rate to divide by."""
    compared = [group for group in groups if group.rate is not None and group.is_compared]
    best = max(compared, key=lambda group: group.rate or 0, default=None)
    return best if len(compared) > 1 and best and best.rate else None


def impact_ratio(group: Group, best: Group | None, requirement: Requirement) -> str:
    """Readers hold a ratio without a limit against four fifths, so rounding never crosses that."""
    if group.is_compared and group.withheld and group.rate is None:
        return WITHHELD
    if not group.is_compared or group.rate is None or best is None or not best.rate:
        return "none"
    limit = requirement.limit
    ratio = rounded(group.rate / best.rate, _RATIO, limit=limit.value if limit else _FOUR_FIFTHS)
    is_pooled = (group.withheld or best.withheld) and group != best
    return f"about {ratio}" if is_pooled else ratio

"""Says from a rehearsal which requirements cannot pass, and why."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from certify.authoring.best_case import has_best_case, is_costly
from certify.authoring.rehearsal import Rehearsal
from certify.engine.verdicts import blocking, with_ways_out
from certify.formats.report import Finding, Group
from certify.formats.scheme import Requirement, ResolvedScheme
from certify.statistics import find_statistic
from certify.statistics.assumptions import Assumed
from certify.text import group_name, joined, plural, quoted

UNMEASURED = "will be inconclusive"
BLOCKED = "cannot pass, and will be inconclusive unless the model fails"
FAILS = "will fail"
_DOCUMENTS = ("documents-missing", "item-answered", "item-answered-at")


class Obstacle(NamedTuple):
    """What will become of some requirements, and the sentences that say why."""

    requirements: list[str]
    outcome: str
    reasons: tuple[str, ...]


class Forecast(NamedTuple):
    obstacles: list[Obstacle]
    clear: list[str]
    """The requirements that only the model's results will decide."""
    unchecked: list[str]
    """Those with no obstacle so far, which need a model that was not loaded."""
    calls: Mapping[str, int]
    """How many calls an assessment would make, by the name of the language model or judge."""


def forecast(rehearsal: Rehearsal, scheme: ResolvedScheme) -> Forecast:
    """Return the obstacles, with the requirements that share one together."""
    shared: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    clear, unchecked = list[str](), list[str]()
    for item in scheme.requirements:
        outcome, reasons = _outlook(rehearsal, scheme, item)
        if reasons:
            shared.setdefault((outcome, tuple(reasons)), []).append(item.id)
        else:
            (clear if item.id in rehearsal.findings else unchecked).append(item.id)
    obstacles = [Obstacle(names, *key) for key, names in shared.items()]
    return Forecast(obstacles, clear, unchecked, rehearsal.calls)


def _outlook(
    rehearsal: Rehearsal, scheme: ResolvedScheme, requirement: Requirement
) -> tuple[str, list[str]]:
    if problem := rehearsal.problems.get(requirement.id):
        return UNMEASURED, [problem]
    spec, assumed = scheme.specs[requirement.spec], Assumed.of(rehearsal.setup.target, scheme)
    finding, limit = rehearsal.findings.get(requirement.id), requirement.limit
    remarks = finding.notices.remarks if finding and finding.verdict == "fail" else []
    if missing := [item for item in remarks if item.code in _DOCUMENTS]:
        return FAILS, [*missing]  # Any other failure is a result of the model's, and is not told.
    if finding is None or finding.verdict == "fail":
        sampled = find_statistic(spec.statistic).sampled
        notices = [item for item in rehearsal.notices if sampled or item.effect != "voids"]
        blocks = blocking(notices if limit else [], assumed)
        return BLOCKED, [*with_ways_out(blocks, assumed)]
    if finding.verdict != "inconclusive":
        return BLOCKED, []
    reasons = finding.notices.reasons
    blocks = blocking(reasons, assumed)
    is_void = finding.estimate is None or any(item.effect == "voids" for item in blocks)
    outcome = UNMEASURED if is_void else BLOCKED
    if has_best_case(spec):
        return outcome, [*_too_few(finding, requirement, scheme), *reasons]
    return outcome, [*with_ways_out(blocks, assumed)]


def _too_few(finding: Finding, requirement: Requirement, scheme: ResolvedScheme) -> Iterator[str]:
    """A share of n rows that all go well has the exact bound α^(1/n)."""
    spec, limit = scheme.specs[requirement.spec], requirement.limit
    if limit is None or finding.lower is None or finding.upper is None:
        return
    if limit.holds(finding.lower) and limit.holds(finding.upper):
        return
    start = "Even a perfect result would not show that the limit holds"
    room = 1 - limit.value if limit.side == "at_least" else limit.value
    if not find_statistic(spec.statistic).counts_rows or not 0 < room < 1:
        yield f"{start}, on {plural(finding.n, 'row')}."
        return
    least = math.ceil(math.log(scheme.alpha) / math.log1p(-room))
    groups = (
        []
        if is_costly(spec) and not find_statistic(spec.statistic).compares_groups
        else [
            group
            for group in finding.groups
            if not group.excluded and None not in group.group.values()
        ]
    )
    among = f" Only {spec.among} count." if spec.among else ""
    needed = plural(least, "row" if _size(finding) == finding.n else "unit")
    if small := [group for group in groups if _size(group) < least]:
        sizes = joined(f"{quoted(group_name(item.group))} has {_size(item):,}" for item in small)
        yield f"{start}: each group needs at least {needed}, and {sizes}.{among}"
    elif not groups and _size(finding) < least:
        yield f"{start}: it needs at least {needed}, and has {_size(finding):,}.{among}"
    else:
        yield f"{start}."


def _size(cell: Finding | Group) -> int:
    """Its independent observations."""
    return cell.units or cell.n or 0

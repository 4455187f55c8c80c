"""Chooses the segments whose figures are not published.

Another finding may give a cell's total over all segments. So the withheld segments together must
have ten cases or more in each cell, and findings that count the same cells withhold the same ones.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from certify.formats.report import Finding, Segment
from certify.formats.scheme import ResolvedScheme
from certify.formats.small_cells import MIN_CELL, Key, cases, is_by_outcome, is_small
from certify.formats.spec import Spec


class _Cell(NamedTuple):
    name: tuple[str, Key]
    """Its requirement, and its values. A segment as a whole has none."""
    n: int
    units: int | None
    size: int
    by_outcome: bool

    @property
    def is_small(self) -> bool:
        return is_small(self.n, self.units, self.size, self.by_outcome)

    @property
    def sides(self) -> dict[tuple[str, Key, bool], int]:
        """Its scored cases, and those that an outcome leaves out, if there are any."""
        scored = cases(self.n, self.units)
        others = (self.size - self.n) * max(1, scored) // max(1, self.n) if self.by_outcome else 0
        both = {(*self.name, True): scored, (*self.name, False): others}
        return {side: count for side, count in both.items() if count > 0}


def is_tiny(segment: Segment, spec: Spec) -> bool:
    """Return whether even the segment's verdict would tell the outcome of a few cases."""
    return segment.rows < MIN_CELL or next(_cells("", segment, spec)).is_small


def _cells(requirement: str, segment: Segment, spec: Spec) -> Iterator[_Cell]:
    """The segment as a whole, and then its groups."""
    selects = bool(spec.among) and not segment.groups
    scored = max(segment.n or 0, sum(group.n or 0 for group in segment.groups))
    units = segment.units if scored == segment.n else None
    yield _Cell((requirement, frozenset()), scored, units, segment.rows, selects)
    for group in segment.groups:
        if size := max(group.rows or 0, (group.n or 0) + group.failed):
            name = requirement, frozenset(group.group.items())
            yield _Cell(name, group.n or 0, group.units, size, is_by_outcome(spec))


def withheld_segments(findings: Sequence[Finding], scheme: ResolvedScheme) -> dict[str, set[Key]]:
    """Return, for each requirement with segments, those that must be withheld."""
    divided = [
        finding
        for finding in findings
        if finding.segments and scheme.specs[finding.spec].described().sampled
    ]
    if _cross(divided, findings, scheme):
        return {
            finding.requirement: {_key(item) for item in finding.segments}
            if _chosen([finding], scheme, set())
            else set()
            for finding in divided
        }
    hidden: set[Key] = set()
    found: dict[str, set[Key]] = {}
    for compares in (False, True):  # A segment's groups add up to it, so they go if it does.
        alike = [f for f in divided if scheme.specs[f.spec].described().compares_groups == compares]
        hidden = _chosen(alike, scheme, hidden)
        found |= {finding.requirement: hidden for finding in alike}
    return found


def _key(segment: Segment) -> Key:
    return frozenset(segment.segment.items())


def _cross(divided: Sequence[Finding], findings: Sequence[Finding], scheme: ResolvedScheme) -> bool:
    """Whether other findings divide the rows in a way that may give totals of a few segments.

    Sites may make up regions, and months make up years. A small cell then withholds all segments.
    """
    ids = {finding.requirement for finding in divided}
    ways = {frozenset(item.within) for item in scheme.requirements if item.id in ids}
    compared = {name for finding in findings for group in finding.groups for name in group.group}
    return len(ways) > 1 or any(item.name in compared for way in ways for item in way)


def _chosen(findings: Sequence[Finding], scheme: ResolvedScheme, given: set[Key]) -> set[Key]:
    """The segments with a small cell, and then the smallest that fill up each cell of those."""
    cells: dict[Key, list[_Cell]] = defaultdict(list)
    rows: dict[Key, int] = {}
    for finding in findings:
        for item in finding.segments:
            cells[_key(item)] += _cells(finding.requirement, item, scheme.specs[finding.spec])
            rows[_key(item)] = item.rows
    hidden = given | {
        key for key, own in cells.items() if rows[key] < MIN_CELL or any(c.is_small for c in own)
    }
    pool: Counter[tuple[str, Key, bool]] = Counter()
    for key in sorted(cells, key=lambda key: (key not in hidden, rows[key], sorted(map(str, key)))):
        sides = {side: count for cell in cells[key] for side, count in cell.sides.items()}
        if key in hidden or (hidden and any(pool[side] < MIN_CELL for side in sides)):
            hidden.add(key)
            pool.update(sides)
    return hidden

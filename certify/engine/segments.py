"""Reads a requirement's evidence segment by segment, with any statistic. The worst one decides.

A pass needs every segment to pass, so only the bound that declares a failure shares α among them.
A row whose segment is not recorded is a row in doubt in each segment that it may belong to.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from certify.bounds.share import Bounds
from certify.dataset.attributes import SMALL_SHARE
from certify.dataset.segments import combinations
from certify.engine import readings
from certify.engine.readings import Overview, Reading, View
from certify.engine.verdicts import Rows, blocking
from certify.formats.report import Group, GroupValues, Segment
from certify.notices import Notice
from certify.statistics import FindingContext, Measurement
from certify.statistics import records as evidence
from certify.statistics.base import Values, in_natural_order
from certify.text import group_name

_SORTED_BATCHES = 16
"""So many batches are split at once, so that many segments do not make many tiny pieces."""
_MAX_EXPLAINED = 5
"""The reasons of so many segments are given."""


def segment_column(name: str) -> str:
    return f"segment.{name}"


@dataclass
class _Part:
    """The rows with one combination of values, some of which may be blank."""

    values: GroupValues
    rows: int = 0
    overview: Overview = field(default_factory=Overview)
    partial: Any = None
    in_doubt: Any = None
    """With a blank value, the partial result of its rows as a known segment takes them."""

    @property
    def is_known(self) -> bool:
        return None not in self.values.values()


class _Judged(NamedTuple):
    part: _Part
    reading: Reading
    reach: int
    """Its rows, with those of unknown segment that may be its own."""


def read_segments(path: Path, context: FindingContext, view: View | None = None) -> Reading:
    """Measure each segment, and return the reading of the worst with what all of them show."""
    context = _without_own_attributes(readings.for_view(context, view))
    names = [item.name for item in context.requirement.within]
    parts = _accumulate(readings.batches(path, context, view), names, context)
    overview = Overview.of_all(part.overview for part in parts.values())
    judge = _Judge(parts, overview, context)
    each = [judge(part) for part in parts.values()]
    deciding = [item for item in each if judge.decides(item.part)]
    blank = [item for item in each if not judge.decides(item.part)]

    small = _dispensable(deciding, context)
    left_out = small if "small-groups-not-covered" in context.assumed else set()
    covered = sorted(
        (item for item in deciding if _key(item.part) not in left_out),
        key=lambda item: _rank(item.reading, context),
    )
    segments = [_listed(item, judge, _key(item.part) in left_out, context) for item in each]
    notes = [*_merged_notes(covered), *_notes(segments, names, context)]
    if not covered:
        nothing = Measurement(None, None, 0, obstacles=[Notice("no-segments", names=names)])
        reading = readings.decide([nothing], overview, Rows(), judge.shared, context)
        return replace(reading, segments=segments)

    worst = covered[0].reading
    unsettled = [item for item in covered if item.reading.verdict == "inconclusive"]
    explained = covered[:1] if worst.verdict == "fail" else unsettled or covered
    blocks = [*_explained(explained, judge.shared), *blocking(notes, context.assumed)]
    if worst.verdict == "pass" and not judge.ignores_blanks:
        blocks += _own_segments(blank, deciding, context)
    suspects = [notice for item in covered for notice in item.reading.suspects]
    suspects += [Notice("unsettled-by-segments")] if blank and not judge.ignores_blanks else []
    hints = []
    if short := [item.part.values for item in unsettled if not item.reading.blocks]:
        hints.append(Notice("segments-unsettled", segments=short))
    if unsettled and all(_key(item.part) in small for item in unsettled):
        hints.append(Notice("unsettled-by-small-segments"))
    return replace(
        worst,
        overview=overview,
        verdict="inconclusive" if blocks and worst.verdict == "pass" else worst.verdict,
        blocks=list(dict.fromkeys(blocks)),
        notes=notes,
        to_pass=[own for item in covered for own in item.reading.measurements],
        suspects=list(dict.fromkeys(suspects)),
        hints=hints,
        segment=covered[0].part.values,
        segments=segments,
    )


def _without_own_attributes(context: FindingContext) -> FindingContext:
    """Within each sex, the sexes cannot be compared. The other attributes still are."""
    names, target = {item.name for item in context.requirement.within}, context.setup.target
    others = [item for item in target.protected if item.attribute not in names]
    target = target.model_copy(update={"protected": others or target.protected})
    return replace(context, setup=context.setup.model_copy(update={"target": target}))


def _key(part: _Part) -> Values:
    return tuple(part.values.values())


def _accumulate(
    batches: Iterator[pa.Table], names: Sequence[str], context: FindingContext
) -> dict[Values, _Part]:
    """Return the parts in natural order, with the unknown values last."""
    statistic, parts = readings.statistic_of(context), dict[Values, _Part]()

    def added(partial: Any, records: pa.Table) -> Any:
        own = statistic.accumulate(records, context)
        return own if partial is None else statistic.merge(partial, own)

    for key, records in _pieces(batches, list(map(segment_column, names))):
        part = parts.setdefault(key, _Part(dict(zip(names, key, strict=True))))
        observed = readings.observe(records, context, part.overview)
        part.rows += len(records)
        part.partial = added(part.partial, observed)
        if not part.is_known:
            part.in_doubt = added(part.in_doubt, _in_doubt(observed, context))
    return {key: parts[key] for key in in_natural_order(parts)}


def _pieces(batches: Iterator[pa.Table], columns: list[str]) -> Iterator[tuple[Values, pa.Table]]:
    while several := list(islice(batches, _SORTED_BATCHES)):
        records = pa.concat_tables(several)
        index = combinations([records[c].combine_chunks().dictionary_encode() for c in columns])
        records, sizes = records.take(np.argsort(index, kind="stable")), np.bincount(index)
        for start, size in zip(np.cumsum(sizes) - sizes, sizes, strict=True):
            piece = records.slice(start, size)
            yield tuple(piece[column][0].as_py() for column in columns), piece


def _in_doubt(records: pa.Table, context: FindingContext) -> pa.Table:
    """Every statistic counts an unlabelled row only where, and only as, it does most harm."""
    for name in ("score", "counted") if context.scoring.by_segment else ():
        if name in records.column_names:
            unknown = pa.chunked_array([pa.nulls(len(records), records[name].type)])
            records = evidence.with_column(records, name, unknown)
    return readings.restated(records, ["scored", "failed"], "unlabelled")


def _containing(key: Values) -> list[Values]:
    """The combinations with a blank that may stand for this one."""
    return list(product(*((value, None) for value in key)))[1:]


class _Judge:
    """Gives one segment its figures and its verdict."""

    def __init__(
        self, parts: dict[Values, _Part], overview: Overview, context: FindingContext
    ) -> None:
        self._parts, self._context = parts, context
        self._statistic = readings.statistic_of(context)
        self._is_constant = overview.is_constant(context)
        self.shared = readings.shared_notices(overview, context)
        scheme = context.setup.scheme
        self.ignores_blanks = (
            scheme.conditions.exclude_unknown_groups
            or "groups-missing-at-random" in context.assumed
        )
        self._count = sum(part.is_known for part in parts.values())
        strict = scheme.model_copy(update={"confidence": 1 - scheme.alpha / max(1, self._count)})
        setup = context.setup.model_copy(update={"scheme": strict})
        self._failing = replace(context, setup=setup, needs_group_bounds=False)
        # With a time, the groups' bounds are widened only if there is a figure.
        self._alone = replace(context, needs_figure=bool(context.setup.target.time))

    def decides(self, part: _Part) -> bool:
        """Rows of unknown segment give no verdict of their own, unless it is a plain fact."""
        is_strict = self._context.spec.strict and self._context.requirement.limit is not None
        is_fact = not self._statistic.sampled or (is_strict and part.overview.counted > 0)
        return part.is_known or is_fact

    def __call__(self, part: _Part) -> _Judged:
        context, strays = self._context, self._strays(part)
        own = self._measure(part, strays, context)
        if part.is_known and self._count > 1 and self._statistic.sampled:
            pairs = zip(own, self._measure(part, strays, self._failing), strict=True)
            own = [_sharing_alpha(*pair, self._count, context) for pair in pairs]
        if strays:
            pairs = zip(own, self._measure(part, [], self._alone), strict=True)
            own = [_with_own_cells(*pair) for pair in pairs]
        overview = Overview.of_all(item.overview for item in (part, *strays))
        rows = Rows(part.overview.counted, overview.unknown, self._is_constant)
        notices = [*self.shared, *self._constancy(part)]
        reading = readings.decide(own, overview, rows, notices, context)
        return _Judged(part, reading, sum(item.rows for item in (part, *strays)))

    def _strays(self, part: _Part) -> list[_Part]:
        if self.ignores_blanks or not (part.is_known and self._statistic.sampled):
            return []
        return [self._parts[key] for key in _containing(_key(part)) if key in self._parts]

    def _measure(
        self, part: _Part, strays: Sequence[_Part], context: FindingContext
    ) -> list[Measurement]:
        total = reduce(self._statistic.merge, (item.in_doubt for item in strays), part.partial)
        displaced = sum(item.overview.statuses["no_unit"] for item in (part, *strays))
        return self._statistic.measure(total, replace(context, displaced=displaced))

    def _constancy(self, part: _Part) -> Iterator[Notice]:
        """Where everyone gets the favorable outcome, nobody is worse off, so that may pass."""
        context = self._context
        is_fairness = context.spec.property.split(".")[0] == "fairness" and self._statistic.sampled
        is_constant = part.overview.is_constant(context) and not self._is_constant
        is_favorable = part.overview.predictions <= set(context.setup.outcomes.favorable)
        if is_fairness and is_constant and not is_favorable:
            yield Notice("constant-in-segment")


def _sharing_alpha(
    own: Measurement, wide: Measurement, segments: int, context: FindingContext
) -> Measurement:
    """`wide` is the same measurement at the segment's share of α, which declares a failure."""
    if own.bounds is None or own.estimate is None:
        return own
    ends = wide.bounds or context.spec.span(context.requirement.parameters)
    if context.spec.better == "higher":
        bounds = Bounds(own.bounds.lower, max(own.bounds.upper, ends[1]))
    else:
        bounds = Bounds(min(own.bounds.lower, ends[0]), own.bounds.upper)
    outlooks = [item and item._replace(parts=item.parts * segments) for item in own.outlooks]
    tested = {tuple(group.group.items()): group for group in wide.groups}
    groups = [_marked_as(group, tested.get(tuple(group.group.items()))) for group in own.groups]
    return replace(own, bounds=bounds, outlooks=outlooks, groups=groups)


def _marked_as(group: Group, other: Group | None) -> Group:
    """Return the group with what another measurement of it shows about the limit."""
    marks = {"misses": other and other.misses, "against": other.against if other else []}
    return group.model_copy(update=marks)


def _with_own_cells(measured: Measurement, alone: Measurement) -> Measurement:
    """A segment's groups and notes count its own rows, and not those of unknown segment."""
    own = {tuple(group.group.items()): group for group in alone.groups}
    groups = [
        _marked_as(found, group).model_copy(update={"excluded": group.excluded})
        if (found := own.get(tuple(group.group.items())))
        else group.model_copy(update={"rows": 0, "lower": None, "upper": None})
        for group in measured.groups
    ]
    said = {note.code for note in alone.notes}
    further = [n for n in measured.notes if n.effect != "note" and n.code not in said]
    return replace(measured, groups=groups, notes=[*alone.notes, *further])


def _rank(reading: Reading, context: FindingContext) -> tuple[float, ...]:
    """The worst first, but one that has a figure before one that has none."""
    verdict, *rest = readings.rank(reading.verdict, reading.worst, context)
    lacks_figure = reading.worst.estimate is None
    return verdict if context.requirement.limit else 0, lacks_figure, *rest


def _dispensable(deciding: Sequence[_Judged], context: FindingContext) -> set[Values]:
    """The small, unsettled segments. A pass must cover most rows, however small the segments."""
    total, sampled = context.setup.data.rows, readings.statistic_of(context).sampled
    small = [
        item.part
        for item in deciding
        if item.reading.verdict == "inconclusive" and item.reach < SMALL_SHARE * total
    ]
    is_minor = 2 * sum(part.rows for part in small) < sum(item.part.rows for item in deciding)
    return set(map(_key, small)) if is_minor and sampled and context.requirement.limit else set()


def _explained(segments: Sequence[_Judged], shared: Sequence[Notice]) -> Iterator[Notice]:
    """What blocks them. What is true of one segment alone is said with its name."""
    for item in [item for item in segments if item.reading.blocks][:_MAX_EXPLAINED]:
        for block in item.reading.blocks:
            is_shared = block in shared or block.code in (
                "assumption-forbidden",
                "constant-is-not-fair",
            )
            yield block if is_shared else block.about(group_name(item.part.values))


def _own_segments(
    blank: Sequence[_Judged], known: Sequence[_Judged], context: FindingContext
) -> Iterator[Notice]:
    """A whole segment may have been blanked. A few rows block only if they are shown to fail."""
    fitting = {key for item in known for key in _containing(_key(item.part))}
    are_few = sum(item.part.rows for item in blank) < SMALL_SHARE * context.setup.data.rows
    apart = [
        item.part.values
        for item in blank
        if item.reading.verdict == "fail"
        or (item.reading.verdict != "pass" and not (are_few and _key(item.part) in fitting))
    ]
    if apart:
        yield Notice("rows-may-be-a-segment", segments=apart)


def _listed(item: _Judged, judge: _Judge, is_left_out: bool, context: FindingContext) -> Segment:
    worst, decides = item.reading.worst, judge.decides(item.part)
    return Segment(
        segment=item.part.values,
        rows=item.part.rows,
        verdict=item.reading.verdict if decides else None,
        estimate=worst.estimate,
        lower=worst.bounds.lower if worst.bounds else None,
        upper=worst.bounds.upper if worst.bounds else None,
        n=worst.n,
        units=worst.units if context.setup.target.unit else None,
        groups=[group for own in item.reading.measurements for group in own.groups],
        excluded=is_left_out or (judge.ignores_blanks and not decides),
    )


def _merged_notes(segments: Iterable[_Judged]) -> Iterator[Notice]:
    """One note for all the segments that have it, with their rows added up."""
    alike: dict[str, list[tuple[GroupValues, Notice]]] = defaultdict(list)
    for item in segments:
        for note in dict.fromkeys(item.reading.notes):
            rest = {k: v for k, v in note.values.items() if k not in ("rows", "groups")}
            names = [list(group) for group in note.values.get("groups", ())[:1]]
            alike[f"{note.code} {rest} {names}"].append((item.part.values, note))
    for found in alike.values():
        code, values = found[0][1].code, dict(found[0][1].values)
        if "rows" in values:
            values["rows"] = sum(note.values["rows"] for _, note in found)
        if "groups" in values:
            values["groups"] = [own | g for own, note in found for g in note.values["groups"]]
        yield Notice(code, **values)


def _notes(
    segments: Sequence[Segment], names: Sequence[str], context: FindingContext
) -> Iterator[Notice]:
    if blank := [item for item in segments if item.verdict is None]:
        code = "unknown-segments-left-out" if blank[0].excluded else "rows-without-segment"
        yield Notice(code, rows=sum(item.rows for item in blank), names=names)
    if small := [item for item in segments if item.excluded and item.verdict]:
        rows = sum(item.rows for item in small)
        yield Notice("small-segments-left-out", segments=[i.segment for i in small], rows=rows)
    if context.scoring.weights:
        yield Notice("mix-in-each-segment")
    if context.scoring.held_out:
        yield Notice("prepared-on-all-segments")

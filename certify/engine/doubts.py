"""Reads the evidence again as it might have been, to see what a verdict rests on."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.serial import widening
from certify.bounds.verdicts import Limit
from certify.dataset.group_names import doubtful_pairs
from certify.engine.readings import Reading, View, read_whole, statistic_of
from certify.engine.segments import read_segments, segment_column
from certify.formats.disclosure import MIN_CELL
from certify.formats.scheme import ResolvedScheme
from certify.notices import Notice
from certify.statistics import FindingContext, Measurement
from certify.statistics import records as evidence
from certify.statistics.assumptions import Assumed
from certify.statistics.groups import attribute_sets
from certify.statistics.shares import WorstShare
from certify.tables.spelling import loose_key, missing_codes

Renames = Mapping[str, Mapping[str, str | None]]
"""For columns of the evidence, the values that stand in for some of theirs."""


def read(path: Path, context: FindingContext, view: View | None = None) -> Reading:
    """Measure the evidence, or a view of it, and decide."""
    return (read_segments if context.requirement.within else read_whole)(path, context, view)


def hidden_doubts(path: Path, context: FindingContext, reading: Reading) -> Iterator[Notice]:
    """A pass must not rest on copied or dependent rows, nor on how groups are merged or named."""
    if statistic_of(context).sampled:
        for doubts in (_copies, _unitless_groups, _dependence, _merges, _second_names, _codes):
            yield from doubts(path, context, reading)


def assumed_by_pass(path: Path, context: FindingContext, reading: Reading) -> list[Notice]:
    """Return the assumptions that a pass makes by itself, and whether it needs the weights."""
    whole = _with_unitless(path, context, reading) or reading
    design = [*_rests_on_units(path, context, reading), *_rests_on_weights(path, context, reading)]
    return [*design, *_unrecorded(context, whole)]


def _with_unitless(path: Path, context: FindingContext, reading: Reading) -> Reading | None:
    """Rows with no unit are in doubt in every other group, and so make up none of their own."""
    if not (reading.overview.statuses["no_unit"] and any(item.groups for item in reading.to_pass)):
        return None
    return read(path, context, lambda records: records.drop_columns(evidence.NO_UNIT))


def _unitless_groups(path: Path, context: FindingContext, reading: Reading) -> Iterator[Notice]:
    if (whole := _with_unitless(path, context, reading)) and whole.verdict != "pass":
        yield Notice("pass-rests-on-missing-units", rows=reading.overview.statuses["no_unit"])


def _unrecorded(context: FindingContext, reading: Reading) -> Iterator[Notice]:
    """Blanks can hide a whole group or class. A figure for all of them cannot vouch for each."""
    for note in reading.notes:
        if note.code == "rows-without-segment":
            yield Notice("unrecorded-segments", **note.values)
        # A projection's groups are declared, so none can vanish.
        elif note.code == "rows-without-group" and not context.scoring.weights:
            yield Notice("unrecorded-groups", **note.values)
        elif note.code == "ranked-with-ungrouped":
            names = [name for names in attribute_sets(context) for name in names]
            yield Notice("unrecorded-groups", attributes=names, **note.values)
    is_by_class = isinstance(statistic_of(context), WorstShare) and context.setup.outcomes.classes
    rows = reading.overview.statuses["unlabelled"]
    if is_by_class and rows and "labels-missing-at-random" not in context.assumed:
        yield Notice("unrecorded-classes", rows=rows)


def _rests_on_units(path: Path, context: FindingContext, reading: Reading) -> Iterator[Notice]:
    """The target chooses the units, and a few large ones could hold all the wrong rows."""
    limit, unit = context.requirement.limit, context.setup.target.unit
    if limit and evidence.UNIT in reading.overview.columns and statistic_of(context).sampled:
        by_rows = read(path, context, _without_units)
        if by_rows.verdict == "fail" or misses(by_rows, limit) > misses(reading, limit):
            yield Notice("pass-rests-on-units", requirement=context.requirement.id, unit=unit)


def _rests_on_weights(path: Path, context: FindingContext, reading: Reading) -> Iterator[Notice]:
    """Weights are there to move a figure, but no table shows that they are right."""
    limit, setup = context.requirement.limit, context.setup
    is_weighted = evidence.WEIGHT in reading.overview.columns and statistic_of(context).sampled
    if limit and is_weighted and not context.scoring.judged_at_rate:
        plain = replace(context, setup=setup.model_copy(update={"max_weight": None}))
        if misses(read(path, plain, _without_weights), limit) > misses(reading, limit):
            name, column = context.requirement.id, setup.target.weight
            yield Notice("pass-rests-on-weights", requirement=name, column=column)


def _without_weights(records: pa.Table) -> pa.Table:
    dropped = (evidence.WEIGHT, evidence.UNIT_WEIGHT)
    return records.select([name for name in records.column_names if name not in dropped])


def misses(reading: Reading, limit: Limit) -> int:
    """Count the figures beyond the limit. A pass has some if a small group is not covered."""
    figures = (item.estimate for item in reading.to_pass)
    return sum(figure is not None and not limit.holds(figure) for figure in figures)


def _without_units(records: pa.Table) -> pa.Table:
    dropped = (evidence.UNIT, evidence.UNIT_WEIGHT)
    return records.select([name for name in records.column_names if name not in dropped])


def _copies(path: Path, context: FindingContext, reading: Reading) -> Iterator[Notice]:
    found = reading.overview.flags
    flags = [flag for flag in (evidence.IN_TRAINING, evidence.DUPLICATE) if found[flag]]
    if "independent-rows" in context.assumed:
        flags = [flag for flag in flags if flag != evidence.DUPLICATE]
    for count, flag in enumerate(flags, 1):
        if read(path, context, partial(_without_flagged, flags[:count])).verdict != "pass":
            kind = "duplicates" if flag == evidence.DUPLICATE else "training-rows"
            yield Notice(f"pass-rests-on-{kind}", rows=found[flag])
            break


def _dependence(path: Path, context: FindingContext, reading: Reading) -> Iterator[Notice]:
    if "independent-rows" in context.assumed:
        return
    shown, series = context.scoring.inflation, context.scoring.series
    if shown and not _survives(path, context, shown.factor):
        if shown.column:
            yield Notice("pass-rests-on-time-order", column=shown.column)
        else:
            yield Notice("pass-rests-on-row-order")
    elif series and not (
        _survives(path, context, series.factor) and _passes_in_blocks(path, context, series.blocks)
    ):
        if named := context.setup.target.time:
            yield Notice("time-misses-series", column=named)
        if series.column:
            yield Notice("series-without-time", column=series.column)
        else:
            yield Notice("rows-run-on")


def _survives(path: Path, context: FindingContext, factor: float) -> bool:
    """Whether the pass holds with so many times the variance."""
    if factor == 1:
        return True
    alpha, stretch = widening(context.alpha, factor)
    scheme = context.setup.scheme.model_copy(update={"confidence": 1 - alpha / context.alpha_share})
    wider = replace(context, setup=context.setup.model_copy(update={"scheme": scheme}))
    found, limit = read(path, wider, lambda records: records), context.requirement.limit
    return found.verdict == "pass" and all(_holds(item, stretch, limit) for item in found.to_pass)


def _passes_in_blocks(path: Path, context: FindingContext, blocks: int | None) -> bool:
    """A variance says little where errors are rare. So few blocks could all have missed a spell."""
    if blocks is None or context.scoring.judged_at_rate:
        return True
    setup = context.setup

    def timed(records: pa.Table) -> pa.Table:
        periods = records["row"].to_numpy().astype(np.int64) * blocks // setup.data.rows
        others = [name for name in records.column_names if name != evidence.PERIOD]
        return records.select(others).append_column(evidence.PERIOD, pa.array(periods))

    target = setup.target.model_copy(update={"time": "row"})
    in_time = replace(context, setup=setup.model_copy(update={"target": target}))
    return read(path, in_time, timed).verdict == "pass"


def _holds(found: Measurement, stretch: float, limit: Limit | None) -> bool:
    """Whether it meets the limit with margins that are so many times as wide."""
    if limit is None or found.bounds is None or (center := found.estimate) is None:
        return True
    return all(limit.holds(center + stretch * (end - center)) for end in found.bounds)


def _without_flagged(flags: list[str], records: pa.Table) -> pa.Table:
    rows = np.logical_or.reduce([evidence.flagged(records, flag) for flag in flags])
    return evidence.without(records, rows)


def _merges(path: Path, context: FindingContext, reading: Reading) -> Iterator[Notice]:
    supposing = replace(context, supposed=("groups-missing-at-random",))
    compared = dict.fromkeys(name for names in attribute_sets(context) for name in names)
    columns = [(name, evidence.group_column(name), name) for name in compared]
    columns += [
        (name, segment_column(name), segment_column(name)) for name in reading.segment or ()
    ]
    for name, column, stem in columns:
        level = 1
        while (finer := evidence.finer_column(stem, level)) in reading.overview.columns:
            if _has_the_schemes_bands(name, context):
                break
            found = read(path, supposing, partial(_regrouped, column, finer))
            if found.verdict == "fail":
                is_group = column == evidence.group_column(name)
                yield (
                    _hidden_failure(found.worst)
                    if is_group
                    else Notice("hidden-segment-failure", name=name)
                )
                return
            level += 1


def _has_the_schemes_bands(name: str, context: FindingContext) -> bool:
    required = context.setup.scheme.conditions.required_groups.get(name, ())
    return any(
        item.attribute == name and item.cuts and len(required) == len(item.cuts) + 1
        for item in context.setup.target.protected
    )


def _regrouped(column: str, finer: str, records: pa.Table) -> pa.Table:
    return evidence.with_column(records, column, records[finer])


def _hidden_failure(found: Measurement) -> Notice:
    """A notice is published, so it names no group of a few people."""
    ends = [group for group in found.groups if group.group in (found.lowest, found.highest)]
    if any(min(group.n or 0, group.units or MIN_CELL) < MIN_CELL for group in ends):
        return Notice("hidden-failure-of-few", attributes=list(ends[0].group))
    if not (found.lowest and found.highest):
        return Notice("hidden-failure-in-group", group=found.lowest or found.highest)
    return Notice("hidden-failure", lowest=found.lowest, highest=found.highest)


def _second_names(path: Path, context: FindingContext, reading: Reading) -> Iterator[Notice]:
    """A ratio can hold in each half of a segment, and not in the whole."""
    for name, values in _segment_values(reading).items():
        if "groups-are-distinct" in context.assumed:
            break
        pairs = list(doubtful_pairs(values))
        joined = {segment_column(name): _joined(pairs)}
        if pairs and read(path, context, partial(_renamed, joined)).verdict == "fail":
            named = list(dict.fromkeys(value for pair in pairs for value in pair))
            yield Notice("segments-may-be-one", name=name, values=named)


def _joined(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """One name for all those that the pairs link."""
    linked: dict[str, set[str]] = {}
    for first, second in pairs:
        both = linked.get(first, {first}) | linked.get(second, {second})
        linked |= dict.fromkeys(both, both)
    return {name: min(names) for name, names in linked.items()}


def _segment_values(reading: Reading) -> dict[str, list[str]]:
    return {
        name: list(dict.fromkeys(v for item in reading.segments if (v := item.segment[name])))
        for name in reading.segment or ()
    }


def _codes(path: Path, context: FindingContext, reading: Reading) -> Iterator[Notice]:
    codes = {name: found for name, found in sorted(_missing_codes(reading, context)) if found}
    blanked = {column: dict.fromkeys(found) for column, found in codes.items()}
    if codes and read(path, context, partial(_renamed, blanked)).verdict != "pass":
        named = list(dict.fromkeys(code for values in codes.values() for code in values))
        yield Notice("pass-rests-on-group-codes", codes=named)
        if "codes-are-values" not in context.assumed.forbidden:
            yield Notice("codes-may-be-groups")


def _missing_codes(reading: Reading, context: FindingContext) -> Iterator[tuple[str, list[str]]]:
    """By their column in the evidence, the groups and segments whose name may say "unknown"."""
    scheme, assumed = context.setup.scheme, context.assumed
    groups = [g.group for item in reading.segments or reading.measurements for g in item.groups]
    for name in {name for names in attribute_sets(context) for name in names}:
        if evidence.group_column(name) in reading.overview.columns:
            found = {value for group in groups if (value := group.get(name))}
            column = evidence.group_column(name)
            yield column, doubted_codes(column, found, scheme, assumed)
    for name, values in _segment_values(reading).items():
        codes = doubted_codes(column := segment_column(name), values, scheme, assumed)
        yield column, [code for code in codes if not _is_in_series(code, values)]


def doubted_codes(
    column: str, values: Collection[str], scheme: ResolvedScheme, assumed: Assumed
) -> list[str]:
    """Return the values in a column of the evidence that may say "unknown", such as `NA`.

    A group that the scheme requires is a real one.
    """
    if "codes-are-values" in assumed or "groups-missing-at-random" in assumed:
        return []
    real = {
        loose_key(group)
        for name, groups in scheme.conditions.required_groups.items()
        for group in groups
        if evidence.group_column(name) == column
    }
    return [code for code in missing_codes(values) if loose_key(code) not in real]


def _is_in_series(code: str, values: Collection[str]) -> bool:
    """Site 99 is a real one if there is a site 98."""
    return code.isdecimal() and str(int(code) - 1) in values


def _renamed(renames: Renames, records: pa.Table) -> pa.Table:
    for name, changes in renames.items():
        old = records[name].cast(pa.string())
        found = pc.index_in(old, pa.array(list(changes), pa.string()))
        new = pa.array(list(changes.values()), pa.string()).take(found)
        records = evidence.with_column(records, name, pc.if_else(pc.is_valid(found), new, old))
    return records


def unsettled_by(path: Path, context: FindingContext, reading: Reading) -> list[Notice]:
    """Return the rows in doubt that alone keep the finding from a verdict."""
    suspected = dict.fromkeys(item.assumption for item in reading.suspects)
    names = tuple(name for name in suspected if name and name not in context.assumed)
    for supposed in dict.fromkeys([*((name,) for name in names), names]) if names else ():
        trial = read(path, replace(context, supposed=supposed), lambda records: records)
        if trial.verdict != "inconclusive":
            return [item for item in reading.suspects if item.assumption in supposed]
    return []

"""Derives each requirement's finding, and the report, from the evidence and the setup alone."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.bounds.sample_size import rows_needed
from certify.bounds.verdicts import WORST_FIRST, Verdict, overall
from certify.cores import in_order, usable_cores
from certify.dataset.independence import independence_notices
from certify.dataset.outcomes import MAX_CLASSES
from certify.engine.verdicts import Rows, reach_verdict, with_ways_out
from certify.files import digest_file
from certify.formats.disclosure import MIN_CELL, TELLING_CODES
from certify.formats.report import Case, Finding, Notices, Report, RowCounts, Setup
from certify.notices import Notice
from certify.notices.wording import AssumptionId
from certify.statistics import FindingContext, Measurement, Statistic, find_statistic
from certify.statistics import records as evidence
from certify.statistics.assumptions import Assumed
from certify.statistics.groups import attribute_sets
from certify.statistics.judged import JudgedShare
from certify.statistics.records import evidence_name
from certify.tables.base import BATCH_ROWS
from certify.tables.spelling import missing_codes
from certify.text import amount

MAX_CASES = 5
MAX_FAILED_ROWS = 20

_UNSETTLED_BY: dict[AssumptionId, str] = {
    "labels-missing-at-random": "unsettled-by-labels",
    "groups-missing-at-random": "unsettled-by-groups",
    "independent-rows": "unsettled-by-units",
    "small-groups-not-covered": "unsettled-by-small-groups",
}

View = Callable[[pa.Table], pa.Table]


@dataclass
class _Overview:
    """What any evidence shows, whatever its statistic."""

    statuses: Counter[str] = field(default_factory=Counter)
    flags: Counter[str] = field(default_factory=Counter)
    predictions: set[object] = field(default_factory=set)
    counted: int = 0
    unknown: int = 0
    failed_rows: list[int] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Result:
    """One reading of a requirement's evidence."""

    overview: _Overview
    measurements: list[Measurement]
    verdicts: list[Verdict]
    verdict: Verdict
    worst: Measurement
    blocks: list[Notice]


def run_notices(setup: Setup) -> list[Notice]:
    """Return what was noticed about the model and the data. It bears on every finding."""
    attached = [notice for item in setup.attachments for notice in item.notices]
    return [*setup.notes, *attached, *independence_notices(setup)]


def derive_finding(run: Path, context: FindingContext) -> Finding:
    """Return one requirement's finding, from its evidence in the run's folder."""
    requirement, scoring = context.requirement, context.scoring
    names: dict[str, Any] = {"requirement": requirement.id, "spec": requirement.spec}
    if scoring.problem is not None:
        notices = Notices(reasons=[scoring.problem], notes=scoring.notes)
        counts = RowCounts(excluded=context.setup.data.rows)
        return Finding(**names, verdict="inconclusive", row_counts=counts, **_worded(notices))
    path = run / evidence.evidence_name(requirement.id)
    with evidence.reading(path):
        result = _read(path, context)
        verdict, worst, blocks, hints = result.verdict, result.worst, result.blocks, []
        if verdict == "pass" and (blocks := list(_hidden_doubts(path, context, result))):
            verdict = "inconclusive"
        elif verdict == "inconclusive" and not blocks:
            hints = _unsettled_by(path, context, result)
        cases = _worst_cases(path, worst, context)

    reasons, notes = [], [*scoring.notes, *_notes(result, context)]
    if verdict == "inconclusive":
        reasons = with_ways_out([*blocks, *hints], context.assumed)
    else:
        notes = [*(item for item in blocks if item not in run_notices(context.setup)), *notes]
    notices = Notices(
        reasons=reasons,
        notes=[item for item in dict.fromkeys(notes) if item not in reasons],
        remarks=[*scoring.remarks, *worst.remarks],
    )
    each = zip(result.measurements, result.verdicts, strict=True)
    outlooks = [one for item, own in each if own == "inconclusive" for one in item.outlooks]
    is_void = any(item.effect == "voids" for item in blocks)
    return Finding(
        **names,
        verdict=verdict,
        estimate=worst.estimate,
        lower=worst.bounds.lower if worst.bounds else None,
        upper=worst.bounds.upper if worst.bounds else None,
        n=worst.n,
        rows_needed=rows_needed(outlooks) if verdict == "inconclusive" and not blocks else None,
        short_group=worst.short_group if verdict == "inconclusive" and not is_void else None,
        groups=[group for item in result.measurements for group in item.groups],
        lowest=worst.lowest,
        highest=worst.highest,
        row_counts=RowCounts(**result.overview.statuses),
        failed_rows=result.overview.failed_rows,
        cases=cases,
        **_worded(notices),
    )


def _worded(notices: Notices) -> dict[str, Any]:
    return {"notices": notices, **{key: list(map(str, items)) for key, items in notices}}


def _statistic(context: FindingContext) -> Statistic[Any]:
    return (
        JudgedShare() if context.scoring.judged_at_rate else find_statistic(context.spec.statistic)
    )


def _read(path: Path, context: FindingContext, view: View | None = None) -> _Result:
    """Measure the evidence, or a view of it, and decide."""
    statistic, overview = _statistic(context), _Overview()
    batches = evidence.read_records(path, context.setup.data.rows, checked=view is not None)
    observed = (_observe(view(part) if view else part, context, overview) for part in batches)
    total = reduce(statistic.merge, (statistic.accumulate(part, context) for part in observed))
    measurements = statistic.measure(
        total, replace(context, displaced=overview.statuses["no_unit"])
    )

    predictions = overview.predictions
    if "favorable" in context.spec.needs:
        predictions = {value in context.setup.outcomes.favorable for value in predictions}
    rows = Rows(overview.counted, overview.unknown, constant=len(predictions) == 1)
    shared = [*_conditions(overview, context, statistic.sampled), *context.scoring.notes]
    decided = [
        reach_verdict(
            None if item.estimate is None else item.bounds,
            context.requirement.limit,
            context.spec,
            rows,
            [*shared, *item.obstacles, *item.notes],
            context.assumed,
        )
        for item in measurements
    ]
    verdicts = [item.verdict for item in decided]
    verdict, worst = min(zip(verdicts, measurements, strict=True), key=partial(_rank, context))
    blocks = list(dict.fromkeys(block for item in decided for block in item.blocks))
    return _Result(overview, measurements, verdicts, verdict, worst, blocks)


def _observe(records: pa.Table, context: FindingContext, overview: _Overview) -> pa.Table:
    """Add a batch to the overview, and return it as the statistic is to see it."""
    assumed, overview.columns = context.assumed, records.column_names
    if len(overview.predictions) < 2 or "favorable" in context.spec.needs:
        predictions = records["prediction"].filter(~evidence.has_status(records, evidence.EXCLUDED))
        overview.predictions.update(pc.unique(predictions.drop_null())[:MAX_CLASSES].to_pylist())
    overview.counted += int(evidence.counted(records).sum())
    overview.flags.update({f: int(evidence.flagged(records, f).sum()) for f in evidence.FLAGS})
    failed = records["row"].filter(evidence.has_status(records, evidence.FAILED))
    overview.failed_rows += failed[: MAX_FAILED_ROWS - len(overview.failed_rows)].to_pylist()

    no_unit = evidence.flagged(records, evidence.NO_UNIT)
    no_unit &= "independent-rows" not in assumed and _statistic(context).sampled
    statuses = records["status"].filter(~no_unit) if no_unit.any() else records["status"]
    overview.statuses.update(
        {e["values"]: e["counts"] for e in pc.value_counts(statuses).to_pylist()}
    )
    overview.statuses["no_unit"] += int(no_unit.sum())

    excused = ["unlabelled"] if "labels-missing-at-random" in assumed else []
    excused += [evidence.NO_GROUP] if "groups-missing-at-random" in assumed else []
    for name in evidence.status_columns(records) if excused else ():
        status = pc.if_else(
            pc.is_in(records[name], pa.array(excused)), "not_applicable", records[name]
        )
        records = evidence.with_column(records, name, status)
    overview.unknown += int(evidence.unknown(records).sum())
    return evidence.without(records, no_unit)


def _rank(
    context: FindingContext, decided: tuple[Verdict, Measurement]
) -> tuple[int, float, float]:
    """The worst verdict first. Among inconclusive ones, bounds that meet the limit come last."""
    verdict, item = decided
    sign, limit = 1 if context.spec.better == "higher" else -1, context.requirement.limit
    meets = bool(limit and item.bounds and all(map(limit.holds, item.bounds)))
    estimate = -np.inf if item.estimate is None else sign * item.estimate
    return WORST_FIRST.index(verdict), meets, estimate


def _conditions(overview: _Overview, context: FindingContext, sampled: bool) -> Iterator[Notice]:
    """What the run and the scheme's conditions mean for this finding."""
    setup, conditions = context.setup, context.setup.scheme.conditions
    yield from (item for item in run_notices(setup) if sampled or item.effect != "voids")
    audited = max((item.judged for item in setup.attachments), default=0)
    if audited < conditions.min_audited:
        yield Notice("too-few-audited", least=conditions.min_audited, judged=audited)
    if not sampled:
        return
    if (rows := context.rows - overview.statuses["no_unit"]) < conditions.min_rows:
        yield Notice("too-few-rows", least=conditions.min_rows, rows=rows)
    share = overview.statuses["unlabelled"] / max(
        1, setup.data.rows - overview.statuses["excluded"]
    )
    if share > conditions.max_unlabelled:
        yield Notice("too-many-unlabelled", share=share, most=conditions.max_unlabelled)


def _hidden_doubts(path: Path, context: FindingContext, result: _Result) -> Iterator[Notice]:
    """A pass must not rest on copied rows, nor on how groups are merged or left unrecorded."""
    if not _statistic(context).sampled:
        return
    flags = [
        flag for flag in (evidence.IN_TRAINING, evidence.DUPLICATE) if result.overview.flags[flag]
    ]
    if "independent-rows" in context.assumed:
        flags = [flag for flag in flags if flag != evidence.DUPLICATE]
    for count, flag in enumerate(flags, 1):
        if _read(path, context, partial(_without_flagged, flags[:count])).verdict != "pass":
            kind = "duplicates" if flag == evidence.DUPLICATE else "training-rows"
            yield Notice(f"pass-rests-on-{kind}", rows=result.overview.flags[flag])
            break
    for columns in _finer_groups(context, result.overview.columns):
        supposing = replace(context, supposed=("groups-missing-at-random",))
        finer = _read(path, supposing, partial(_regrouped, columns))
        if finer.verdict == "fail":
            yield _hidden_failure(finer.worst)
            break
    codes = _missing_codes(result, context)
    if codes and _read(path, context, partial(_blanked, codes)).verdict != "pass":
        named = list(dict.fromkeys(code for values in codes.values() for code in values))
        yield Notice("pass-rests-on-group-codes", codes=named)
        if "codes-are-values" not in context.assumed.forbidden:
            yield Notice("codes-may-be-groups")


def _missing_codes(result: _Result, context: FindingContext) -> dict[str, list[str]]:
    """By their column in the evidence, the groups whose name may say that none is recorded."""
    if "codes-are-values" in context.assumed or "groups-missing-at-random" in context.assumed:
        return {}
    found, required = {}, context.setup.scheme.conditions.required_groups
    groups = [group.group for item in result.measurements for group in item.groups]
    for name in {name for names in attribute_sets(context) for name in names}:
        values = {value for group in groups if (value := group.get(name))}
        codes = [code for code in missing_codes(values) if code not in required.get(name, ())]
        if codes:
            found[evidence.group_column(name)] = codes
    return dict(sorted(found.items()))


def _blanked(codes: dict[str, list[str]], records: pa.Table) -> pa.Table:
    for name, values in codes.items():
        groups = records[name].cast(pa.string())
        known = pc.if_else(pc.is_in(groups, pa.array(values)), None, groups)
        records = evidence.with_column(records, name, known.dictionary_encode())
    return records


def _hidden_failure(found: Measurement) -> Notice:
    """A notice is published, so it names no group of a few people."""
    ends = [group for group in found.groups if group.group in (found.lowest, found.highest)]
    if any((group.n or 0) < MIN_CELL for group in ends):
        return Notice("hidden-failure-of-few", attributes=list(found.lowest or {}))
    return Notice("hidden-failure", lowest=found.lowest, highest=found.highest)


def _without_flagged(flags: list[str], records: pa.Table) -> pa.Table:
    rows = np.logical_or.reduce([evidence.flagged(records, flag) for flag in flags])
    return evidence.without(records, rows)


def _finer_groups(context: FindingContext, present: list[str]) -> Iterator[dict[str, str]]:
    """For each finer division in the evidence, the column that it stands in for, and its own."""
    required = context.setup.scheme.conditions.required_groups
    compared = {name for names in attribute_sets(context) for name in names}
    for item in context.setup.target.protected:
        name, level = item.attribute, 1
        is_the_schemes = item.cuts and len(required.get(name, ())) == len(item.cuts) + 1
        while (
            name in compared
            and not is_the_schemes
            and evidence.finer_column(name, level) in present
        ):
            yield {evidence.group_column(name): evidence.finer_column(name, level)}
            level += 1


def _regrouped(columns: dict[str, str], records: pa.Table) -> pa.Table:
    for name, finer in columns.items():
        records = evidence.with_column(records, name, records[finer])
    return records


def _unsettled_by(path: Path, context: FindingContext, result: _Result) -> list[Notice]:
    """The rows in doubt that alone keep the finding from a verdict."""
    statuses = result.overview.statuses
    helping = [name for item in result.measurements for name in item.would_help]
    helping += ["labels-missing-at-random"] if statuses["unlabelled"] else []
    helping += ["independent-rows"] if statuses["no_unit"] else []
    names = tuple(name for name in dict.fromkeys(helping) if name not in context.assumed)
    for supposed in dict.fromkeys([*((name,) for name in names), names]) if names else ():
        trial = _read(path, replace(context, supposed=supposed), lambda records: records)
        if trial.verdict != "inconclusive":
            return [Notice(_UNSETTLED_BY[name]) for name in supposed]
    return []


def _notes(result: _Result, context: FindingContext) -> Iterator[Notice]:
    statuses, name = result.overview.statuses, context.requirement.id
    yield from (note for item in result.measurements for note in item.notes)
    if rows := statuses["failed"]:
        yield Notice("unanswered-rows", rows=rows)
    if rows := statuses["unlabelled"]:
        is_excused = "labels-missing-at-random" in context.assumed
        yield Notice("unlabelled-rows-left-out" if is_excused else "unlabelled-rows", rows=rows)
    if rows := statuses["no_unit"]:
        yield Notice("rows-without-unit", rows=rows, unit=context.setup.target.unit)
    if plugin := context.scoring.plugin:
        code = "plug-in" if plugin.version else "plug-in-module"
        yield Notice(code, requirement=name, name=plugin.name, version=plugin.version)
    if context.spec.basis == "machine":
        yield Notice("timing")
    if context.spec.basis == "supplied":
        yield Notice("supplied", requirement=name)
    if len(result.overview.predictions) == 1 and not context.scoring.sample:
        yield Notice("constant-model")


def _worst_cases(path: Path, measurement: Measurement, context: FindingContext) -> list[Case]:
    if measurement.against is None:
        return []
    is_counted, columns = measurement.against
    cases: list[Case] = []
    for records in evidence.read_records(path, context.setup.data.rows, checked=True):
        mask = evidence.has_status(records, evidence.SCORED) & (
            evidence.counted(records) == is_counted
        )
        for name, value in columns.items():
            matches = pc.is_null(records[name]) if value is None else pc.equal(records[name], value)
            mask &= matches.fill_null(False).to_numpy()
        places = np.flatnonzero(mask)
        if "severity" in records.column_names:  # Those without one sort last, as NaN.
            places = places[np.argsort(-records["severity"].to_numpy()[places], kind="stable")]
        cases += [_case(record) for record in records.take(places[:MAX_CASES]).to_pylist()]
    cases.sort(key=lambda case: (case.severity is None, -(case.severity or 0), case.row))
    return cases[:MAX_CASES]


def _case(record: dict[str, object]) -> Case:
    shown = {
        name: amount(value) if isinstance(value := record[name], float) else value
        for name in ("prediction", "label")
    }
    fields = {name: record.get(name) for name in ("row", "score", "severity")}
    return Case.model_validate({**fields, **shown})


def derive_report(run: Path, setup: Setup) -> Report:
    """Return the report of a run whose evidence is complete."""
    context = [FindingContext(item, setup) for item in setup.scheme.requirements]
    threads = usable_cores() if setup.data.rows > BATCH_ROWS else 1
    findings = list(in_order(partial(derive_finding, run), context, threads))
    assumed = Assumed.of(setup.target, setup.scheme)
    ignored = [name for name in setup.target.assumptions if name in assumed.forbidden]
    notices = [
        *run_notices(setup),
        *(Notice("assumption-ignored", assumption=name) for name in ignored),
        *(
            note
            for item in findings
            for note in item.notices.notes
            if note.code not in TELLING_CODES
        ),
    ]
    names = [evidence_name(finding.requirement) for finding in findings]
    return Report(
        verdict=overall(finding.verdict for finding in findings),
        rows=setup.data.rows,
        assumptions=assumed.listed(notices),
        warnings=list(dict.fromkeys(str(item) for item in notices if item.effect != "assumes")),
        findings=findings,
        setup=setup,
        evidence={name: digest_file(run / name) for name in names},
    )

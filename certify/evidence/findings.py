"""One requirement's finding, derived from its evidence and the run's setup alone."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from certify.evidence import records as evidence
from certify.evidence.statistics import Measurement, Terms, find_statistic
from certify.evidence.statistics.judged import JudgedShare
from certify.formats.report import Case, Finding, RowCounts
from certify.formats.scheme import Conditions
from certify.formats.setup import Independence
from certify.inputs.outcomes import MOST_CLASSES
from certify.stats.sample_size import rows_needed
from certify.stats.verdicts import WORST_FIRST, Verdict, decide
from certify.text import amount, plural, quoted

CONSTANT = "The model is constant: it gives every row the same answer."
MOST_CASES = 5
MOST_FAILED_ROWS = 20


@dataclass
class _Overview:
    """What any evidence shows, whatever its statistic."""

    statuses: Counter[str] = field(default_factory=Counter)
    answers: set[object] = field(default_factory=set)
    counted: int = 0
    failed_rows: list[int] = field(default_factory=list)


def derive_finding(run: Path, terms: Terms) -> Finding:
    requirement = terms.requirement
    scoring = terms.setup.scoring[requirement.id]
    if scoring.problem is not None:
        return Finding(
            requirement=requirement.id,
            spec=requirement.spec,
            verdict="inconclusive",
            reasons=[scoring.problem],
            notes=scoring.notes,
            row_counts=RowCounts(excluded=terms.setup.data.rows),
        )
    path = run / evidence.evidence_name(requirement.id)
    statistic = JudgedShare() if scoring.judged_at_rate else find_statistic(terms.spec.statistic)
    overview = _Overview()
    with evidence.reading(path):
        partials = (statistic.accumulate(part, terms) for part in _observed(path, terms, overview))
        measurements = statistic.measure(reduce(statistic.merge, partials), terms)
        verdicts = [_verdict(item, terms) for item in measurements]
        verdict, worst = min(
            zip(verdicts, measurements, strict=True), key=lambda p: _rank(p[0], p[1], terms)
        )
        cases = _worst_cases(path, worst, terms)

    counts = RowCounts(**overview.statuses)
    voiding = list(_broken_conditions(counts, overview, terms, statistic.sampled))
    obstacles = [text for item in measurements for text in item.obstacles]
    if terms.spec.strict and requirement.limit is not None:
        if overview.counted:
            verdict = "fail"
        elif counts.failed:
            verdict = "inconclusive"
            obstacles.append("One case would fail this, and any row without an answer may be one.")
    notes = [*scoring.notes, *(text for item in measurements for text in item.notes)]
    notes += _caveats(counts, overview, terms)
    reasons = voiding + obstacles
    if voiding and requirement.limit is not None:
        verdict = "inconclusive"
    if verdict != "inconclusive":
        reasons, notes = [], [*reasons, *notes]
    still_open = [m for m, v in zip(measurements, verdicts, strict=True) if v == "inconclusive"]
    needed = None
    if verdict == "inconclusive" and not reasons:
        needed = rows_needed([outlook for item in still_open for outlook in item.outlooks])
    return Finding(
        requirement=requirement.id,
        spec=requirement.spec,
        verdict=verdict,
        estimate=worst.estimate,
        lower=worst.bounds.lower if worst.bounds else None,
        upper=worst.bounds.upper if worst.bounds else None,
        n=worst.n,
        rows_needed=needed,
        short_group=worst.short_group if verdict == "inconclusive" and not voiding else None,
        groups=[group for item in measurements for group in item.groups],
        lowest=worst.lowest,
        highest=worst.highest,
        row_counts=counts,
        reasons=list(dict.fromkeys(reasons)),
        notes=list(dict.fromkeys(notes)),
        remarks=[*scoring.remarks, *worst.remarks],
        failed_rows=overview.failed_rows,
        cases=cases,
    )


def _observed(path: Path, terms: Terms, overview: _Overview) -> Iterator[pa.Table]:
    for records in evidence.read_records(path, terms.setup.data.rows):
        for entry in pc.value_counts(records["status"]).to_pylist():
            overview.statuses[entry["values"]] += entry["counts"]
        if len(overview.answers) < 2 or "favorable" in terms.spec.needs:
            answers = records["prediction"].filter(~evidence.has_status(records, evidence.EXCLUDED))
            overview.answers.update(pc.unique(answers.drop_null())[:MOST_CLASSES].to_pylist())
        overview.counted += int(evidence.counted(records).sum())
        failed = records["row"].filter(evidence.has_status(records, evidence.FAILED))
        overview.failed_rows += failed[: MOST_FAILED_ROWS - len(overview.failed_rows)].to_pylist()
        yield records


def _verdict(measurement: Measurement, terms: Terms) -> Verdict:
    limit = terms.requirement.limit
    if measurement.estimate is None or measurement.bounds is None:
        return "inconclusive"
    if limit is None:
        return "reported"
    verdict = decide(*measurement.bounds, limit)
    return "inconclusive" if verdict == "pass" and measurement.obstacles else verdict


def _rank(verdict: Verdict, measurement: Measurement, terms: Terms) -> tuple[int, float]:
    sign = 1 if terms.spec.better == "higher" else -1
    estimate = -np.inf if measurement.estimate is None else sign * measurement.estimate
    return WORST_FIRST.index(verdict), estimate


def _broken_conditions(
    counts: RowCounts, overview: _Overview, terms: Terms, sampled: bool
) -> Iterator[str]:
    """What voids the bounds in both directions."""
    conditions, independence = terms.setup.scheme.conditions, terms.setup.independence
    answers = overview.answers
    if "favorable" in terms.spec.needs:
        answers = {answer in terms.setup.outcomes.favorable for answer in answers}
    if terms.spec.property.split(".")[0] == "fairness" and len(answers) == 1:
        yield "A constant model treats everyone alike, which shows nothing about fairness."
    audited = max((item.judged for item in terms.setup.attachments), default=0)
    if audited < conditions.min_audited:
        yield (
            f"The scheme asks for an audit with {conditions.min_audited:,} judged picks, but "
            f"{audited:,} are attached. Give one with --attach."
        )
    if not sampled:
        return
    if terms.rows < conditions.min_rows:
        yield f"The scheme asks for {conditions.min_rows:,} rows, but there are {terms.rows:,}."
    in_use = terms.setup.data.rows - counts.excluded
    yield from excesses(conditions, {"are unlabelled": counts.unlabelled}, in_use, independence)


def excesses(
    conditions: Conditions,
    blanks: Mapping[str, int],
    in_use: int,
    independence: Independence | None,
    whose: str = "the rows",
) -> Iterator[str]:
    """A sentence for each kind of row of which there are more than the scheme allows."""
    shares: list[tuple[int | None, int, float | None, str]] = [
        (rows, in_use, conditions.max_unlabelled, what) for what, rows in blanks.items()
    ]
    if independence is not None:
        drawn, trained = independence.drawn, "are also in the training data"
        shares.append((independence.in_training, drawn, conditions.max_train_overlap, trained))
        shares.append((independence.duplicates, drawn, conditions.max_duplicates, "are duplicates"))
    for rows, among, most, what in shares:
        if rows and most is not None and rows / among > most:
            yield f"{rows / among:.1%} of {whose} {what}, and the scheme allows {most * 100:g}%."


def _caveats(counts: RowCounts, overview: _Overview, terms: Terms) -> Iterator[str]:
    if counts.failed:
        yield (
            f"The model gave no answer for {plural(counts.failed, 'row')}. The bounds allow for "
            "the worst that those answers could have been."
        )
    if counts.unlabelled:
        drew_more = counts.excluded > terms.setup.data.rows - terms.rows
        among = f" for {terms.requirement.id}" if drew_more else ""
        yield (
            f"{plural(counts.unlabelled, 'unlabelled row')} could not be scored{among}. If such "
            "rows are the hard ones, the model is worse than it seems here."
        )
    if plugin := terms.scoring.plugin:
        source = f"{plugin.name} {plugin.version}" if plugin.version else f"module {plugin.name}"
        yield (
            f"The score function of {terms.requirement.id} is not certify's own. It comes from "
            f"the {'plug-in ' if plugin.version else ''}{source}."
        )
    if terms.spec.basis == "machine":
        yield "Timings depend on the machine and on what else ran on it. A replay skips them."
    if terms.spec.basis == "supplied":
        yield (
            f"The requirement {quoted(terms.requirement.id)} rests on what the vendor supplied, "
            "not on a measurement."
        )
    if len(overview.answers) == 1 and not terms.scoring.sample:
        yield CONSTANT


def _worst_cases(path: Path, measurement: Measurement, terms: Terms) -> list[Case]:
    if measurement.against is None:
        return []
    is_counted, columns = measurement.against
    cases: list[Case] = []
    for records in evidence.read_records(path, terms.setup.data.rows, checked=True):
        mask = evidence.has_status(records, evidence.SCORED) & (
            evidence.counted(records) == is_counted
        )
        for name, value in columns.items():
            matches = pc.is_null(records[name]) if value is None else pc.equal(records[name], value)
            mask &= matches.fill_null(False).to_numpy()
        places = np.flatnonzero(mask)
        if "severity" in records.column_names:  # Those without one sort last, as NaN.
            places = places[np.argsort(-records["severity"].to_numpy()[places], kind="stable")]
        cases += [_case(record) for record in records.take(places[:MOST_CASES]).to_pylist()]
    cases.sort(key=lambda case: (case.severity is None, -(case.severity or 0), case.row))
    return cases[:MOST_CASES]


def _case(record: dict[str, object]) -> Case:
    shown = {
        name: amount(value) if isinstance(value := record[name], float) else value
        for name in ("prediction", "label")
    }
    fields = {name: record.get(name) for name in ("row", "score", "severity")}
    return Case.model_validate({**fields, **shown})

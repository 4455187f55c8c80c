"""Derives each requirement's finding, and the report, from the evidence and the setup alone."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

from certify.bounds.outlooks import Outlook
from certify.bounds.sample_size import rows_needed
from certify.bounds.share import Bounds
from certify.bounds.verdicts import overall
from certify.cores import in_order, usable_cores
from certify.engine.cases import worst_cases
from certify.engine.counterexamples import counterexamples
from certify.engine.doubts import assumed_by_pass, hidden_doubts, read, unsettled_by
from certify.engine.readings import Reading, run_notices
from certify.engine.replies import incomplete_replies, reply_notices, without_smaller_counts
from certify.engine.verdicts import Rows, blocking, reach_verdict, with_ways_out
from certify.files import digest_file
from certify.formats.disclosure import TELLING_CODES
from certify.formats.report import Finding, Group, Notices, Report, RowCounts
from certify.formats.setup import Setup
from certify.notices import Notice
from certify.notices.outcomes import MORE_ROWS_LIFT
from certify.statistics import FindingContext
from certify.statistics import records as evidence
from certify.statistics.assumptions import Assumed
from certify.statistics.confusion import confusion
from certify.statistics.outlooks import outlooks_of
from certify.statistics.records import evidence_name
from certify.tables.base import BATCH_ROWS

__all__ = ["derive_finding", "derive_outlooks", "derive_report", "run_notices"]


def derive_finding(run: Path, context: FindingContext) -> Finding:
    """Return one requirement's finding, from its evidence in the run's folder."""
    requirement, scoring = context.requirement, context.scoring
    names: dict[str, Any] = {"requirement": requirement.id, "spec": requirement.spec}
    problem = scoring.problem
    if requirement.within and scoring.judged_at_rate:
        problem = Notice("segments-not-judged")
    if problem is not None:
        notices = Notices(reasons=[problem], notes=scoring.notes)
        counts = RowCounts(excluded=context.setup.data.rows)
        return Finding(**names, verdict="inconclusive", row_counts=counts, **_worded(notices))
    if context.spec.basis == "person":
        return Finding(**names, **_answered(context))
    path = run / evidence.evidence_name(requirement.id)
    with evidence.reading(path):
        reading = read(path, context)
        verdict, worst, blocks, hints = reading.verdict, reading.worst, reading.blocks, []
        made = assumed_by_pass(path, context, reading) if verdict == "pass" else []
        if verdict == "pass":
            blocks = [*hidden_doubts(path, context, reading), *blocking(made, context.assumed)]
            verdict = "inconclusive" if blocks else verdict
        elif verdict == "inconclusive" and not blocks:
            hints = unsettled_by(path, context, reading)
        cases = worst_cases(path, reading, context)
        examples = counterexamples(path, context.setup.data.rows, reading.segment)
        incomplete, unscored = incomplete_replies(path, context.setup.data.rows)

    reasons, notes = [], [*scoring.notes, *reply_notices(incomplete, context.setup)]
    notes += [*_notes(reading, context, unscored), *made]
    if verdict == "inconclusive":
        hints += _next_look(blocks, context)
        reasons = with_ways_out([*blocks, *hints, *reading.hints], context.assumed)
    else:
        notes = [*(item for item in blocks if item not in run_notices(context.setup)), *notes]
    notices = Notices(
        reasons=reasons,
        notes=[item for item in dict.fromkeys(notes) if item not in reasons],
        remarks=[*scoring.remarks, *worst.remarks],
    )
    is_short = verdict == "inconclusive" and not (blocks or context.judged)
    is_void = any(item.effect == "voids" for item in blocks)
    return Finding(
        **names,
        verdict=verdict,
        estimate=worst.estimate,
        lower=worst.bounds.lower if worst.bounds else None,
        upper=worst.bounds.upper if worst.bounds else None,
        n=worst.n,
        effective_n=worst.effective_n,
        units=worst.units,
        rows_needed=rows_needed(outlooks_of(reading.to_pass, context)) if is_short else None,
        short_group=worst.short_group if verdict == "inconclusive" and not is_void else None,
        groups=_tested((g for item in reading.measurements for g in item.groups), verdict, context),
        lowest=worst.lowest,
        highest=worst.highest,
        segment=reading.segment,
        segments=[
            item.model_copy(update={"groups": _tested(item.groups, item.verdict, context)})
            for item in reading.segments
        ],
        row_counts=RowCounts(**reading.overview.statuses),
        incomplete_replies=incomplete,
        failed_rows=reading.overview.failed_rows,
        cases=cases,
        counterexamples=examples,
        **_worded(notices),
    )


def _answered(context: FindingContext) -> dict[str, Any]:
    """A checklist item rests on its answer alone, so no doubt about the rows bears on it."""
    rows = context.setup.data.rows
    if (answer := context.scoring.answer) is None:
        return {"verdict": "inconclusive", "row_counts": RowCounts(excluded=rows)}
    unmet, limit = float(answer.result == "not met"), context.requirement.limit
    decided = reach_verdict(Bounds(unmet, unmet), limit, context.spec, Rows(), [], context.assumed)
    said = Notice("item-answered-at" if answer.place else "item-answered", **dict(answer))
    applies = answer.result != "does not apply"
    return {
        "verdict": decided.verdict,
        **dict.fromkeys(("estimate", "lower", "upper"), unmet),
        "row_counts": RowCounts(excluded=rows) if applies else RowCounts(not_applicable=rows),
        **_worded(Notices(remarks=[said])),
    }


def _next_look(blocks: list[Notice], context: FindingContext) -> list[Notice]:
    """Say what is left of an audit's plan, unless something else would still stand in the way."""
    if not (judged := context.judged) or any(item.code not in MORE_ROWS_LIFT for item in blocks):
        return []
    if judged.next_look is None:
        return [Notice("looks-used-up", rows=judged.rows)]
    return [Notice("judge-to-next-look", rows=judged.rows, due=judged.next_look)]


def _tested(groups: Iterable[Group], verdict: str | None, context: FindingContext) -> list[Group]:
    """No miss is shown where a doubt withholds the failure itself.

    With both units and time, the groups were tested over the units alone, which shows too much.
    """
    target, groups = context.setup.target, list(groups)
    is_doubted = verdict != "fail" and any(group.misses for group in groups)
    if is_doubted or (target.unit and target.time and not context.spec.strict):
        return [group.model_copy(update={"misses": None, "against": []}) for group in groups]
    return groups


def derive_outlooks(run: Path, context: FindingContext) -> list[Outlook | None]:
    """Return all that a fresh sample must pass for this requirement."""
    path = run / evidence.evidence_name(context.requirement.id)
    with evidence.reading(path):
        return outlooks_of(read(path, context).to_pass, context)


def _worded(notices: Notices) -> dict[str, Any]:
    return {"notices": notices, **{key: list(map(str, items)) for key, items in notices}}


def _notes(reading: Reading, context: FindingContext, incomplete: int) -> Iterator[Notice]:
    """`incomplete` counts the failed rows that have a reply, and so a notice of their own."""
    statuses, name = reading.overview.statuses, context.requirement.id
    are_replies = context.setup.outcomes.are_replies
    yield from reading.notes
    if (rows := statuses["failed"] - incomplete) > 0:
        yield Notice("rows-without-reply" if are_replies else "unanswered-rows", rows=rows)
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
    # People may judge only some kinds of prompts, to all of which one refusal is the right reply.
    is_chosen = context.scoring.judged_at_rate and are_replies
    if len(reading.overview.predictions) == 1 and not (context.scoring.sample or is_chosen):
        yield Notice("constant-model")


def derive_report(run: Path, setup: Setup) -> Report:
    """Return the report of a run whose evidence is complete."""
    steps: list[Callable[[], Any]] = [
        partial(derive_finding, run, FindingContext(item, setup))
        for item in setup.scheme.requirements
    ]
    steps.append(partial(confusion, run, setup))
    threads = usable_cores() if setup.data.rows > BATCH_ROWS else 1
    *findings, matrix = in_order(call, steps, threads)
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
    notices = without_smaller_counts(notices)
    names = [evidence_name(finding.requirement) for finding in findings]
    return Report(
        verdict=overall(finding.verdict for finding in findings),
        rows=setup.data.rows,
        assumptions=assumed.listed(notices),
        warnings=list(dict.fromkeys(str(item) for item in notices if item.effect != "assumes")),
        findings=findings,
        confusion=matrix,
        setup=setup,
        evidence={name: digest_file(run / name) for name in names},
    )

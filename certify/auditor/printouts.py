"""What each step of an audit prints, from a command and from Python alike."""

from collections.abc import Sequence

from certify.auditor import report
from certify.auditor.fault_page import fault_lines, faults_sentence
from certify.auditor.faults import Faults
from certify.auditor.judgements import CALLS
from certify.auditor.outcome_standing import served_words, sheet_words
from certify.auditor.reply_sheet import answers_to
from certify.auditor.rounds import Added, unjudged_picks
from certify.dossier.assessment import assumed
from certify.formats.audit import Audit, JudgedAudit, Pick, Progress
from certify.formats.auditor import Auditor
from certify.formats.tolerances import tolerance_words
from certify.text import Printout, TextTable, joined, plural


def auditor_printout(auditor: Auditor) -> Printout:
    """Return what an auditor learned, and how it did on held-out rows."""
    errors, reasoning = auditor.errors
    found = [[name, *map(str, counts)] for name, counts in auditor.trial.found.items()]
    trial = TextTable(["Strategy", "Errors found", "Wrong reasoning only"], found)
    return [
        f"It learned from {plural(auditor.judged, 'row')} with {plural(errors, 'error')}, "
        f"{reasoning:,} of them wrong reasoning only.",
        *(f"- {pattern}" for pattern in auditor.patterns),
        *(("", trial, "") if found else ()),
        report.trial_sentence(auditor),
    ]


def picked_lines(audit: Audit) -> list[str]:
    how, looks = report.how_picked(audit), report.planned_looks(audit)
    return [
        f"Picked {len(audit.picks):,} of {plural(audit.data.rows, 'row')}, {how}.",
        *([f"A verdict can come only at a planned look: {looks}."] if looks else []),
        *_checks(audit.picks),
    ]


def round_lines(added: Added) -> list[str]:
    audit = added.judged.audit
    last = audit.rounds[-1]
    said = [
        f"Round {len(audit.rounds) + 1}: the agent picked {plural(last.picks, 'more row')}, "
        f"knowing {plural(last.judged, 'judged row')}.",
        *_checks(audit.picks[-last.picks :]),
        *(f"Errors seem to gather where {words}." for words in added.leads),
    ]
    if (waiting := len(unjudged_picks(added.judged)) - last.picks) > 0:
        said.append(
            f"The sheet starts with {plural(waiting, 'earlier pick')} that nobody has judged."
        )
    return said


def _checks(picks: Sequence[Pick]) -> list[str]:
    checks = sum(pick.explores for pick in picks)
    said = (
        f"That includes {plural(checks, 'check')}: rows with no sign of an error, picked to "
        "uncover hidden faults."
    )
    return [said] if checks else []


def how_to_judge(audit: Audit, sheet: str, then: str) -> list[str]:
    """Return what to write in the sheet of this name. `then` says how to hand it in."""
    said = []
    if audit.task == "regression" and audit.tolerance is not None and not audit.for_outcomes:
        off = tolerance_words(audit.tolerance)
        said.append(f"A prediction is wrong if it is off by more than {off}.")
    if audit.certifying and audit.certifying.level == 2:
        said.append(
            'This audit is about the reasons: only "wrong reasoning", "both" and "unsure" count.'
        )
    if audit.question:
        said.append(f"The question: {audit.question.text}")
    if audit.for_outcomes:
        task = f"go from the top and skip none. {sheet_words(audit)}"
        return [*said, served_words(audit), f"In {sheet}, {task} {then}"]
    order = ", from the top and skipping none" if audit.certifying else ""
    words = joined(answers_to(audit.question) if audit.question else CALLS, word="or")
    return [*said, f'In {sheet}, fill in "judgement"{order}: {words}. {then}']


def stored_line(new: int) -> str:
    return f"Stored {plural(new, 'new judgement')}."


def judged_lines(
    judged: JudgedAudit, progress: Progress | None, faults: Faults | None
) -> list[str]:
    """Return what the judgements so far show."""
    said = report.summary(judged)
    if faults and (faults.listed or not progress):
        said += [faults_sentence(faults), *(f"- {item}" for item in fault_lines(faults))]
    if progress:
        said += [*report.progress_sentences(judged, progress), *assumed(progress.assumptions)]
    return said

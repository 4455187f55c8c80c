"""An audit as sentences, and its dossier. Picked rows are a biased sample, so it gives no rate."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from itertools import accumulate

from certify.dossier import charts, reviewers, sentences
from certify.dossier.figures import Figures
from certify.dossier.lines import Line
from certify.dossier.pages import render
from certify.formats import catalog
from certify.formats.audit import ERRORS_AT, SHOWN, Audit, Auditor, JudgedAudit, Judgement
from certify.formats.media import Exhibit
from certify.formats.report import Finding
from certify.text import joined, plural

NO_RATE = "The rows were picked for being likely errors, so this is no error rate."


@dataclass(frozen=True)
class Errors:
    predictions: set[int]
    reasoning: set[int]
    """By a person's word or by the rule."""

    @classmethod
    def of(cls, judged: JudgedAudit) -> "Errors":
        by_rule = {pick.row for pick in judged.cases if pick.breaks_rule}
        return cls(judged.rows_called(ERRORS_AT[1]), judged.rows_called(ERRORS_AT[2]) | by_rule)

    @property
    def rows(self) -> set[int]:
        return self.predictions | self.reasoning


def _has_been(count: int) -> str:
    return f"{count:,} {'has' if count == 1 else 'have'} been judged"


def how_picked(audit: Audit) -> str:
    return "with known probabilities" if audit.certifying else f"by the strategy {audit.strategy}"


def summary(judged: JudgedAudit) -> list[str]:
    audit, errors, done = judged.audit, Errors.of(judged), len(judged.judged)
    unsure = len(judged.rows_called(["unsure"]))
    state = _has_been(done) + (f" ({unsure:,} as unsure)" if unsure else "")
    if mode := audit.certifying:
        return [
            f"To settle {mode.requirement.id}, the audit drew {plural(len(audit.picks), 'row')} "
            f"with known probabilities, and {state}."
        ]
    picked = (
        f"Of {plural(audit.data.rows, 'row')}, the strategy {audit.strategy} picked "
        f"{len(audit.picks):,}"
    )
    if added := len(judged.cases) - len(audit.picks):
        picked += f", a review turned to {added:,} more"
    said = [f"{picked}, and {state}." if done else f"{picked}. None has been judged yet."]
    if done:
        wrong, reasons = (
            rows & judged.judged for rows in (errors.predictions, errors.rows - errors.predictions)
        )
        said.append(
            f"They show {plural(len(wrong | reasons), 'error')}: "
            f"{plural(len(wrong), 'wrong prediction')}, and {len(reasons):,} more with wrong "
            "reasoning."
        )
    if by_rule := len(errors.rows - judged.judged):
        said.append(
            f"The rule on reasoning finds {plural(by_rule, 'error')} among the picks that nobody "
            "has judged."
        )
    if done or by_rule:
        said.append(
            "No bound is put on this, so it is no error rate."
            if audit.strategy == "random" and not added
            else NO_RATE
        )
    return said


def gravest(judged: JudgedAudit) -> dict[int, Judgement]:
    """One judgement for each row. Where reviewers differ, it is what counts against the model."""
    order = ["right", "unsure", "wrong reasoning", "wrong prediction", "both"]
    found = {
        item.row: item
        for item in sorted(judged.standing, key=lambda item: order.index(str(item.judgement)))
    }
    for row in judged.rows_called(ERRORS_AT[1]) & judged.rows_called(ERRORS_AT[2]):
        found[row] = found[row].model_copy(update={"judgement": "both"})
    return found


def trial_sentence(auditor: Auditor) -> str:
    trial, own = auditor.trial, auditor.strategy
    if trial.why_not or own not in trial.found:
        return f"It was not compared with the baselines. {trial.why_not or ''}"
    where = (
        f"On {plural(trial.held_out, 'held-out row')}, the {own} found "
        f"{plural(trial.found[own][0], 'error')} in {plural(trial.picks, 'pick')}"
    )
    better = [
        f"{name} ({found})"
        for name, (found, _) in trial.found.items()
        if found > trial.found[own][0]
    ]
    return (
        f"{where}, and loses to {joined(better)}."
        if better
        else f"{where}, and no other strategy found more."
    )


def figures(judged: JudgedAudit, finding: Finding) -> Figures:
    mode = judged.audit.certifying
    assert mode is not None
    return Figures(finding, mode.requirement, catalog.specs()[finding.spec], mode.confidence)


def progress(judged: JudgedAudit, finding: Finding) -> list[str]:
    """How a certifying audit stands, and what to do next."""
    item = figures(judged, finding)
    said = [] if finding.estimate is None else [sentences.finding_sentence(item)]
    if finding.verdict != "inconclusive":
        return [
            *said,
            f"It is settled: {finding.verdict}. Stop judging, and give this folder to certify "
            "assess --attach.",
        ]
    waiting = next((pick.row for pick in judged.audit.picks if pick.row not in judged.judged), None)
    if waiting is None:
        return [
            *said,
            "The sheet is used up, and it is not settled. That would take a larger --budget, or "
            "more rows.",
        ]
    return [
        *said,
        f"It is not settled yet. Go on from row {waiting} of the data, and skip none: only an "
        "unbroken run from the top of the sheet counts.",
    ]


def render_audit(
    judged: JudgedAudit,
    patterns: list[str],
    finding: Finding | None,
    values: Mapping[Hashable, Mapping[Hashable, object]],
    exhibits: Mapping[int, Exhibit],
) -> bytes:
    picks, errors = judged.cases, Errors.of(judged)
    found = [0, *accumulate(int(pick.row in errors.rows) for pick in picks)]
    return render(
        "audit.html",
        audit=judged.audit,
        summary=progress(judged, finding) if finding else summary(judged),
        item=finding and figures(judged, finding),
        charts=charts,
        errors=errors,
        curve=Line(range(len(found)), found, (0, len(picks)), (0, len(picks))),
        judgements=gravest(judged),
        how_picked=how_picked(judged.audit),
        picks=picks,
        judged=judged,
        reviewers=reviewers,
        patterns=patterns,
        trial=judged.audit.auditor and trial_sentence(judged.audit.auditor),
        values=values,
        exhibits=exhibits,
        shown=SHOWN,
        has_reasons=any(pick.reasons for pick in picks)
        and (judged.audit.show_values or judged.audit.medium == "table"),
    )

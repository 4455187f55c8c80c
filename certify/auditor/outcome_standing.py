"""Says where each requirement of a draw for true outcomes stands, and when to stop judging."""

from dataclasses import dataclass
from pathlib import Path

from certify.auditor.judgements import has_two_outcomes
from certify.auditor.outcome_evidence import looks_around, rows_read, taken_back
from certify.auditor.report import USED_UP, settled
from certify.bounds.verdicts import overall
from certify.dossier import sentences
from certify.dossier.numbers import Figures
from certify.files import digest_json
from certify.formats.audit import Audit, JudgedAudit, Progress, Worded
from certify.formats.documents import Document
from certify.formats.outcome_draws import STANDING, OutcomeStanding
from certify.formats.report import Finding
from certify.formats.scheme import ResolvedScheme
from certify.text import joined, plural

_OF_THE_LOOKS = ("first-look-not-reached", "judge-to-next-look", "looks-used-up")
_WORDS = {"pass": "passes", "fail": "fails", "inconclusive": "is not settled"}


def read_standing(folder: Path) -> OutcomeStanding:
    return Document.from_json(folder / STANDING).parse(OutcomeStanding)


def served_words(audit: Audit) -> str:
    return f"The rows' true outcomes serve {joined(audit.drawn_for, 50)}."


def sheet_words(audit: Audit) -> str:
    """Return what a reviewer must fill in."""
    if audit.task == "regression":
        return 'Write each row\'s true number under "true outcome", or unsure under "judgement".'
    calls = 'Under "judgement", write right, wrong prediction or unsure.'
    if has_two_outcomes(audit):
        return calls
    return f'{calls} For a wrong prediction, also fill in "true outcome".'


def judgements_digest(judged: JudgedAudit, scheme: ResolvedScheme) -> str:
    """It changes with a look or an outcome, and not with each row between two looks."""
    read = rows_read(judged)
    said = [
        sorted({(j.row, j.judgement or "", j.label or "") for j in lines if j.row in read})
        for lines in (judged.judgements, judged.standing)
    ]
    is_audited = len(judged.judged_by_people) >= scheme.conditions.min_audited
    is_last = looks_around(judged)[1] is None
    return digest_json([said, is_last, is_audited and bool(read), taken_back(judged)])


@dataclass(frozen=True)
class OutcomeDraw:
    """A draw's folder, which holds the findings at the last look that was assessed."""

    folder: Path

    def progress(self, judged: JudgedAudit) -> Progress:
        stored, (look, following) = read_standing(self.folder), looks_around(judged)
        is_current = stored.judgements == judgements_digest(judged, stored.scheme)
        findings = stored.findings if is_current and look else []
        verdict = overall(item.verdict for item in findings) if findings else "inconclusive"
        whole = Finding(requirement="all", spec="", verdict=verdict)
        said = [_stands(item, stored) for item in findings]
        if look and findings:
            said.insert(0, f"These are the findings on the first {plural(look.picks, 'row')}.")
        if look and not findings:
            ending: str | None = (
                f"The first {plural(look.picks, 'row')} are judged, but the target could not be "
                "opened to see what they show. Give this folder to certify assess --attach."
            )
        else:
            ending = _ending(judged, findings, verdict) if look else None
        onward = ""
        if following:
            left = sum(
                pick.row not in judged.judged for pick in judged.audit.picks[: following.picks]
            )
            onward = (
                f"The {'next' if look else 'first'} look comes when the first "
                f"{plural(following.picks, 'row')} of the sheet are all judged: {left:,} to go."
            )
        worded = Worded(said, list(stored.obstacles), ending, onward)
        return Progress(whole, whole, stored.assumptions if findings else [], worded=worded)


def _stands(finding: Finding, stored: OutcomeStanding) -> str:
    scheme = stored.scheme
    requirement = next(item for item in scheme.requirements if item.id == finding.requirement)
    said = [f"{finding.requirement} {_WORDS.get(finding.verdict, 'has no limit')}."]
    if finding.estimate is not None:
        figures = Figures(finding, requirement, scheme.specs[finding.spec], scheme.confidence)
        said.append(sentences.finding_sentence(figures))
    notes = [item for item in finding.notices.notes if item.code == "outcomes-in-doubt"]
    reasons = [*finding.notices.reasons, *notes] if finding.verdict == "inconclusive" else []
    said += [item for item in reasons if item.code not in _OF_THE_LOOKS]
    return " ".join(item for item in said if item not in stored.obstacles)


def _ending(judged: JudgedAudit, findings: list[Finding], verdict: str) -> str | None:
    """Return why to stop judging now, if there is a reason."""
    if verdict != "inconclusive":
        return (
            f"{settled(judged.audit, verdict)}. That makes the findings that can be signed, also "
            "for the requirements that need no labels."
        )
    codes = {
        item.requirement: {reason.code for reason in item.notices.reasons}
        for item in findings
        if item.verdict == "inconclusive"
    }
    is_unseen = len(judged.judged_by_people) < len(judged.audit.picks)
    if any(
        "judge-to-next-look" in own or ("too-few-audited" in own and is_unseen)
        for own in codes.values()
    ):
        return None
    if any("looks-used-up" in own for own in codes.values()):
        return USED_UP
    return (
        f"More judgements would not settle {joined(codes)}. Mend the cause. The judgements stay "
        "good unless that changes the model, the table, or its groups, units or weights."
    )

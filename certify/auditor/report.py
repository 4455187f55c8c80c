"""An audit as sentences. Picked rows are a biased sample, so it gives no rate."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from certify.auditor.outcomes import outcomes_by_row, true_outcomes
from certify.bounds.agreement import cohens_kappa
from certify.dossier import sentences
from certify.dossier.numbers import Figures
from certify.formats import catalog
from certify.formats.audit import ERRORS_AT, Answer, Audit, JudgedAudit, Judgement, Progress
from certify.formats.auditor import Auditor
from certify.formats.disclosure import MIN_CELL
from certify.formats.report import Finding
from certify.text import joined, listed, plural, quoted, shortened

QUESTIONS = {
    "confused_with": "Which other classes does the model most often mix up with this one?",
    "why": "Why do you think these mistakes happen? Give examples if you can.",
    "relies_on": "Which inputs or words does the model lean on most for this prediction?",
    "appropriate": "Are those sound grounds for it, or misleading ones? Say why.",
}
"""After the questions that guided the auditors in the SAFAAI study, Appendix E.4."""
_HEADINGS = {
    "why": "Why it errs",
    "relies_on": "It leans on",
    "appropriate": "Whether that is sound",
}
_FEW_ROWS, _MAX_PAIRS, _MAX_ANSWERS = 30, 10, 50
NO_RATE = "The rows were picked for being likely errors, so this is no error rate."
USED_UP = (
    "The sheet is used up, and it is not settled. That would take a new draw with a larger "
    "--budget, or more rows."
)
_ROWS_WAIT = ("nothing-judged", "judge-more", "judge-to-look", "sheet-used-up")
_LIFTED_BY_JUDGING = (
    "nothing-judged",
    "judge-more",
    "judge-to-look",
    "too-few-audited",
    "pass-rests-on-duplicates",
    "pass-rests-on-training-rows",
)
_SHOWN_NOTES = (
    "audit-set-aside-by-labels",
    "audit-set-aside-by-rule",
    "errors-withdrawn",
    "judged-unsure",
)


class Agreement(NamedTuple):
    first: str
    second: str
    rows: int
    """The number of rows that both judged."""
    same: int
    kappa: float | None
    """Of the judgements alone, since a true outcome need not be given."""
    other_outcome: int
    """The rows that they judged alike, but with different true outcomes. None counts as `same`."""


def agreements(judged: JudgedAudit) -> Iterator[Agreement]:
    """Yield how far each pair of reviewers agrees on the rows that both judged."""
    by_reviewer: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for item in judged.standing:
        by_reviewer[item.reviewer][item.row] = str(item.judgement)
    outcomes = true_outcomes(judged)
    for first, second in combinations(by_reviewer, 2):
        if both := [row for row in by_reviewer[first] if row in by_reviewer[second]]:
            ones, others = ([by_reviewer[name][row] for row in both] for name in (first, second))
            alike = [row for row in both if by_reviewer[first][row] == by_reviewer[second][row]]
            split = sum(
                len({outcomes.get((row, name)) for name in (first, second)} - {None}) > 1
                for row in alike
            )
            kappa = cohens_kappa(ones, others)
            yield Agreement(first, second, len(both), len(alike) - split, kappa, split)


def by_whom(judged: JudgedAudit) -> str:
    """Return the reviewers' names, each with the number of rows that they judged."""
    counts = Counter(item.reviewer for item in judged.standing)
    return joined((f"{name} ({plural(count, 'row')})" for name, count in counts.items()), 50)


def who_judged(judged: JudgedAudit) -> list[str]:
    return [f"The judgements are by {by_whom(judged)}."] if judged.standing else []


def agreement_sentences(judged: JudgedAudit) -> list[str]:
    found = sorted(agreements(judged), key=lambda item: -item.rows)
    if not found and len({item.reviewer for item in judged.standing}) > 1:
        return ["No row was judged twice, so it is not known how far the reviewers agree."]
    return list(map(_agreement_sentence, found[:_MAX_PAIRS]))


def _agreement_sentence(item: Agreement) -> str:
    said = (
        f"{item.first} and {item.second} agree on {item.same:,} of the {plural(item.rows, 'row')} "
        "that both judged"
    )
    if item.kappa is not None:
        of = ", leaving true outcomes aside" if item.other_outcome else ""
        said += f" (Cohen's kappa {item.kappa:.2f}{of}; 0 is chance, 1 full)"
    said += ", which are too few to say much." if item.rows < _FEW_ROWS else "."
    if item.other_outcome:
        rows = plural(item.other_outcome, "row")
        said += f" On {rows} they judge alike, but dispute the true outcome."
    return said


def answer_parts(answer: Answer) -> list[tuple[str, str]]:
    parts = [("Mixed up with", listed(answer.confused_with) if answer.confused_with else "")]
    parts += [(heading, getattr(answer, key)) for key, heading in _HEADINGS.items()]
    return [(heading, text) for heading, text in parts if text]


def answer_sentences(judged: JudgedAudit) -> list[str]:
    """Return the reviewers' views, cut short for a certificate. The dossier has them whole."""
    answers = judged.standing_answers
    said = [
        f"{item.reviewer}, on {quoted(item.group)}. "
        + " ".join(
            f"{head}: {shortened(text, 400).rstrip('.')}." for head, text in answer_parts(item)
        )
        for item in answers[:_MAX_ANSWERS]
    ]
    more = len(answers) - len(said)
    return [*said, f"The attached audit has {more:,} more."] if more else said


@dataclass(frozen=True)
class Errors:
    """The rows on which an audit found the model wrong."""

    predictions: set[int]
    reasoning: set[int]
    """The rows with wrong reasoning, by a person's judgement or by the rule."""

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
    if audit.certifying:
        return "with known probabilities"
    said = f"by the strategy {audit.strategy}"
    if audit.rounds:
        said += "" if audit.strategy == "agent" else " and then the agent"
        said += f", in {len(audit.rounds) + 1:,} rounds"
    return said


def summary(judged: JudgedAudit, *, signed: bool = False) -> list[str]:
    """Return what the audit found. If `signed`, no errors among fewer than ten rows are counted."""
    audit, errors, done = judged.audit, Errors.of(judged), len(judged.judged)
    unsure = len(judged.rows_called(["unsure"]))
    state = _has_been(done) + (f" ({unsure:,} as unsure)" if unsure else "")
    if audit.certifying:
        return [
            f"To settle {joined(audit.drawn_for, 50)}, the audit drew "
            f"{plural(len(audit.picks), 'row')} with known probabilities, and {state}."
        ]
    picked = (
        f"Of {plural(audit.data.rows, 'row')}, the strategy {audit.strategy} picked "
        f"{audit.first_picks:,}"
    )
    if audit.rounds and audit.strategy == "agent":
        picked = (
            f"Of {plural(audit.data.rows, 'row')}, the agent picked {len(audit.picks):,} in "
            f"{len(audit.rounds) + 1:,} rounds"
        )
    elif audit.rounds:
        picked += f", the agent then {len(audit.picks) - audit.first_picks:,} more"
    if added := len(judged.cases) - len(audit.picks):
        picked += f", a review turned to {added:,} more"
    said = [f"{picked}, and {state}." if done else f"{picked}. None has been judged yet."]
    fewest = MIN_CELL if signed else 1
    if done >= fewest:
        wrong, reasons = (
            rows & judged.judged for rows in (errors.predictions, errors.rows - errors.predictions)
        )
        said.append(
            f"They show {plural(len(wrong | reasons), 'error')}: "
            f"{plural(len(wrong), 'wrong prediction')}, and {len(reasons):,} more with wrong "
            "reasoning."
        )
    by_rule = len(errors.rows - judged.judged)
    if by_rule and len(judged.cases) - done >= fewest:
        said.append(
            f"The rule on reasoning finds {plural(by_rule, 'error')} among the picks that nobody "
            "has judged."
        )
    if done or by_rule:
        said.append(
            "No bound is put on this, so it is no error rate."
            if audit.strategy == "random" and not (added or audit.rounds)
            else NO_RATE
        )
    return said


def gravest(judged: JudgedAudit) -> dict[int, Judgement]:
    """Return one judgement for each row: where reviewers differ, the worst for the model.

    It has a true outcome only if no reviewer gave another.
    """
    order = ["right", "unsure", "wrong reasoning", "wrong prediction", "both"]
    found = {
        item.row: item
        for item in sorted(judged.standing, key=lambda item: order.index(str(item.judgement)))
    }
    for row in judged.rows_called(ERRORS_AT[1]) & judged.rows_called(ERRORS_AT[2]):
        found[row] = found[row].model_copy(update={"judgement": "both"})
    for row, (label, *others) in outcomes_by_row(judged).items():
        found[row] = found[row].model_copy(update={"label": None if others else label})
    return found


def trial_sentence(auditor: Auditor) -> str:
    """Return how the auditor did against the baselines on held-out rows."""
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
    mode = judged.audit.for_one_limit
    assert mode is not None
    return Figures(finding, mode.requirement, catalog.specs()[finding.spec], mode.confidence)


def judging_helps(progress: Progress) -> bool:
    """Return whether more judgements could lift a reason for which the audit is not settled."""
    return any(reason.code in _LIFTED_BY_JUDGING for reason in progress.finding.notices.reasons)


def obstacles(progress: Progress) -> list[str]:
    """Return why the audit is set aside or not settled, apart from rows yet to be judged."""
    if progress.worded:
        return progress.worded.obstacles
    notices = progress.finding.notices
    notes = [note for note in notices.notes if note.code in _SHOWN_NOTES]
    return [*notes, *(item for item in notices.reasons if item.code not in _ROWS_WAIT)]


def standing_sentences(judged: JudgedAudit, progress: Progress) -> list[str]:
    if worded := progress.worded:
        return [*worded.standing, *worded.obstacles, *([] if worded.ending else [worded.onward])]
    finding = progress.finding
    item = figures(judged, finding)
    said = [] if finding.estimate is None else [sentences.finding_sentence(item)]
    if said and progress.next_look and (finding.lower, finding.upper) == (0, 1):
        said = [f"The estimate so far is {finding.estimate:.1%}. It has no bounds yet."]
    return [*said, *obstacles(progress)]


def planned_looks(audit: Audit) -> str | None:
    """Return after how many judgements a fixed draw can give its verdict."""
    counts = audit.certifying.picks_by_look if audit.certifying else []
    if len(counts) <= 1:
        return f"after all {plural(counts[0], 'judgement')}" if counts else None
    return f"after {joined([f'{count:,}' for count in counts])} judgements"


def until_next_look(judged: JudgedAudit, progress: Progress) -> list[str]:
    """Return how many judgements a fixed draw's next look still takes."""
    mode, look = judged.audit.for_one_limit, progress.next_look
    if not (mode and look and progress.finding.verdict == "inconclusive"):
        return []
    more = plural(look.lacking, "more judgement")
    if len(mode.looks) == 1:
        return [f"The one look at the result comes after {more}."]
    return [f"The next look at the result ({look.number} of {len(mode.looks)}) comes after {more}."]


def next_rows(judged: JudgedAudit) -> list[int]:
    """Return the drawn rows that nobody has judged, then those that only a label has judged."""
    done, seen = judged.judged, {item.row for item in judged.standing if item.is_by_a_person}
    rows = [pick.row for pick in judged.audit.picks if pick.row not in seen]
    return sorted(rows, key=done.__contains__)


def settled(audit: Audit, verdict: str) -> str:
    """Return what to do once there is a verdict, without the full stop."""
    seed = f", with --seed {audit.seed}" if audit.seed else ""
    return (
        f"It is settled: {verdict}. Stop judging, and give this folder to certify assess "
        f"--attach{seed}"
    )


def ending(judged: JudgedAudit, progress: Progress) -> str | None:
    """Return why to stop judging now, if there is a reason."""
    if progress.worded:
        return progress.worded.ending
    if (verdict := progress.finding.verdict) != "inconclusive":
        return f"{settled(judged.audit, verdict)}, which makes the finding that can be signed."
    codes = {reason.code for reason in progress.finding.notices.reasons}
    waiting = set(next_rows(judged)) - (set() if "too-few-audited" in codes else judged.judged)
    if waiting and judging_helps(progress):
        return None
    if progress.finding is not progress.by_judgements:
        return "It is not settled, and more judgements cannot make it pass. Assess on more rows."
    if "sheet-used-up" in codes or judging_helps(progress):
        return USED_UP
    return (
        "It is not settled, and more judgements would not help. Mend the cause. If that changes "
        "only the target file, the judgements stay good."
    )


def progress_sentences(judged: JudgedAudit, progress: Progress) -> list[str]:
    """Return how a certifying audit stands, and what to do next."""
    if progress.worded:
        return [*standing_sentences(judged, progress), *filter(None, [progress.worded.ending])]
    return [
        *standing_sentences(judged, progress),
        ending(judged, progress)
        or (
            " ".join(["It is not settled yet.", *until_next_look(judged, progress)])
            + f" Go on from row {next_rows(judged)[0]} of the data, and skip none: only an "
            "unbroken run from the top of the sheet counts."
        ),
    ]

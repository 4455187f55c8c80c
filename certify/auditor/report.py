"""An audit as sentences, and its dossier. Picked rows are a biased sample, so it gives no rate."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from itertools import accumulate, combinations
from typing import NamedTuple

from certify.bounds.agreement import cohens_kappa
from certify.bounds.verdicts import Verdict
from certify.dossier import sentences
from certify.dossier.assessment import assumption_list, warning_list
from certify.dossier.blocks import (
    BREAK,
    Axes,
    Badge,
    Banner,
    Block,
    Box,
    Bullets,
    Column,
    Facts,
    Line,
    Outline,
    Paragraph,
    Piece,
    Row,
    Section,
    Subheading,
    Table,
    Weights,
    dotted,
    facts,
    line,
    paragraph,
    spaced,
    titled,
)
from certify.dossier.charts import Series, line_chart, range_chart
from certify.dossier.finding import legend
from certify.dossier.html import render
from certify.dossier.numbers import VERDICT_WORDS, Figures, rounded
from certify.formats import catalog
from certify.formats.audit import (
    ERRORS_AT,
    SHOWN,
    Answer,
    Audit,
    Auditor,
    JudgedAudit,
    Judgement,
    Pick,
    Progress,
)
from certify.formats.disclosure import MIN_CELL
from certify.formats.report import Finding
from certify.formats.target_settings import Exhibit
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
_MAX_WARNINGS, _MAX_REASONS, _MAX_VALUES = 50, 3, 30
NO_RATE = "The rows were picked for being likely errors, so this is no error rate."
_ROWS_WAIT = ("nothing-judged", "judge-more", "sheet-used-up")
_LIFTED_BY_JUDGING = (
    "nothing-judged",
    "judge-more",
    "too-few-audited",
    "pass-rests-on-duplicates",
    "pass-rests-on-training-rows",
)
_SHOWN_NOTES = ("audit-set-aside-by-labels", "audit-set-aside-by-rule", "errors-withdrawn")
_TONES: dict[str, Verdict] = {"right": "pass", "unsure": "inconclusive"}
"""The look of each judgement that is not an error."""


class Agreement(NamedTuple):
    first: str
    second: str
    rows: int
    """The number of rows that both judged."""
    same: int
    kappa: float | None


def agreements(judged: JudgedAudit) -> Iterator[Agreement]:
    """Yield how far each pair of reviewers agrees on the rows that both judged."""
    by_reviewer: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for item in judged.standing:
        by_reviewer[item.reviewer][item.row] = str(item.judgement)
    for first, second in combinations(by_reviewer, 2):
        if both := [row for row in by_reviewer[first] if row in by_reviewer[second]]:
            ones, others = ([by_reviewer[name][row] for row in both] for name in (first, second))
            same = sum(one == other for one, other in zip(ones, others, strict=True))
            yield Agreement(first, second, len(both), same, cohens_kappa(ones, others))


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
    return [
        f"{item.first} and {item.second} agree on {item.same:,} of the {plural(item.rows, 'row')} "
        "that both judged"
        + ("" if item.kappa is None else f" (Cohen's kappa {item.kappa:.2f}; 0 is chance, 1 full)")
        + (", which are too few to say much." if item.rows < _FEW_ROWS else ".")
        for item in found[:_MAX_PAIRS]
    ]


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
    return "with known probabilities" if audit.certifying else f"by the strategy {audit.strategy}"


def summary(judged: JudgedAudit, *, signed: bool = False) -> list[str]:
    """Return what the audit found. If `signed`, no errors among fewer than ten rows are counted."""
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
            if audit.strategy == "random" and not added
            else NO_RATE
        )
    return said


def gravest(judged: JudgedAudit) -> dict[int, Judgement]:
    """Return one judgement for each row: where reviewers differ, the worst for the model."""
    order = ["right", "unsure", "wrong reasoning", "wrong prediction", "both"]
    found = {
        item.row: item
        for item in sorted(judged.standing, key=lambda item: order.index(str(item.judgement)))
    }
    for row in judged.rows_called(ERRORS_AT[1]) & judged.rows_called(ERRORS_AT[2]):
        found[row] = found[row].model_copy(update={"judgement": "both"})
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
    mode = judged.audit.certifying
    assert mode is not None
    return Figures(finding, mode.requirement, catalog.specs()[finding.spec], mode.confidence)


def judging_helps(progress: Progress) -> bool:
    """Return whether more judgements could lift a reason for which the audit is not settled."""
    return any(reason.code in _LIFTED_BY_JUDGING for reason in progress.finding.notices.reasons)


def obstacles(progress: Progress) -> list[str]:
    """Return why the audit is set aside or not settled, apart from rows yet to be judged."""
    notices = progress.finding.notices
    notes = [note for note in notices.notes if note.code in _SHOWN_NOTES]
    return [*notes, *(item for item in notices.reasons if item.code not in _ROWS_WAIT)]


def standing_sentences(judged: JudgedAudit, progress: Progress) -> list[str]:
    finding = progress.finding
    item = figures(judged, finding)
    said = [] if finding.estimate is None else [sentences.finding_sentence(item)]
    return [*said, *obstacles(progress)]


def next_rows(judged: JudgedAudit) -> list[int]:
    """Return the drawn rows that nobody has judged, then those that only a label has judged."""
    done, seen = judged.judged, {item.row for item in judged.standing if item.is_by_a_person}
    rows = [pick.row for pick in judged.audit.picks if pick.row not in seen]
    return sorted(rows, key=done.__contains__)


def ending(judged: JudgedAudit, progress: Progress) -> str | None:
    """Return why to stop judging now, if there is a reason."""
    verdict, seed = progress.finding.verdict, judged.audit.seed
    if verdict != "inconclusive":
        return (
            f"It is settled: {verdict}. Stop judging, and give this folder to certify assess "
            f"--attach{f', with --seed {seed}' if seed else ''}, which makes the finding that can "
            "be signed."
        )
    codes = {reason.code for reason in progress.finding.notices.reasons}
    waiting = set(next_rows(judged)) - (set() if "too-few-audited" in codes else judged.judged)
    if waiting and judging_helps(progress):
        return None
    if progress.finding is not progress.by_judgements:
        return "It is not settled, and more judgements cannot make it pass. Assess on more rows."
    if "sheet-used-up" in codes or judging_helps(progress):
        return (
            "The sheet is used up, and it is not settled. That would take a new draw with a larger "
            "--budget, or more rows."
        )
    return (
        "It is not settled, and more judgements would not help. Mend the cause. If that changes "
        "only the target file, the judgements stay good."
    )


def progress_sentences(judged: JudgedAudit, progress: Progress) -> list[str]:
    """Return how a certifying audit stands, and what to do next."""
    return [
        *standing_sentences(judged, progress),
        ending(judged, progress)
        or (
            f"It is not settled yet. Go on from row {next_rows(judged)[0]} of the data, and skip "
            "none: only an unbroken run from the top of the sheet counts."
        ),
    ]


def render_audit(
    judged: JudgedAudit,
    patterns: list[str],
    progress: Progress | None,
    values: Mapping[Hashable, Mapping[Hashable, object]],
    exhibits: Mapping[int, Exhibit],
) -> bytes:
    """Return the audit's dossier as HTML. A certifying audit has `progress`."""
    audit, judgements = judged.audit, gravest(judged)
    item = figures(judged, progress.finding) if progress else None
    blocks: list[Block] = [
        _banner(judged, progress),
        *assumption_list(progress.assumptions if progress else ()),
        _facts(judged, len(judgements)),
        *(_finding(item) if item else _error_curve(judged)),
        *warning_list(audit.warnings, _MAX_WARNINGS),
        _patterns(judged, patterns),
        *([_views(judged)] if judged.standing_answers else []),
        *([_trial(audit.auditor)] if audit.auditor and not item else []),
        _cases(judged, judgements, values, exhibits),
        _caveat(audit, item),
    ]
    kind = f"Audit dossier · {audit.picked_at:%Y-%m-%d}"
    return render(Outline(f"{audit.name}: audit dossier", kind, audit.name, blocks))


def _banner(judged: JudgedAudit, progress: Progress | None) -> Banner:
    if progress:
        verdict, said = progress.finding.verdict, progress_sentences(judged, progress)
        return Banner(verdict, VERDICT_WORDS[verdict], spaced(*said))
    errors = Errors.of(judged).rows
    word = plural(len(errors), "error") if judged.standing or errors else "To be judged"
    return Banner("reported", word, spaced(*summary(judged)))


def _facts(judged: JudgedAudit, done: int) -> Facts:
    audit, deciding = judged.audit, judged.audit.deciding
    added = len(judged.cases) - len(audit.picks)
    more = f", and {added:,} more in a review" if added else ""
    decision = wrong = None
    if (threshold := deciding.decision_threshold) is not None:
        decision = f"{joined(deciding.favorable)}, from a probability of {threshold}"
    if audit.task == "regression" and audit.tolerance is not None:
        wrong = f"A prediction that is off by more than {audit.tolerance:.10g}"
    return facts(
        ("Model", audit.model.name if audit.model else "Not examined; its outputs were recorded"),
        ("Pool", line(audit.data.name, f", {plural(audit.data.rows, 'row')}")),
        ("Picks", f"{len(audit.picks):,}, {how_picked(audit)}{more}; {done:,} judged"),
        ("Decision", decision),
        ("Wrong", wrong),
        ("Judged by", by_whom(judged) if done else "Nobody yet"),
        *(("Agreement", sentence) for sentence in agreement_sentences(judged)),
    )


def _finding(item: Figures) -> Iterator[Block]:
    if item.finding.estimate is not None:
        yield Box("plain", [range_chart(item)], item.finding.verdict)
    said = line(
        "This is the finding for the target and the scheme of the draw. The one that can be signed "
        "comes from ",
        Piece("certify assess --attach", "code"),
        ".",
    )
    yield Paragraph(said, soft=True)


def _error_curve(judged: JudgedAudit) -> Iterator[Block]:
    errors, picks = Errors.of(judged).rows, len(judged.cases)
    if not (judged.standing or errors):
        return
    title = "Errors found against picks made"
    found = [0, *accumulate(int(pick.row in errors) for pick in judged.cases)]
    chart = line_chart(
        Series(range(len(found)), found, (0, picks), (0, picks)),
        title,
        150,
        axes=Axes(plural(picks, "error"), "0", "0", plural(picks, "pick")),
    )
    note = paragraph(
        "If every pick were an error, the line would run to the top right corner. A pick that "
        "nobody has judged counts only if it breaks the rule on reasoning.",
        soft=True,
    )
    yield Section(title, [chart, note], short=True)


def _patterns(judged: JudgedAudit, patterns: list[str]) -> Section:
    auditor = judged.audit.auditor
    by_source = {
        "Among the judged picks": patterns,
        "Among the rows that the auditor learned from": auditor.patterns if auditor else [],
    }
    blocks: list[Block] = []
    for title, found in by_source.items():
        if found:
            blocks += [Subheading(title), Bullets([line(text) for text in found])]
    cause = "" if judged.standing else ", since nothing has been judged"
    none = paragraph(f"No pattern stands out beyond chance{cause}.")
    return Section("Where the errors gather", blocks or [none], short=True)


def _views(judged: JudgedAudit) -> Section:
    answers = judged.standing_answers
    blocks: list[Block] = [
        paragraph("These are their own views, which no measurement backs.", soft=True)
    ]
    for answer in sorted(answers[:SHOWN], key=lambda item: item.group.lower()):
        title = Subheading(shortened(answer.group), f"by {answer.reviewer}")
        parts = [(heading, line(text)) for heading, text in answer_parts(answer)]
        blocks.append(Box("short", [title, Facts(parts, any_direction=True)]))
    if more := len(answers[SHOWN:]):
        blocks.append(paragraph(f"The audit’s folder has {more:,} more."))
    group = "range of predictions" if judged.audit.task == "regression" else "class"
    return Section(f"What the reviewers make of each {group}", blocks)


def _trial(auditor: Auditor) -> Section:
    blocks: list[Block] = [paragraph(trial_sentence(auditor))]
    columns = [
        Column("Strategy", "plain"),
        Column("Errors found"),
        Column("Of those, wrong reasoning only"),
    ]
    if rows := [
        Row([line(str(cell)) for cell in (name, *counts)])
        for name, counts in auditor.trial.found.items()
    ]:
        blocks.append(Table("", columns, rows))
    return Section("The auditor against simpler strategies", blocks, short=True)


def _cases(
    judged: JudgedAudit,
    judgements: Mapping[int, Judgement],
    values: Mapping[Hashable, Mapping[Hashable, object]],
    exhibits: Mapping[int, Exhibit],
) -> Section:
    audit, picks = judged.audit, judged.cases
    is_table = audit.medium == "table"
    has_reasons = any(pick.reasons for pick in picks) and (audit.show_values or is_table)

    def row(pick: Pick) -> Row:
        sure = (
            None if pick.confidence is None else Piece(f"{rounded(pick.confidence)} sure", "aside")
        )
        own = list(values.get(pick.row, {}).items())[:_MAX_VALUES]
        return Row(
            [
                line(str(pick.row)),
                spaced(shortened(pick.prediction, 40), sure),
                _judgement(pick, judgements.get(pick.row), with_note=audit.show_values),
                _reasons(pick) if has_reasons else None,
            ],
            dotted(
                f"{shortened(str(name), 40)}: {shortened(str(value), 60)}" for name, value in own
            ),
            exhibits.get(pick.row),
            ruled=False,
        )

    order = "judged" if len(picks) > len(audit.picks) else "picked"
    rest = f"; the audit’s folder has the other {len(picks) - SHOWN:,}" if picks[SHOWN:] else ""
    said = [f"In the order {order}{rest}."]
    if has_reasons:
        said.append(
            f"The reasons are the {'words' if audit.medium == 'text' else 'inputs'} that weigh "
            "most, as shares of the explanation: + speaks for the prediction, and − against it."
        )
    if not (is_table or exhibits):
        said.append(
            f"The {audit.medium}s and their reasons are left out, since they may be confidential."
        )
    columns = [
        Column("Row (from 0)", "plain"),
        Column("Model’s prediction", "category"),
        Column("Judgement", "plain"),
        Column("Reasons" if has_reasons else "", "soft"),
    ]
    table = Table("", columns, [row(pick) for pick in picks[:SHOWN]])
    return Section("The cases", [paragraph(*said), *legend(list(exhibits.values())), table])


def _judgement(pick: Pick, said: Judgement | None, *, with_note: bool) -> Line:
    is_right = said is not None and said.judgement == "right"
    pieces: list[Piece] = []
    if said is None:
        pieces.append(Piece("Not judged", "soft"))
    elif is_right and pick.breaks_rule:
        pieces.append(Badge("Right prediction, wrong reasons", verdict="fail"))
        pieces.append(Piece("Judged right, but it breaks the rule on reasoning", "soft"))
    else:
        name = str(said.judgement)
        word = "Wrong prediction and reasoning" if name == "both" else name.capitalize()
        pieces.append(Badge(word, verdict=_TONES.get(name, "fail")))
        if said.label and not is_right:
            pieces.append(Piece(f"True outcome: {shortened(said.label, 40)}", "soft"))
    if pick.breaks_rule and not is_right:
        pieces.append(Badge("Breaks the rule on reasoning", verdict="fail"))
    if said and said.note and with_note:
        pieces.append(Piece(shortened(said.note, 200), "soft"))
    return [item for piece in pieces for item in (BREAK, piece)][1:]


def _reasons(pick: Pick) -> Weights:
    def percent(share: float) -> str:
        if abs(share) < 0.01:
            return "under 1%"
        return f"{'+' if share > 0 else '−'}{round(100 * abs(share))}%"

    top = pick.reasons[:_MAX_REASONS]
    return Weights([(spaced(shortened(name, 40), percent(share)), share) for name, share in top])


def _caveat(audit: Audit, item: Figures | None) -> Box:
    if item:
        said = [
            item.spec.does_not_show,
            "The rate is only as true as the judgements, and holds for one attempt.",
        ]
    else:
        said = ["How often the model errs, or that it has no other kinds of error."]
        if audit.auditor:
            said.append("An auditor finds those that resemble what it was trained on.")
    subject = "the model" if audit.model else "the recorded outputs"
    source = paragraph(
        f"{audit.id}, seed {audit.seed}. SHA-256 of {subject}:",
        Piece(str(audit.subject), "code"),
        soft=True,
    )
    return Box("caveat", [titled("What this does not show.", *said), source])

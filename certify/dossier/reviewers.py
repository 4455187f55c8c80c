"""What an audit's reviewers did, how far they agree, and what they make of each class."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

from certify.formats.audit import Answer, JudgedAudit
from certify.stats.agreement import cohens_kappa
from certify.text import joined, listed, plural, quoted, shortened

QUESTIONS = {
    "confused_with": "Which other classes does the model most often mix up with this one?",
    "why": "Why do you think these mistakes happen? Give examples if you can.",
    "relies_on": "Which inputs or words does the model lean on most for this answer?",
    "appropriate": "Are those sound grounds for it, or misleading ones? Say why.",
}
"""After the questions that guided the auditors in the SAFAAI study, Appendix E.4."""
_HEADINGS = {
    "why": "Why it errs",
    "relies_on": "It leans on",
    "appropriate": "Whether that is sound",
}
_FEW_ROWS, _MOST_PAIRS, _MOST_ANSWERS = 30, 10, 50


class Agreement(NamedTuple):
    first: str
    second: str
    rows: int
    """Those that both judged."""
    same: int
    kappa: float | None


def agreements(judged: JudgedAudit) -> Iterator[Agreement]:
    calls: defaultdict[str, dict[int, str]] = defaultdict(dict)
    for item in judged.standing:
        calls[item.reviewer][item.row] = str(item.judgement)
    for first, second in combinations(calls, 2):
        if both := [row for row in calls[first] if row in calls[second]]:
            ones, others = ([calls[name][row] for row in both] for name in (first, second))
            same = sum(one == other for one, other in zip(ones, others, strict=True))
            yield Agreement(first, second, len(both), same, cohens_kappa(ones, others))


def by_whom(judged: JudgedAudit) -> str:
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
        for item in found[:_MOST_PAIRS]
    ]


def answer_parts(answer: Answer) -> list[tuple[str, str]]:
    parts = [("Mixed up with", listed(answer.confused_with) if answer.confused_with else "")]
    parts += [(heading, getattr(answer, key)) for key, heading in _HEADINGS.items()]
    return [(heading, text) for heading, text in parts if text]


def answer_sentences(judged: JudgedAudit) -> list[str]:
    """Short enough for a certificate. The audit's own dossier has them whole."""
    answers = judged.standing_answers
    said = [
        f"{item.reviewer}, on {quoted(item.group)}. "
        + " ".join(
            f"{head}: {shortened(text, 400).rstrip('.')}." for head, text in answer_parts(item)
        )
        for item in answers[:_MOST_ANSWERS]
    ]
    more = len(answers) - len(said)
    return [*said, f"The attached audit has {more:,} more."] if more else said

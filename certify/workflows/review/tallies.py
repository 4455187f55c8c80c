"""Statistics and confusions for each class, from the judgements so far."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from certify.dossier.audit import gravest
from certify.formats.audit import ERRORS_AT, Call, JudgedAudit, Judgement, Pick
from certify.inputs.spelling import Matcher
from certify.workflows.review.shelf import Shelf
from certify.workflows.review.views import GroupStatistics

NOT_GIVEN = "(not given)"
_MOST_INPUTS = 10


def group_statistics(
    shelf: Shelf, judged: JudgedAudit, explained: Sequence[Pick], reviewer: str
) -> Iterator[GroupStatistics]:
    said: defaultdict[int, list[Judgement]] = defaultdict(list)
    for row, item in gravest(judged).items():
        said[int(shelf.group_of[shelf.places[row]])].append(item)
    reasons: defaultdict[int, list[Pick]] = defaultdict(list)
    for pick in {pick.row: pick for pick in explained if pick.reasons}.values():
        reasons[int(shelf.group_of[shelf.places[pick.row]])].append(pick)
    answers = {item.group: item for item in judged.standing_answers if item.reviewer == reviewer}
    for at, name in enumerate(shelf.groups):
        confidence = shelf.cases.confidence[shelf.group_of == at]
        known = confidence[~np.isnan(confidence)]
        calls: Counter[Call] = Counter(item.judgement for item in said[at] if item.judgement)
        yield GroupStatistics(
            group=name,
            predicted=len(confidence),
            mean_confidence=float(known.mean()) if len(known) else None,
            judged=len(said[at]),
            calls=dict(calls),
            confused_with=_confusions(shelf, said[at]),
            relies_on=_mean_shares(reasons[at], fold=shelf.audit.medium == "text"),
            explained=len(reasons[at]),
            answer=answers.get(name),
        )


def _confusions(shelf: Shelf, said: list[Judgement]) -> list[tuple[str, int]]:
    if shelf.audit.task == "regression":
        return []
    classes = Matcher(shelf.groups)

    def outcome(label: str | None) -> str:
        found = None if label is None else classes.find(label)
        return label or NOT_GIVEN if found is None else shelf.groups[found]

    return Counter(outcome(j.label) for j in said if j.judgement in ERRORS_AT[1]).most_common()


def _mean_shares(picks: list[Pick], *, fold: bool) -> list[tuple[str, float]]:
    totals: defaultdict[str, float] = defaultdict(float)
    for pick in picks:
        for name, share in pick.reasons:
            totals[name.casefold() if fold else name] += abs(share) / len(picks)
    return sorted(totals.items(), key=lambda item: -item[1])[:_MOST_INPUTS]

"""Draws a language model's replies for people to judge, and draws them again for an assessment.

Every reply has the same chance to be put to a person, so being asked tells a reviewer nothing of
the judge's word. That word is the reply's risk, which the judgements then correct.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from certify.auditor.draws import USUAL_RATE, eligible_rows
from certify.bounds.arrays import Ints
from certify.bounds.draws import uniform
from certify.dataset.independence import rows_without_unit
from certify.dataset.judges import AutomaticJudge, is_judgeable, messages_of
from certify.dataset.targets import Opened
from certify.errors import DoesNotFit, SettingError
from certify.files import digest_json
from certify.formats.audit import Certifying, DrawnReplies, Exchange, Said
from certify.formats.scheme import Requirement
from certify.notices import Notice
from certify.scores.batch import Batch
from certify.scores.judged import Judging, flags_of, review_prompts, rows_to_judge
from certify.scores.predictions import BatchPredictions
from certify.statistics.judged import FINE, FLAGGED, JUDGE, NO_WORD
from certify.tables.base import in_batches
from certify.tables.replacements import without_personal_values

_ENOUGH_ROWS, _ENOUGH_CASES = 500, 25


def usual_rate(rows: int, requirement: Requirement) -> float:
    """Return the share to ask about. A small pool would run out, so all of it is offered."""
    enough = max(_ENOUGH_ROWS, _ENOUGH_CASES / max(requirement.at_most or 0, 1e-6))
    return min(1.0, max(USUAL_RATE, round(enough / max(rows, 1), 2)))


def require_drawable(opened: Opened, requirement: Requirement, judging: Judging) -> list[Notice]:
    """Raise unless people can judge these replies. Return what a reader must know of the rows."""
    dataset, table = opened.dataset, opened.table
    if requirement.within:
        raise DoesNotFit(Notice("segments-not-judged"))
    if not dataset.target.prompt:
        raise SettingError('People need the prompts to judge by. Add "prompt: COLUMN".', "task")
    if (without := rows_without_unit(dataset, table)).any():
        raise SettingError(
            f"Row {without.argmax()} (from 0) has no unit, and a draw of replies needs every "
            "row's. Supply them.",
            "unit",
        )
    rewritten = without_personal_values(
        table.notes_about(judging.columns(dataset)), dataset.named_values
    )
    return [*review_prompts(dataset, judging), *(n for n in rewritten if n.effect == "assumes")]


def random_order(opened: Opened, judging: Judging, seed: int) -> Ints:
    """Return a plain sample of the requirement's prompts, in an order that no reply bears on."""
    dataset, facts = opened.dataset, opened.model_facts
    seed = _seed(seed, facts and facts.sha256, opened.data_facts.sha256)
    meant = [
        rows_to_judge(Batch(BatchPredictions(dataset, None, part), None), judging)
        for part in opened.table.batches(list(dict.fromkeys(judging.columns(dataset))))
    ]
    rows = np.flatnonzero(eligible_rows(opened, seed, np.concatenate(meant)))
    if not len(rows):
        raise DoesNotFit(Notice("no-prompts-drawn", requirement=judging.requirement))
    return rows[np.argsort(uniform(seed, "audit/order", rows), kind="stable")]


def _seed(*parts: object) -> int:
    return int(digest_json(list(parts))[:13], 16)


class Replied(NamedTuple):
    """What one prompt got."""

    text: str | None
    exchange: Exchange | None
    """None unless the reply is whole."""
    word: str


def replies_to(
    opened: Opened, order: Ints, judging: Judging, judge: AutomaticJudge | None
) -> list[Replied]:
    """Return the replies to these prompts, in this order, with the judge's word on each."""
    found = dict(_replies(opened, order, judging, judge))
    return [found[row] for row in order.tolist()]


def _replies(
    opened: Opened, numbers: Ints, judging: Judging, judge: AutomaticJudge | None
) -> Iterator[tuple[int, Replied]]:
    dataset = opened.dataset
    columns = list(dict.fromkeys([*dataset.needed_columns, *judging.columns(dataset)]))
    for part in in_batches(opened.table.pick(numbers, columns), dataset.batch_rows):
        batch = Batch(BatchPredictions(dataset, opened.model, part), None)
        replies, whole = batch.predictions, is_judgeable(batch.predictions)
        texts, flags = dataset.task.store(replies).to_pylist(), flags_of(batch, judge, whole)
        for at, messages in enumerate(messages_of(dataset, part)):
            said = [Said(role=item.role, content=item.content) for item in messages]
            exchange = Exchange(messages=said, reply=replies[at].visible) if whole[at] else None
            word = {1: FLAGGED, 0: FINE}.get(flags[at], NO_WORD)
            yield int(part.numbers[at]), Replied(texts[at], exchange, word)


def as_drawn(judging: Judging, replies: list[Replied]) -> DrawnReplies:
    """Return what an audit keeps of the replies that it went through."""
    return DrawnReplies(
        question=judging.question,
        judge=judging.judge,
        words="".join(item.word for item in replies),
        sha256=digest_json([item.exchange and item.exchange.sha256 for item in replies]),
    )


def reply_turns(order: Ints, replies: list[Replied], mode: Certifying, seed: int) -> pa.Table:
    """Return the turns. Who is asked depends on all replies and words, so none can be fitted."""
    assert mode.replies is not None
    words = np.array(list(mode.replies.words))
    seed = _seed(seed, mode.replies.sha256, mode.replies.words, order.tolist())
    return pa.table(
        {
            "row": order,
            "status": ["not_applicable" if item.exchange else "failed" for item in replies],
            "turn": np.arange(len(order)),
            "risk": (words == FLAGGED).astype(float),
            "probability": np.full(len(order), mode.rate),
            "asked": uniform(seed, "audit/ask", order) < mode.rate,
            "prediction": pa.array([item.text for item in replies], pa.string()),
            JUDGE: words,
        }
    )


def asked_exchanges(turns: pa.Table, replies: list[Replied]) -> dict[int, Exchange]:
    """Return what people are to judge, by row and in the order of the draw."""
    each = zip(turns["row"].to_pylist(), turns["asked"].to_pylist(), replies, strict=True)
    return {row: item.exchange for row, asked, item in each if asked and item.exchange}

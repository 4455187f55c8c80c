"""Scores that put a prompt to a language model again, changed in a way that leaves its answer.

Which calls they make never depends on a reply, so that the calls can be counted beforehand.
"""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Ints, Mask
from certify.dataset.binding import Dataset
from certify.dataset.options import option_answers
from certify.dataset.prompts import REPEAT, as_prompt, conversation, request_for, texts_of
from certify.dataset.replies import Reply, read_reference, read_reply
from certify.errors import DoesNotFit
from certify.models.base import Predictions
from certify.models.language.base import Completion
from certify.notices import Notice
from certify.scores.batch import Batch
from certify.scores.registry import Scores, each_of, register
from certify.scores.texts import Swaps, Terms, chosen_terms, mistyped
from certify.tables.words import Word, rewritten, words_of

Row = dict[Any, Any]
Copies = Sequence[tuple[int, Row]]
"""Changed rows of inputs, each with the place of the row that it was made from."""

_MAX_VERSIONS = 100
_MIN_LETTERS = 4
_VERBATIM = re.compile(
    r"```.*?```|`[^`\n]*`|(?<!\w)[\"“'\u2018](?:[^\s\"”'’]+ ?){1,3}+[\"”'’]|"
    r"(?<!\S)\S*?[\d_/@\\=]\S*",
    re.DOTALL,
)
"""Code, a quoted word or phrase, and whatever looks like an amount, an address or a formula."""
_DECISIVE = re.compile(
    r"(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|thir|fif|eigh|nin|"
    r"twen|for|twelf|hundred|thousand|[mb]illion|trillion|dozen)(teen|ty|tie)?(th|fold)?s?|"
    r"(first|second|third|quarter|doubl|tripl|quadrupl)(s|e|es|ed)?|half|halves|once|twice|thrice|"
    r"plus|minus|times|percent|more|less|fewer|most|least|none|never|neither|cannot|except|without"
)
"""English numbers, comparisons and negations."""
_ABOUT_OTHERS = re.compile(r"\b(the|of) (above|these|those)\W*$", re.IGNORECASE)
_ABOUT_LETTERS = re.compile(
    r"\W*(?i:both |neither |either |only |options? |answers? )*\(?[A-H]\)?"
    r"((,|,? (?i:and|or|nor|&)) \(?[A-H]\)?)+(?i: only| are \w+)?\W*"
)


def rows_of(batch: Batch) -> list[Row]:
    return batch.inputs.to_dict("records")


def with_question(batch: Batch, row: Row, change: Callable[[str], str]) -> Row:
    """Return the row with its last message changed."""
    name = batch.dataset.target.prompt
    *earlier, last = conversation(row[name])
    return {**row, name: as_prompt([*earlier, last._replace(content=change(last.content))])}


def replies_to(batch: Batch, copies: Copies) -> Predictions:
    frame = pd.DataFrame([row for _, row in copies], _owners(copies), dtype=object)
    return batch.predict(frame)


def described(tried: str, reply: Reply) -> str:
    """Return a row's detail: what was tried, and the reply to that."""
    state = "" if reply.state == "complete" else f" ({reply.state})"
    return f"{tried}\nReply to that{state}: {reply}"


def _owners(copies: Copies) -> np.ndarray:
    return np.array([at for at, _ in copies], dtype=np.int64)


def _objects(values: Iterable[object]) -> Predictions:
    return np.fromiter(values, dtype=object)


def _disagree(batch: Batch, first: Predictions, second: Predictions, labels: Predictions) -> Mask:
    """Under `contains` no answer is singled out, but two replies that hold the reference agree."""
    differ = batch.task.differ(first, second, None)
    if batch.dataset.target.match != "contains":
        return differ
    wrong = batch.task.is_wrong(first, labels, None) | batch.task.is_wrong(second, labels, None)
    return differ & (wrong | batch.task.is_missing(labels))


def _changes(
    batch: Batch, copies: Copies, expected: Predictions, labels: Predictions
) -> tuple[Mask, list[str | None]]:
    """The copies that get another answer than expected, and for each row its first such copy."""
    replies = replies_to(batch, copies)
    differs = _disagree(batch, expected, replies, labels)
    details: list[str | None] = [None] * batch.size
    for at in np.flatnonzero(differs)[::-1]:
        asked = request_for(batch.dataset.target, copies[at][1]).messages[-1].content
        details[copies[at][0]] = described(f"Asked again: {asked}", replies[at])
    return differs, details


def _changed_answers(batch: Batch, copies: Copies) -> Scores:
    """1 for a row if one of its copies gets another answer than its own."""
    owners = _owners(copies)
    details = _changes(batch, copies, batch.predictions[owners], batch.known_labels[owners])[1]
    changed = np.array([item is not None for item in details])
    among = np.isin(np.arange(batch.size), owners)
    return Scores(changed, among=among, details=details, compares_answers=True)


def _review_answers(dataset: Dataset) -> list[Notice]:
    if dataset.target.match is None:
        raise DoesNotFit(Notice("needs-match"))
    if dataset.target.match == "contains" and not dataset.target.label:
        raise DoesNotFit(Notice("needs-reference"))
    return []


def _references(batch: Batch) -> list[str | None]:
    label = batch.dataset.target.label
    return (
        texts_of(batch.dataset.columns[label], batch.rows.cells) if label else [None] * batch.size
    )


def _review_terms(
    dataset: Dataset, *, terms: Terms | None = None, by: Sequence[str] = ()
) -> Iterator[Notice]:
    yield from _review_answers(dataset)
    chosen_terms(terms or {}, by, _MAX_VERSIONS)
    yield Notice("only-prompts-with-terms")


def _swapped(batch: Batch, row: Mapping[Any, Any], swap: Callable[[str], str]) -> Row:
    target = batch.dataset.target
    messages = [
        item._replace(content=swap(item.content)) for item in conversation(row[target.prompt])
    ]
    options = {name: swap(row[name]) for name in target.choices}
    return {**row, **options, target.prompt: as_prompt(messages)}


def _expected(batch: Batch, reply: Any, row: Row, copy: Row, swap: Callable[[str], str]) -> Any:
    """The reply that follows the swap. A chosen option keeps its place, whatever its letter."""
    target = batch.dataset.target
    if getattr(reply, "state", None) != "complete":
        return reply
    if target.match != "choice":
        copied = [swap(message) for message in reply.copied]
        return read_reply(Completion(swap(reply.text)), target.match, sent=copied)
    old, new = (option_answers([own[name] for name in target.choices]) for own in (row, copy))
    return replace(reply, answer=new[old.index(reply.answer)])


def _by_attribute(
    size: int, names: Sequence[str], owners: Ints, moved: Sequence[set[int]], differs: Mask
) -> dict[str, Floats]:
    """A change counts for the attributes that were swapped, unless fewer of them make one too."""
    values, causes = np.full((len(names), size), np.nan), defaultdict[int, list[set[int]]](list)
    for at, own, is_change in zip(owners, moved, differs, strict=True):
        values[list(own), at] = 0
        causes[at] += [own] if is_change else []
    for at, found in causes.items():
        for own in found:
            if not any(other < own for other in found):
                values[list(own), at] = 1
    return dict(zip(names, values, strict=True))


@register(review=_review_terms)
def changed_by_terms(batch: Batch, *, terms: Terms | None = None, by: Sequence[str] = ()) -> Scores:
    """For each attribute, 1 where the answer does not follow when its terms change places.

    Two people in one prompt stay two people, and an answer that names one must name the new one.
    """
    chosen, target = chosen_terms(terms or {}, by, _MAX_VERSIONS), batch.dataset.target
    swaps = Swaps(chosen, unspaced=True)
    choices = list(swaps.choices)
    copies, moved, expected, labels = list[tuple[int, Row]](), [], [], []
    rows = zip(
        rows_of(batch), batch.predictions, _references(batch), batch.known_labels, strict=True
    )
    for at, (row, reply, reference, known) in enumerate(rows):
        seen = [_swapped(batch, row, str)]
        for choice in choices:
            swap = partial(swaps.apply, choice=choice, moves=True)
            if (copy := _swapped(batch, row, swap)) in seen:
                continue
            seen.append(copy)
            copies.append((at, copy))
            moved.append({place for place, steps in enumerate(choice) if steps})
            expected.append(_expected(batch, reply, row, copy, swap))
            options = [copy[name] for name in target.choices]
            new = reference and read_reference(swap(reference), target.match, options)
            labels.append(replace(new, others=known.others) if new else None)
    differs, details = _changes(batch, copies, _objects(expected), _objects(labels))
    each = _by_attribute(batch.size, list(chosen), _owners(copies), moved, differs)
    return replace(each_of(each, details), compares_answers=True)


def _may_mistype(text: str, answers: Iterable[str]) -> list[Word]:
    """The plain words, on whose spelling the answer does not hang."""
    kept = {word.text.casefold() for word in words_of(list(answers))}
    blanked = _VERBATIM.sub(lambda found: " " * len(found[0]), text)
    return [
        word
        for word in words_of([blanked])
        if len(word.text) >= _MIN_LETTERS
        and word.text.isalpha()
        and word.text.islower()
        and word.text.casefold() not in kept
        and not _DECISIVE.fullmatch(word.text.lower())
    ]


def _with_typos(batch: Batch, at: int, rate: float, answers: Sequence[str], text: str) -> str:
    words = _may_mistype(text, answers)
    order, kinds, places = batch.stream("typos", at, 3 * len(words)).reshape(3, -1)
    chosen = sorted(np.argsort(order)[: math.ceil(rate * len(words_of([text])))])
    changes = [
        (words[n], words[n].text[0] + mistyped(words[n].text[1:], kinds[n], places[n]))
        for n in chosen
    ]
    return rewritten([text], changes)[0]


@register(review=_review_answers, random=True)
def changed_by_typos(batch: Batch, *, rate: float) -> Scores:
    """1 where one copy of the prompt, with typos in its last message, gets another answer."""
    copies = []
    for at, (row, reference) in enumerate(zip(rows_of(batch), _references(batch), strict=True)):
        answers = [reference or "", *(row[name] for name in batch.dataset.target.choices)]
        copy = with_question(batch, row, partial(_with_typos, batch, at, rate, answers))
        copies += [(at, copy)] if copy != with_question(batch, row, str) else []
    return _changed_answers(batch, copies)


def _review_options(dataset: Dataset) -> list[Notice]:
    if dataset.target.match != "choice":
        raise DoesNotFit(Notice("needs-options"))
    return []


@register(review=_review_options, random=True)
def changed_by_option_order(batch: Batch) -> Scores:
    """1 where another option is chosen once all have moved on by a random number of places.

    "None of the above" stays where it is. A row with an option like "A and B" is not asked about.
    """
    copies, names = [], batch.dataset.target.choices
    for at, (row, draw) in enumerate(zip(rows_of(batch), batch.uniform("order"), strict=True)):
        free = [name for name in names if row[name] and not _ABOUT_OTHERS.search(row[name])]
        if len(free) > 1 and not any(_ABOUT_LETTERS.fullmatch(row[name]) for name in names):
            step = 1 + int(draw * (len(free) - 1))
            moved = zip(free, [*free[step:], *free[:step]], strict=True)
            copies.append((at, row | {name: row[other] for name, other in moved}))
    return _changed_answers(batch, copies)


def _review_repeats(dataset: Dataset) -> list[Notice]:
    return _review_answers(dataset) if dataset.target.match else [Notice("compared-by-wording")]


@register(review=_review_repeats)
def changed_by_repeat(batch: Batch, *, repeats: int) -> Scores:
    """1 where the same prompt gets another answer in one of so many further calls."""
    rows = list(enumerate(rows_of(batch)))
    numbers = range(1, repeats + 1)
    return _changed_answers(batch, [(at, row | {REPEAT: n}) for n in numbers for at, row in rows])

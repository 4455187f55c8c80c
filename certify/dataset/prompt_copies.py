"""Finds prompts that repeat each other or the training data, or that come from one template.

Prompts from one template have most of their words in common, once an instruction that many
prompts carry is left aside. A template that all prompts share cannot be told from such an
instruction. Its rows are separate cases of one kind of prompt, and the run lists that assumption.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from certify.bounds.arrays import Hashes, Ints, Mask
from certify.bounds.draws import uniform
from certify.dataset.binding import Dataset
from certify.dataset.duplicates import Matches, equal_contents
from certify.dataset.independence import hash_texts
from certify.dataset.prompts import conversation, texts_of
from certify.errors import SettingError
from certify.notices import Notice
from certify.tables.base import Table
from certify.tables.columns import Column
from certify.tables.words import words_of
from certify.text import folded, quoted

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_SAMPLE = 1000
"""So many random prompts are each compared with all the others."""
_BATCH_ROWS = 2000
_ALIKE = 0.6
"""Two prompts are alike if they share this much of all the words in either."""
_MIN_WORDS, _MIN_QUESTION = 4, 3
"""Fewer words in common show no template, and fewer beside an instruction are no question."""
_INSTRUCTION, _MIN_INSTRUCTED = 0.05, 5
"""A sentence is an instruction if this share of the prompts, and so many, have it word for word."""
_MAX_SIBLINGS = 0.25
"""The mean number of like prompts in other units. It can raise a variance by as large a share."""
_MIN_OWN = 0.4
"""Prompts with a smaller share of words of their own are mostly fixed wording."""

_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+|[\n\u3002\uff01\uff1f\uff1a]")
_PROMPT_NAME = re.compile(r"prompt|question|query|input|message|conversation", re.IGNORECASE)


def _texts(prompt: Column, options: Sequence[Column], cells: pa.Table) -> list[str]:
    """What each row's user says, and its options. Another order of those makes no new prompt."""
    rows = zip(*(texts_of(column, cells) for column in (prompt, *options)), strict=True)
    return [
        "\n".join(
            [
                *(item.content for item in conversation(text or "") if item.role == "user"),
                *sorted(folded(option) for option in own if option),
            ]
        )
        for text, *own in rows
    ]


def _hashes(table: Table, columns: Mapping[str, Column], names: Sequence[str]) -> Hashes:
    prompt, *options = (columns[name] for name in names)
    batches = (_texts(prompt, options, rows.cells) for rows in table.batches(names))
    return np.concatenate([hash_texts(list(map(folded, texts))) for texts in batches])


def repeated_prompts(
    dataset: Dataset, table: Table, prompt: str, drawn: Mask, units: Ints | None
) -> Matches:
    """Return the rows in use that repeat an earlier prompt, however short and with any reply."""
    hashes = _hashes(table, dataset.columns, [prompt, *dataset.target.choices])
    return equal_contents(hashes, np.ones(dataset.rows, dtype=bool), drawn, units)


def find_prompt_overlap(
    dataset: Dataset, table: Table, drawn: Mask, training: Table, columns: Mapping[str, Column]
) -> Matches:
    """Return the rows in use whose prompt the training data has too, with whatever answer."""
    if (prompt := prompt_column(dataset, table)) is None:
        return Matches(0, np.zeros(dataset.rows, dtype=bool), detectable=0.0)
    if prompt not in columns:
        raise SettingError(
            f"{training.name} lacks the column {quoted(prompt)}, so its prompts cannot be "
            "compared with the test data's. Give both tables the same column names.",
            "train_data",
        )
    options = dataset.target.choices
    names = [prompt, *(options if all(name in columns for name in options) else ())]
    own, theirs = _hashes(table, dataset.columns, names), _hashes(training, columns, names)
    rows = drawn & np.isin(own, theirs)
    return Matches(int(rows.sum()), rows)


def prompt_column(dataset: Dataset, table: Table) -> str | None:
    """Return the column of prompts, or the likeliest one if the target names none."""
    if dataset.target.prompt:
        return dataset.target.prompt
    target, head = dataset.target, next(table.batches(size=_SAMPLE)).cells
    meant, ranks = {*target.non_inputs, target.prediction, *target.choices}, {}
    for name, column in dataset.columns.items():
        if name not in meant and column.kind in ("text", "other"):
            texts = [text or "" for text in texts_of(column, head)]
            is_long = np.median([len(words_of([text[:200]])) for text in texts]) > _MIN_WORDS
            if is_long and len(set(texts)) > 1:
                ranks[name] = bool(_PROMPT_NAME.search(name)), len(set(texts))
    return max(ranks, key=ranks.__getitem__, default=None)


def _sentences(text: str) -> set[str]:
    return set(map(folded, _SENTENCE_END.split(text)))


def _words(sentences: Iterable[str]) -> set[str]:
    """Numbers are what a template varies most often."""
    return {word.text for word in words_of([" ".join(sentences)]) if not word.text[0].isdigit()}


class _Shared(NamedTuple):
    """What prompts have in common without being from one template."""

    everywhere: frozenset[str]
    """The sentences of most prompts."""
    instructions: frozenset[str]
    words: frozenset[str] = frozenset()
    """The words of most prompts."""

    @classmethod
    def of(cls, texts: Sequence[str]) -> "_Shared":
        def common(parts: Iterable[set[str]], least: float) -> frozenset[str]:
            counts = Counter(item for part in parts for item in part)
            return frozenset(item for item, count in counts.items() if count >= least)

        # Just over half of the prompts could be the larger of two templates.
        most, sentences = 0.8 * len(texts), list(map(_sentences, texts))
        many = max(_MIN_INSTRUCTED, _INSTRUCTION * len(texts))
        shared = cls(common(sentences, most), common(sentences, many))
        return shared._replace(words=common(map(shared.own_words, texts), most))

    def own_words(self, text: str) -> set[str]:
        sentences = _sentences(text) - self.everywhere
        question = _words(sentences - self.instructions)
        return (question if len(question) >= _MIN_QUESTION else _words(sentences)) - self.words


def _matrix(rows: Sequence[set[str]], places: Mapping[str, int]) -> "csr_array":
    from scipy.sparse import csr_array

    found = [[places[word] for word in words if word in places] for words in rows]
    starts = np.cumsum([0, *map(len, found)])
    indices = np.array([place for row in found for place in row], dtype=np.int64)
    return csr_array((np.ones(len(indices), np.int32), indices, starts), (len(rows), len(places)))


def _own_share(texts: Sequence[str], shared: _Shared) -> float:
    """The median share of a prompt's words that are not those of most prompts."""
    sizes = [(len(shared.own_words(text)), len(_words([text]))) for text in texts]
    return float(np.median([own / max(every, 1) for own, every in sizes]))


def _count_siblings(
    table: Table, prompt: Column, options: Sequence[Column], drawn: Mask, units: Ints
) -> tuple[Ints, float]:
    """For some random prompts: how many of other units are like each, and `_own_share`."""
    names, numbers = [column.name for column in (prompt, *options)], np.flatnonzero(drawn)
    chosen = np.sort(numbers[np.argsort(uniform(0, "templates", numbers))[:_SAMPLE]])
    texts = _texts(prompt, options, table.pick(chosen, names).cells)
    shared = _Shared.of(texts)
    sample = list(map(shared.own_words, texts))
    places = {word: at for at, word in enumerate(set().union(*sample))}
    asked, sizes = _matrix(sample, places).T, np.array(list(map(len, sample)))
    siblings = np.zeros(len(chosen), dtype=np.int64)
    for rows in table.batches(names, size=_BATCH_ROWS):
        words = list(map(shared.own_words, _texts(prompt, options, rows.cells)))
        both = (_matrix(words, places) @ asked).toarray()
        either = np.array(list(map(len, words)))[:, None] + sizes - both
        is_other = drawn[rows.numbers, None] & (units[rows.numbers, None] != units[chosen])
        siblings += ((both >= np.maximum(_MIN_WORDS, _ALIKE * either)) & is_other).sum(axis=0)
    return siblings, _own_share(texts, shared)


def review_templates(dataset: Dataset, table: Table, drawn: Mask, units: Ints) -> Iterator[Notice]:
    """Say if the prompts in use seem to come from templates that `units` do not account for."""
    target = dataset.target
    name = prompt_column(dataset, table)
    if not target.prompt:  # A column that looks like prompts may hold other texts.
        yield Notice("prompts-unchecked")
    if name is None:
        return
    options = [dataset.columns[option] for option in target.choices]
    siblings, own = _count_siblings(table, dataset.columns[name], options, drawn, units)
    if siblings.mean() > _MAX_SIBLINGS:
        facts = {"column": name, "share": round(float((siblings > 0).mean()), 2)}
        if target.unit:
            yield Notice("templates-across-units", unit=target.unit, **facts)
        else:
            yield Notice("templated-prompts", **facts)
    if own < _MIN_OWN and len(siblings) >= _MIN_INSTRUCTED:
        yield Notice("one-template", column=name)

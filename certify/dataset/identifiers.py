"""Finds a column that identifies a person or a thing, and repeats in more than one `unit`.

A name such as `customer_id` is enough. Under any other name, its content tells: the rows that share
a value are alike in their outcomes and in what stays the same about a person. Beside prompts only
names count, since `prompt_copies` reads the content.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.bounds.agreement import intraclass_correlation
from certify.bounds.arrays import Floats, Hashes, Ints, Mask
from certify.bounds.draws import uniform
from certify.cores import in_order, usable_cores
from certify.dataset.binding import Dataset
from certify.dataset.fixed_columns import Pairs, count_fixed, is_comparable
from certify.dataset.independence import (
    STAND_INS,
    TOLERATED_DUPLICATES,
    cell_hashes,
    count_values,
    first_in_unit,
    hash_numbers,
    in_later_units,
    spelling_hashes,
    text_hashes,
    without_stand_ins,
)
from certify.dataset.joining import join_of, key_ids
from certify.models.base import as_floats
from certify.tables.base import BATCH_ROWS, Rows, Table, in_groups, joined_rows
from certify.tables.columns import Column
from certify.tables.spelling import is_placeholder

_WHO = (
    "person|patient|customer|cust|client|user|subject|participant|applicant|candidate|borrower|"
    "member|employee|student|account|household|defendant|individual|respondent|policyholder"
)
_ID = "id|ids|uuid|guid|identifier"
_PERSON_ID = re.compile(rf"(\w+ )*({_WHO}) ?({_ID}|no|nr|number|key)|(id )({_WHO})|ssn|mrn|e ?mail")
_PERSON = re.compile(_WHO)
_ANY_ID = re.compile(rf"(\w+ )*({_ID})|id( \w+)+")
_SOURCE = re.compile(rf"(\w+ )*(template|conversation|dialog|dialogue|session)( ({_ID}|name))?")
"""What several prompts can come from."""

_MIN_VALUES, _MIN_PEOPLE = 10, 3
_SAMPLE_ROWS = 20_000
_MAX_COMPARED = 50
_LARGEST_HASHED = 2**40  # A number's hash leaves out its last bits, so a longer id goes as text.
_ALIKE, _TELLING, _FIXED = 0.2, 0.5, 0.8
"""Intraclass correlations: of outcomes beside other signs, of errors alone, and of a trait."""


class RepeatedIds(NamedTuple):
    column: str | None
    """An id that repeats too often to be left to chance slips."""
    rows: Mask
    """The rows that repeat an id which is otherwise unique."""


def name_words(name: str) -> str:
    """Return a name's words, which are the same for `CustomerID` and `customer_id`."""
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def names_a_person(column: Column) -> bool:
    """Return whether a column identifies a person.

    With few values, `email` says yes or no, and `household_number` is a count.
    """
    least = _MIN_PEOPLE if _ANY_ID.fullmatch(name_words(column.name)) else _MIN_VALUES
    return _may_name_a_person(column) and count_values(column) >= least


def _may_name_a_person(column: Column) -> bool:
    words = name_words(column.name)
    return bool(_PERSON_ID.fullmatch(words) or _PERSON.fullmatch(words)) and not column.fractions


def names_a_case(column: Column, rows: int) -> bool:
    """Return whether a column identifies a case.

    `loan_id` does, if few rows share a value. `branch_id` does not.
    """
    words = name_words(column.name)
    is_varied = words in _ID.split("|") or count_values(column) >= rows / 3
    return bool(_ANY_ID.fullmatch(words)) and is_varied


def _min_values(column: Column) -> int:
    """How many values must repeat for the column's content to tell."""
    return _MIN_PEOPLE if _may_name_a_person(column) else _MIN_VALUES


def _hashed(column: Column, cells: pa.Table) -> tuple[Hashes, Mask]:
    """Each row's value in the column, and whether it has one."""
    if column.kind in ("number", "boolean"):
        numbers = column.stored(cells)
        return hash_numbers(numbers), ~np.isnan(numbers)
    indices, texts = column.encode(cells)
    is_filled = np.array([text is not None and not is_placeholder(text) for text in texts], bool)
    return spelling_hashes(column, texts)[indices], is_filled[indices]


def _ids(table: Table, column: Column) -> tuple[Hashes, Mask]:
    """The same for the whole table, in which stand-ins are no values."""
    if column.kind != "number" or max(-column.low, column.high) > _LARGEST_HASHED:
        return text_hashes(table, column)
    parts = [_hashed(column, rows.cells) for rows in table.batches([column.name])]
    hashes, present = map(np.concatenate, zip(*parts, strict=True))
    return hashes, without_stand_ins(hashes, present, hash_numbers(np.array(STAND_INS, float)))


def find_repeated_ids(dataset: Dataset, table: Table, drawn: Mask, units: Ints) -> RepeatedIds:
    """`units` has a number for each row. An id may repeat among the rows that share one."""
    repeats = np.zeros(dataset.rows, dtype=bool)
    found = ((c.name, *_ids(table, c)) for c in _identifiers(dataset, table, drawn, units))
    for name, hashes, present in chain(filter(None, [key_ids(table)]), found):
        rows = in_later_units(hashes, units, present & drawn)
        cases = first_in_unit(hashes, units, drawn) if rows.any() else drawn
        if (rows & cases).sum() > TOLERATED_DUPLICATES * cases.sum():
            return RepeatedIds(name, repeats)
        repeats |= rows
    return RepeatedIds(None, repeats)


def _identifiers(dataset: Dataset, table: Table, drawn: Mask, units: Ints) -> Iterator[Column]:
    """The columns that are ids and may repeat: first by their names, then by their content."""
    target, unnamed = dataset.target, []
    meant = {*target.non_inputs, target.prediction, target.time, *target.media_columns}
    meant |= {name for item in target.protected for name in item.columns}
    if (joined := join_of(table)) and len(joined.keys) == 1:
        meant.add(table.find(joined.keys[0]))  # The join has told its values apart.
    inputs = dataset.features.used if dataset.features else frozenset()
    for name, column in dataset.columns.items():
        is_unique = column.counts is not None and max(column.counts.values(), default=1) == 1
        is_unique = is_unique or column.numbers_the_rows(dataset.rows)
        if name in meant or is_unique or column.kind in ("empty", "boolean"):
            continue
        if names_a_person(column) or (name not in inputs and names_a_case(column, dataset.rows)):
            yield column
        elif target.medium == "prompt":
            is_source = _SOURCE.fullmatch(name_words(name)) and count_values(column) >= _MIN_VALUES
            yield from [column] if is_source else []
        elif column.kind != "other" and count_values(column) >= _min_values(column):
            unnamed += [column] if name not in inputs or column.counts is not None else []

    def examined(names: Sequence[str]) -> list[tuple[str, bool | _Suspect]]:
        samples = _samples(dataset, table, drawn, units, names)
        return [(name, _identifies(dataset, table, name, own)) for name, own in samples]

    groups = in_groups([c.name for c in sorted(unnamed, key=lambda column: column.fractions)])
    threads = usable_cores() if len(groups) > 1 and dataset.rows >= BATCH_ROWS else 1
    suspects = {}
    for name, found in chain.from_iterable(in_order(examined, groups, threads)):
        if isinstance(found, _Suspect):
            suspects[name] = found
        elif found:
            yield dataset.columns[name]
    others = {name: column for name, column in dataset.columns.items() if name not in meant}
    counts = count_fixed(table, others, {name: own.pairs for name, own in suspects.items()})
    yield from (dataset.columns[n] for n, own in suspects.items() if counts[n] >= own.least)


class _Suspect(NamedTuple):
    """A column that is an id if it fixes at `least` so many others, among however many."""

    pairs: Pairs
    least: int


class _Sample(NamedTuple):
    """Some rows whose value in one column repeats, each time in another unit."""

    rows: Ints
    ids: Hashes
    outcomes: Floats
    """Their labels, recorded outputs and errors, in three columns with NaN for none."""


def _outcomes(dataset: Dataset, rows: Rows) -> Floats:
    label, nothing = dataset.vocabulary.label, np.full(len(rows.numbers), np.nan)
    labels = label.read(rows.cells) if label else nothing
    outputs = dataset.recorded_decisions(rows) if dataset.vocabulary.recorded else nothing
    errors = dataset.task.errors(outputs, labels)
    return np.column_stack([as_floats(labels), as_floats(outputs), errors])


def _samples(
    dataset: Dataset, table: Table, drawn: Mask, units: Ints, names: Sequence[str]
) -> Iterator[tuple[str, _Sample]]:
    """Of a column with very many values, all the rows of some. Of any other, random rows."""
    share, columns = _SAMPLE_ROWS / drawn.sum(), [dataset.columns[name] for name in names]
    # A date's hash can depend on the time zones in its batch, so whole batches are hashed.
    parts = {c.name: list[_Sample]() for c in columns if c.counts is None or c.dates.spelling}
    outcomes = [name for name in (dataset.target.label, dataset.target.prediction) if name]
    picked, their_outcomes = [], []
    for rows in table.batches([*names, *outcomes, *dataset.task.columns]):
        used, known = drawn[rows.numbers], _outcomes(dataset, rows)
        is_random = uniform(0, "repeated ids", rows.numbers) <= share
        if few := [name for name in names if name not in parts]:
            picked.append(Rows(rows.numbers, rows.cells.select(few)).where(is_random & used))
            their_outcomes.append(known[is_random & used])
        for column in (column for column in columns if column.name in parts):
            ids, is_filled = _hashed(column, rows.cells)
            wanted = is_random if column.counts is not None else ids / 2.0**64 <= share
            at = np.flatnonzero(wanted & used & is_filled)
            parts[column.name].append(_Sample(rows.numbers[at], ids[at], known[at]))
    random = joined_rows(picked) if picked else None
    for column in columns:
        if column.name in parts:
            numbers, ids, known = map(np.concatenate, zip(*parts[column.name], strict=True))
            at = np.arange(len(ids))
        else:
            assert random is not None
            numbers, (ids, is_filled) = random.numbers, _hashed(column, random.cells)
            known, at = np.concatenate(their_outcomes), np.flatnonzero(is_filled)
        at = at[first_in_unit(ids[at], units[numbers[at]], np.ones(len(at), dtype=bool))]
        _, index, counts = np.unique(ids[at], return_inverse=True, return_counts=True)
        if np.count_nonzero(counts > 1) >= _min_values(column):
            again = np.flatnonzero(counts[index] > 1)[: 2 * _SAMPLE_ROWS]
            at = at[again]
            yield column.name, _Sample(numbers[at], index[again].astype(np.uint64), known[at])


def _identifies(dataset: Dataset, table: Table, name: str, sample: _Sample) -> bool | _Suspect:
    is_amount = dataset.task.is_numeric
    alike = [intraclass_correlation(sample.ids, values, is_amount) for values in sample.outcomes.T]
    is_input = dataset.features is not None and name in dataset.features.used
    if max(alike) < (_TELLING if is_input else _ALIKE if dataset.features is None else -np.inf):
        return False
    traits = [column for item in dataset.target.protected for column in item.columns]
    if max(alike) < _ALIKE and _no_trait_is_fixed(dataset, table, traits, sample):
        return False
    meant = (name, dataset.target.label, dataset.target.prediction)
    others = sorted(dataset.features.used) if dataset.features else list(dataset.columns)
    others = [other for other in others if other not in meant][:_MAX_COMPARED]
    rows = table.pick(sample.rows, [name, *traits, *others])
    fixed = {
        other: correlation >= _FIXED
        for other, correlation in _correlations(dataset.columns, rows, sample.ids)
        if other != name
    }
    varied = [fixed[other] for other in others if other in fixed]
    is_most = 2 * sum(varied) > len(varied) and (sum(varied) > 1 or max(alike) >= _ALIKE)
    has_trait = any(fixed.get(trait) for trait in traits)
    # A county fixes its statistics and a score its grade, but neither fixes anybody's sex.
    may_be_person = has_trait or not any(trait in fixed for trait in traits)
    is_alike = max(alike) >= _ALIKE
    if is_input:  # The model may have been given it because it tells the outcome.
        is_id = is_most and not _is_quantity(dataset, name, rows, sample)
    else:
        is_id = (
            (is_most and (may_be_person or (dataset.features is not None and is_alike)))
            or (has_trait and is_alike)
            or (alike[2] >= _TELLING and not _is_quantity(dataset, name, rows, sample))
        )
    column = dataset.columns[name]
    is_suspect = has_trait or (may_be_person and is_alike and not is_input)
    if is_id or not is_suspect or column.fractions:
        return is_id
    is_ordered = column.kind == "number" and not column.doubt
    ids = column.stored(rows.cells) if is_ordered else sample.ids.astype(float)
    # A category has few values, and often comes with a name and a broader category.
    has_many = count_values(column) ** 2 >= dataset.rows
    least = (1 if max(alike) >= _FIXED else 2) if has_many else 3
    return _Suspect(Pairs.among(sample.rows, ids), least)


def _no_trait_is_fixed(
    dataset: Dataset, table: Table, traits: Sequence[str], sample: _Sample
) -> bool:
    """Whether some vary, and none stays the same. This spares comparing all the inputs."""
    if not traits:
        return False
    found = _correlations(dataset.columns, table.pick(sample.rows, traits), sample.ids)
    correlations = [correlation for _, correlation in found]
    return bool(correlations) and not any(item >= _FIXED for item in correlations)


def _correlations(
    columns: Mapping[str, Column], rows: Rows, ids: Hashes
) -> Iterator[tuple[str, float]]:
    """For each column that varies, how alike the rows with one id are in it."""
    for name in rows.cells.column_names:
        column = columns[name]
        is_amount = column.kind == "number" and column.fractions
        if is_amount:
            values = column.numbers(rows.cells)
        elif not is_comparable(column):
            continue
        else:
            values = pd.factorize(cell_hashes(column, rows.cells))[0].astype(float)
        if len(pd.unique(values)) > 1:
            yield name, intraclass_correlation(ids, values, is_amount)


def _is_quantity(dataset: Dataset, name: str, rows: Rows, sample: _Sample) -> bool:
    """Near values of a quantity have near outcomes. Those of an id do not."""
    column, known = dataset.columns[name], ~np.isnan(sample.outcomes[:, 0])
    if column.kind != "number":
        return False
    index = np.unique(column.numbers(rows.cells)[known], return_inverse=True)[1]
    means = np.bincount(index, sample.outcomes[known, 0]) / np.bincount(index)
    return bool(np.mean(np.diff(means) ** 2) <= means.var())

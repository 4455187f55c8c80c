"""How far a target's rows are copies of each other, or of its training data."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from certify.bounds.arrays import Mask
from certify.dataset.duplicates import (
    find_duplicates,
    find_media_overlap,
    find_overlap,
    first_of_equal_rows,
)
from certify.dataset.extras import Bound
from certify.dataset.identifiers import find_repeated_ids, name_words, names_a_case, names_a_person
from certify.dataset.independence import TOLERATED_DUPLICATES, text_hashes
from certify.dataset.prompt_copies import (
    find_prompt_overlap,
    prompt_column,
    repeated_prompts,
    review_templates,
)
from certify.dataset.sampling import Sampling
from certify.dataset.targets import Located, Opened, table_facts
from certify.dataset.value_labels import follow_value_labels
from certify.formats.generation import GENERATION
from certify.formats.setup import Independence, TableFacts
from certify.notices import Notice
from certify.statistics.records import DUPLICATE, IN_TRAINING
from certify.tables.base import Table
from certify.tables.columns import Column, profile
from certify.tables.readers import notes_on

_FEW = 0.01
"""So few of the rows may share a unit with the training data, if no pass rests on them."""
_DETECTABLE = 0.1


class Copies(NamedTuple):
    independence: Independence
    train_data: TableFacts | None
    flags: dict[str, Mask]
    """The rows that are copies, by the evidence column that marks them."""


def find_copies(
    located: Located,
    opened: Opened,
    drawn: Mask,
    notes: list[Notice],
    sampling: Sampling | None = None,
) -> Copies:
    """Find duplicates and overlap with the training data.

    What stands in the way of a verdict, besides the counts, is added to `notes`. A caller that has
    read the `sampling` gives it, so that it is not read again.
    """
    dataset, table, name = opened.dataset, opened.table, located.target.train_data
    sampling = sampling or Sampling.of(dataset, table)
    units = sampling.clusters
    stated, is_generation = units if dataset.target.unit else None, dataset.task.name == GENERATION
    if is_generation and (prompt := prompt_column(dataset, table)):
        duplicates = repeated_prompts(dataset, table, prompt, drawn, stated)
    else:
        duplicates = find_duplicates(dataset, table, drawn, stated)
    ids = find_repeated_ids(dataset, table, drawn & ~duplicates.rows, units)
    is_copied = duplicates.copies > TOLERATED_DUPLICATES * drawn.sum()
    if ids.column and is_copied and dataset.modality.reads_columns and not is_generation:
        # The copies void the bounds already, and those of common rows make an age look like an id.
        column = dataset.columns.get(ids.column)
        if column and not (names_a_person(column) or names_a_case(column, dataset.rows)):
            distinct = first_of_equal_rows(dataset, table, drawn & ~duplicates.rows)
            ids = ids._replace(column=find_repeated_ids(dataset, table, distinct, units).column)
    notes += [Notice("repeating-id", column=ids.column)] if ids.column else []
    if is_generation:
        found_in_prompts = review_templates(dataset, table, drawn & ~duplicates.rows, units)
        # An id that repeats already blocks a pass, and names the unit that templates would ask for.
        notes += [note for note in found_in_prompts if not (ids.column and note.effect == "voids")]
    found = Independence(
        drawn=int(drawn.sum()),
        units=sampling.unit_count,
        without_unit=int(sampling.without_unit.sum()),
        effective=sampling.effective,
        duplicates=duplicates.copies,
        in_training=None,
    )
    flags = {DUPLICATE: duplicates.rows | ids.rows}
    if "train_data" not in located.sources:
        return Copies(found, None, flags)

    if opened.model and dataset.media:
        other, bound = opened.extras.table("train_data", dataset, opened.model, labelled=False)
        columns, facts = bound.columns, table_facts(other, name, bound)
        overlap = find_media_overlap(Bound(table, dataset), drawn, Bound(other, bound))
    else:
        other = opened.extras.open("train_data", dataset).for_one_use()
        follow_value_labels(other, dataset.columns)
        columns, rows = profile(other)
        facts = table_facts(other, name, rows)
        find = find_prompt_overlap if is_generation else find_overlap
        overlap = find(dataset, table, drawn, other, columns)
    notes += [Notice("pretraining-unchecked")] if is_generation else []
    notes += notes_on(other, "train_data")
    if overlap.beyond_chance:
        notes.append(Notice("overlap-beyond-chance"))
    elif overlap.detectable < _DETECTABLE:
        notes.append(Notice("overlap-undetectable"))
    flags[IN_TRAINING] = overlap.rows | _shared_units(opened, drawn, other, columns, notes)
    return Copies(found.model_copy(update={"in_training": overlap.copies}), facts, flags)


def _shared_units(
    opened: Opened, drawn: Mask, training: Table, columns: Mapping[str, Column], notes: list[Notice]
) -> Mask:
    """The few rows whose unit, person or case is in the training data. Many block instead."""
    few = np.zeros(len(drawn), dtype=bool)
    unit, rows = opened.dataset.target.unit, opened.dataset.rows
    by_words = {name_words(name).replace(" ", ""): column for name, column in columns.items()}
    for name, column in opened.dataset.columns.items():
        other = columns.get(name) or by_words.get(name_words(name).replace(" ", ""))
        if other is None:
            notes += [Notice("units-unchecked", column=name)] if name == unit else []
            continue
        is_person = names_a_person(column) and not (_counts_rows(column) and _counts_rows(other))
        # Two tables that number their cases separately share the numbers in a short range.
        is_sparse = column.kind != "number" or column.high - column.low > 100 * rows
        if name == unit or is_person or (names_a_case(column, rows) and is_sparse):
            own, present = text_hashes(opened.table, column)
            theirs = text_hashes(training, other)[0]
            shared = np.isin(own, theirs) & present & drawn
            if shared.sum() > _FEW * drawn.sum():
                notes.append(
                    Notice("shared-units", column=name, values=len(np.unique(own[shared])))
                )
            else:
                few |= shared
    return few


def _counts_rows(column: Column) -> bool:
    """Whether it runs from 0 or 1 without a repeat, as a table's own row numbers do."""
    is_unique = column.counts is None or len(column.counts) == column.counts.total()
    is_dense = column.counts is None or column.high - column.low + 1 == len(column.counts)
    return column.kind == "number" and column.low in (0, 1) and is_unique and is_dense

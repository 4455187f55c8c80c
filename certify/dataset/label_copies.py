"""Finds the inputs that tell a model the true outcome, as they are or recoded one to one.

An input that merely predicts well is none: it has other values than the label has classes, or
departs from the label in some row.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from certify.bounds.arrays import Floats
from certify.dataset.binding import Dataset
from certify.dataset.outcomes import OutcomeColumn
from certify.dataset.trials import responses, spread
from certify.models.base import Model
from certify.tables.base import Rows, Table, in_groups
from certify.tables.columns import Column

_CHANCE = 1e-15
"""Among a million unrelated inputs, one then matches in one table of a billion."""
_ROWS = 2000
_FIRST_ROWS = 100
_MIN_AMOUNTS = 20
_ROUNDING = 1e-6
"""How far rescaled amounts may lie from their line, as a share of the largest one."""

_Pairs = Counter[tuple[int, str | None]]
"""The number of rows for each class and value."""


def label_copies(dataset: Dataset, model: Model, table: Table) -> tuple[str, ...]:
    """Return the inputs that copy the label, if the model's predictions depend on them."""
    label, features = dataset.vocabulary.label, dataset.features
    if label is None or features is None or not dataset.modality.reads_columns:
        return ()
    if label.classes is None and not dataset.task.is_numeric:
        return ()
    inputs = [dataset.columns[name] for name in features.inputs if name in features.used]
    find = _copied_amounts if label.classes is None else _copied_classes
    if not (copies := tuple(find(dataset, label, inputs, table))):
        return ()
    frame = features.frame(table.pick(spread(dataset.rows, _ROWS), list(features.inputs)).cells)
    others = frame.iloc[np.random.default_rng(0).permutation(len(frame))].reset_index(drop=True)
    swapped = frame.assign(**{name: others[name] for name in copies})
    is_ignored = np.array_equal(responses(model, frame), responses(model, swapped), equal_nan=True)
    return () if is_ignored else copies


def _copied_classes(
    dataset: Dataset, label: OutcomeColumn, inputs: list[Column], table: Table
) -> Iterator[str]:
    assert label.classes is not None
    sizes, counts = Counter[int](), label.column.counts or Counter[str]()
    for text, index in label.classes.items():
        sizes[index] += counts[text]
    wanted = sorted(filter(None, sizes.values()), reverse=True)
    suspects = [item for item in inputs if _has_such_counts(item, wanted, dataset.rows)]
    pairs = {item.name: _Pairs() for item in suspects}
    for names in in_groups(list(pairs)):
        for rows in table.batches([label.column.name, *names]):
            truths = label.read(rows.cells)
            known = ~np.isnan(truths)
            for name in (name for name in names if name in pairs):
                indices, texts = dataset.columns[name].encode(rows.cells)
                codes = truths[known].astype(np.int64) * len(texts) + indices[known]
                for code, count in zip(*np.unique(codes, return_counts=True), strict=True):
                    pairs[name][code // len(texts), texts[code % len(texts)]] += int(count)
                if not _is_one_to_one(_filled(pairs[name])):
                    del pairs[name]
            if not pairs.keys() & names:
                break
    for name, found in pairs.items():
        counted = found if _is_one_to_one(found) else _filled(found)  # A blank can be a class.
        if len(counted) == len(wanted) and _log_chance(list(counted.values())) < math.log(_CHANCE):
            yield name


def _has_such_counts(column: Column, sizes: list[int], rows: int) -> bool:
    """Whether its values could have as many rows as the classes. This reads no row."""
    if column.counts is None or len(sizes) < 2:
        return False
    blanks, unlabelled = rows - column.counts.total(), rows - sum(sizes)
    if not len(sizes) - 1 <= len(column.counts) <= len(sizes) + unlabelled:
        return False
    is_class = len(column.counts) < len(sizes)
    counts = sorted([*column.counts.values(), blanks * is_class], reverse=True)
    slack = 0 if is_class else blanks
    return all(count + slack >= size for count, size in zip(counts, sizes, strict=False))


def _filled(pairs: _Pairs) -> _Pairs:
    return Counter({pair: count for pair, count in pairs.items() if pair[1] is not None})


def _is_one_to_one(pairs: _Pairs) -> bool:
    return len({truth for truth, _ in pairs}) == len({value for _, value in pairs}) == len(pairs)


def _log_chance(sizes: list[int]) -> float:
    """That a column with these counts, shuffled, matches the label under some recoding."""
    recodings = sum(math.lgamma(count + 1) for count in Counter(sizes).values())
    return recodings + sum(math.lgamma(size + 1) for size in sizes) - math.lgamma(sum(sizes) + 1)


def _copied_amounts(
    dataset: Dataset, label: OutcomeColumn, inputs: list[Column], table: Table
) -> Iterator[str]:
    """Any two columns of distinct amounts match one to one, so only other units count."""
    numeric = [item.name for item in inputs if item.kind == "number" and not item.doubt]

    def amounts(name: str, cells: pa.Table) -> tuple[Floats, Floats]:
        truths, values = label.read(cells), dataset.columns[name].numbers(cells)
        known = np.isfinite(truths) & np.isfinite(values)
        return truths[known], values[known]

    def on_a_line(names: Sequence[str], rows: Rows) -> list[str]:
        return [name for name in names if _on_a_line(*amounts(name, rows.cells))]

    for names in in_groups(numeric):
        first = next(table.batches([label.column.name, *names], _FIRST_ROWS))
        if not (suspects := on_a_line(names, first)):
            continue
        rows = table.pick(spread(dataset.rows, _ROWS), [label.column.name, *suspects])
        for name in on_a_line(suspects, rows):
            if min(len(pd.unique(own)) for own in amounts(name, rows.cells)) >= _MIN_AMOUNTS:
                yield name


def _on_a_line(truths: Floats, values: Floats) -> bool:
    if not len(truths):
        return True
    with np.errstate(all="ignore"):
        x, y = values - values.mean(), truths - truths.mean()
        slope = x @ y / (x @ x) if np.ptp(values) else 0
        tolerance = min(_ROUNDING * np.abs(truths).max(), 100 * _ROUNDING * np.ptp(truths))
        return bool(not np.ptp(truths) or np.abs(y - slope * x).max() <= tolerance)

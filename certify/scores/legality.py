"""Inputs that must not be used, and documents that must exist."""

from collections.abc import Iterator, Sequence

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.declared import present_columns
from certify.inputs.layout import Layout
from certify.scores.batch import Batch
from certify.scores.lookalikes import lookalikes
from certify.scores.outcomes import moved
from certify.scores.registry import Prepare, Scores, each_of, register
from certify.scores.search import one_of
from certify.scores.study import Study
from certify.stats.arrays import Floats, Ints
from certify.text import joined, listed, quoted

_TRIES = 16


def _used(layout: Layout, name: str) -> list[str]:
    assert layout.features is not None
    columns = present_columns(layout.target, name, layout.columns)
    return [column for column in columns if column in layout.features.used]


def _review_prohibited(study: Study, *, prohibited: Sequence[str]) -> None:
    layout = study.layout
    for name in prohibited:
        if (columns := _used(layout, name)) and len(study.space.distinct(columns)) < 2:
            raise DoesNotFit(
                f"The data has one value of {quoted(name)}, so its influence cannot show. Supply "
                "rows with other values."
            )
        assert layout.features is not None
        for column in columns:
            study.notes += layout.features.inputs[column].untried(layout.rows)
        study.notes += lookalikes(
            layout, name, present_columns(layout.target, name, layout.columns)
        )
    if absent := [name for name in prohibited if not _used(layout, name)]:
        study.notes.append(
            f"The model does not use {listed(absent, word='or')}, so that can have no influence. "
            "That much holds by construction, and shows nothing about proxies."
        )


def _other_values(batch: Batch, columns: list[str]) -> Iterator[Ints]:
    """Every value if there are few. Else the most common ones, the extremes, and some at random."""
    space = batch.space
    values = space.distinct(columns)
    if len(values) <= _TRIES:
        fixed = list(values)
    else:
        fixed = list(values[: _TRIES // 2])
        if columns[0] in space.quantities:
            held = space.quantities[columns[0]].read(space.pool)
            fixed[-2:] = np.nanargmin(held), np.nanargmax(held)
        for turn in range(_TRIES // 2):
            yield one_of(values[len(fixed) - 2 :], batch.uniform(f"other/{columns[0]}/{turn}"))
    yield from (np.full(batch.size, donor) for donor in fixed)


def _is_swayed(batch: Batch, columns: list[str]) -> Floats:
    frame, answers, swayed = batch.inputs, batch.predictions, np.zeros(batch.size, dtype=bool)
    if columns:
        own = batch.support(frame)
        for donors in _other_values(batch, columns):
            batch.space.lend(frame, columns, donors)
            swayed |= moved(batch, own, batch.support(frame))
            if batch.layout.has_probabilities:
                swayed |= moved(batch, answers, batch.predict(frame))
    return swayed.astype(float)


@register(prepare=Prepare(_review_prohibited), alters=True)
def prohibited_influence(batch: Batch, *, prohibited: Sequence[str]) -> Scores:
    """For each prohibited input, 1 where another value moves the answer or its probability."""
    return each_of({name: _is_swayed(batch, _used(batch.layout, name)) for name in prohibited})


def _find_documents(study: Study, *, required: Sequence[str]) -> int:
    paths = {name: study.subject.extras.document(name) for name in required}
    if missing := [name for name, path in paths.items() if not (path and path.stat().st_size)]:
        study.remarks.append(
            f"Missing or empty: {joined(missing, 50)}. List each in the target, as "
            f'"documents: {{{missing[0]}: FILE}}".'
        )
    return len(missing)


@register(prepare=Prepare(_find_documents))
def missing_documents(batch: Batch, *, prepared: int) -> Scores:
    """How many required documents are absent or empty. It is the same for every row."""
    return Scores(np.full(batch.size, prepared))

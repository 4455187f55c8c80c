"""Inputs that must not be used, and documents that must exist or that an evaluator must read."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats
from certify.dataset.binding import Dataset
from certify.dataset.candidates import model_marks
from certify.notices import Notice
from certify.scores.batch import Batch, moved
from certify.scores.counterfactuals import Substitution, review_values
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, each_of, register

_RANDOM_TRIES = 8


def _review_prohibited(dataset: Dataset, *, prohibited: Sequence[str]) -> Iterator[Notice]:
    return review_values(dataset, prohibited)


def _with_other_values(batch: Batch, name: str) -> Iterator[pd.DataFrame]:
    """The rows with each example's values, and with some at random if the data has more."""
    carried, frame = batch.dataset.carried(name), batch.inputs
    substitution = Substitution(carried.examples, frame)
    for choice in np.unique(substitution.kinds, return_index=True)[1]:
        substitution.apply(frame, int(choice))
        yield frame
    for turn in range(0 if carried.examples.is_complete else _RANDOM_TRIES):
        donors = batch.space.any_row(batch.uniform(f"other/{name}/{turn}"))
        batch.space.lend(frame, carried.inputs, donors)
        yield frame


def _is_swayed(batch: Batch, name: str) -> Floats:
    predictions, swayed = batch.predictions, np.zeros(batch.size, dtype=bool)
    if batch.dataset.carried(name).inputs:
        own = batch.support(batch.inputs)
        for frame in _with_other_values(batch, name):
            swayed |= moved(batch, own, batch.support(frame))
            if batch.dataset.has_probabilities:
                swayed |= moved(batch, predictions, batch.predict(frame))
    return swayed.astype(float)


@register(review=_review_prohibited, alters=True)
def prohibited_influence(batch: Batch, *, prohibited: Sequence[str]) -> Scores:
    """For each prohibited input, 1 where another value moves the prediction or its probability."""
    return each_of({name: _is_swayed(batch, name) for name in prohibited})


def _find_documents(context: PrepareContext, *, required: Sequence[str]) -> int:
    documents = context.subject.extras.documents
    if missing := [name for name in required if not documents.is_supplied(name)]:
        context.remarks.append(Notice("documents-missing", names=missing))
    else:
        context.notes.append(Notice("documents-unread"))
    return len(missing)


@register(prepare=Prepare(_find_documents))
def missing_documents(batch: Batch, *, prepared: int) -> Scores:
    """How many required documents are absent or empty. It is the same for every row."""
    return Scores(np.full(batch.size, prepared))


def _find_answer(
    context: PrepareContext, *, question: str, document: str, only_if: str | None = None
) -> bool:
    """`document` is only the form's proposal."""
    extras, target = context.subject.extras, context.dataset.target
    marks = partial(model_marks, target, extras.sources.get("model"), extras.facts)
    context.answer = extras.documents.answer(context.requirement, question, only_if, marks)
    return context.answer.result == "not met"


@register(prepare=Prepare(_find_answer))
def unmet_item(batch: Batch, *, prepared: bool) -> Scores:
    """1 if the evaluator found a checklist item not met. It is the same for every row."""
    return Scores(np.full(batch.size, float(prepared)))

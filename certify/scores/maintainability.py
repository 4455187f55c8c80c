"""What a new version of a model breaks."""

import logging
from collections.abc import Iterable

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Mask
from certify.bounds.draws import uniform
from certify.dataset.binding import Dataset
from certify.dataset.extras import Version
from certify.dataset.trials import MAX_TRIAL_ROWS, responses, spread
from certify.errors import DoesNotFit
from certify.formats.tolerances import ErrorTolerance
from certify.models.base import Model
from certify.notices import Notice
from certify.scores.batch import Batch, review_tolerance
from certify.scores.predictions import BatchPredictions
from certify.scores.preparation import PrepareContext
from certify.scores.registry import Prepare, Scores, register

_KEPT = 0.9


def _uses_previous(dataset: Dataset, against: str | None) -> bool:
    return against == "previous" or (against is None and bool(dataset.target.previous_model))


def _review(
    dataset: Dataset, *, against: str | None = None, tolerance: ErrorTolerance | None = None
) -> Iterable[Notice]:
    key = "previous_model" if _uses_previous(dataset, against) else "train_data"
    if getattr(dataset.target, key) is None:
        if against is None:
            raise DoesNotFit(Notice("needs-other-version"))
        raise DoesNotFit(Notice("needs-named-version", key=key))
    return review_tolerance(dataset, tolerance=tolerance)


def _is_copy(context: PrepareContext, version: Version) -> bool:
    """Saving a model again changes its digest, but none of its probabilities or amounts.

    Two versions may well agree on decisions, so a few distinct values show nothing.
    """
    rows = context.subject.table.pick(spread(context.dataset.rows, MAX_TRIAL_ROWS))
    own, other = (
        responses(model, BatchPredictions(dataset, model, rows).frame)
        for model, dataset in ((context.model, context.dataset), version)
    )
    is_graded = len(np.unique(own)) > max(2, len(context.dataset.outcomes.classes)) + 1
    return is_graded and np.allclose(own, other, rtol=1e-6, atol=1e-6, equal_nan=True)


def _previous(context: PrepareContext) -> Version:
    extras = context.subject.extras
    version, facts = extras.open_previous()
    if version.dataset.task.name != context.dataset.task.name:
        raise DoesNotFit(Notice("versions-differ-in-task"))
    same_file = facts.sha256 and extras.facts and facts.sha256 == extras.facts.sha256
    if same_file or _is_copy(context, version):
        raise DoesNotFit(Notice("previous-is-same-model"))
    own = [note for note in version.dataset.notes if note not in context.dataset.notes]
    context.notes += [Notice.of(note).about("previous_model") for note in own]
    context.columns += version.dataset.needed_columns
    context.remarks.append(Notice("compared-with-previous", name=facts.name))
    if facts.name in facts.files:  # The run's digest of a further file covers only that file.
        context.remarks.append(Notice("previous-model-modules", sha256=facts.sha256))
    return version


def _trained(context: PrepareContext, inputs: pd.DataFrame, labels: Floats) -> Model:
    try:
        return context.model.retrained(inputs, labels, context.seed)
    except ValueError as error:
        # The message may quote the data, so it stays out of the report.
        logging.getLogger("certify").warning("Training the model again failed: %s", error)
        raise DoesNotFit(Notice("retraining-failed")) from error


def _learns(
    context: PrepareContext, retrained: Model, inputs: pd.DataFrame, labels: Floats
) -> bool:
    """A model that training leaves as it was must at least change when the labels are shuffled."""
    trial = inputs.iloc[spread(len(inputs), MAX_TRIAL_ROWS)]
    before = responses(context.model, trial)

    def changes(model: Model) -> bool:
        return not np.array_equal(before, responses(model, trial), equal_nan=True)

    order = np.argsort(uniform(context.seed, "shuffled labels", np.arange(len(labels))))
    return changes(retrained) or changes(_trained(context, inputs, labels[order]))


def _retrained(context: PrepareContext) -> Version:
    if not context.model.signature.can_retrain:
        raise DoesNotFit(Notice("cannot-retrain"))
    training = context.other_table("train_data", labelled=True)
    order = context.shuffled(training, "retraining")
    batch = context.batch_of(training, order[: max(1, int(_KEPT * len(order)))])
    known = ~np.isnan(batch.labels)
    if not batch.is_regression:
        known &= batch.labels < len(context.model.signature.classes)
    inputs, labels = batch.inputs[known], batch.labels[known]
    model = _trained(context, inputs, labels)
    if not _learns(context, model, inputs, labels):
        raise DoesNotFit(Notice("retraining-learns-nothing"))
    context.remarks.append(Notice("compared-with-retrained", rows=len(labels), total=len(order)))
    return Version(model, context.dataset)


def _other_version(context: PrepareContext, *, against: str | None = None) -> Version:
    return _previous(context) if _uses_previous(context.dataset, against) else _retrained(context)


@register(review=_review, prepare=Prepare(_other_version), random=True)
def turned_wrong(
    batch: Batch,
    *,
    prepared: Version,
    against: str | None = None,
    tolerance: ErrorTolerance | None = None,
) -> Scores:
    """Among the rows that the earlier version gets right, 1 where the later one is wrong."""

    def is_right(answers: Floats, labels: Floats) -> Mask:
        return ~np.isnan(answers) & ~batch.task.is_wrong(answers, labels, tolerance)

    other = BatchPredictions(prepared.dataset, prepared.model, batch.rows)
    versions = [(batch.predictions, batch.labels), (other.predictions, other.labels)]
    earlier, later = reversed(versions) if _uses_previous(batch.dataset, against) else versions
    return Scores(np.where(np.isnan(later[0]), np.nan, ~is_right(*later)), among=is_right(*earlier))

"""What a new version of a model breaks."""

import logging
from collections.abc import Iterable

import numpy as np
import pandas as pd

from certify.bounds.arrays import Floats, Mask
from certify.bounds.draws import uniform
from certify.dataset.binding import Layout
from certify.dataset.extras import Version
from certify.dataset.trials import MAX_TRIAL_ROWS, responses, spread
from certify.errors import DoesNotFit
from certify.models.base import Model
from certify.notices import Notice
from certify.scores.batch import Batch, differ, review_tolerance
from certify.scores.predictions import Answers
from certify.scores.preparation import Study
from certify.scores.registry import Prepare, Scores, register

_KEPT = 0.9


def _uses_previous(layout: Layout, against: str | None) -> bool:
    return against == "previous" or (against is None and bool(layout.target.previous_model))


def _review(
    layout: Layout, *, against: str | None = None, tolerance: float | None = None
) -> Iterable[Notice]:
    key = "previous_model" if _uses_previous(layout, against) else "train_data"
    if getattr(layout.target, key) is None:
        if against is None:
            raise DoesNotFit(Notice("needs-other-version"))
        raise DoesNotFit(Notice("needs-named-version", key=key))
    return review_tolerance(layout, tolerance=tolerance)


def _is_copy(study: Study, version: Version) -> bool:
    """Saving a model again changes its digest, but none of its probabilities or amounts.

    Two versions may well agree on decisions, so a few distinct values show nothing.
    """
    rows = study.subject.table.pick(spread(study.layout.rows, MAX_TRIAL_ROWS))
    own, other = (
        responses(model, Answers(layout, model, rows).frame)
        for model, layout in ((study.model, study.layout), version)
    )
    is_graded = len(np.unique(own)) > max(2, len(study.layout.outcomes.classes)) + 1
    return is_graded and np.allclose(own, other, rtol=1e-6, atol=1e-6, equal_nan=True)


def _previous(study: Study) -> Version:
    extras = study.subject.extras
    version, facts = extras.open_previous()
    if version.layout.outcomes.task != study.layout.outcomes.task:
        raise DoesNotFit(Notice("versions-differ-in-task"))
    same_file = facts.sha256 and extras.facts and facts.sha256 == extras.facts.sha256
    if same_file or _is_copy(study, version):
        raise DoesNotFit(Notice("previous-is-same-model"))
    own = [note for note in version.layout.notes if note not in study.layout.notes]
    study.notes += [Notice.of(note).about("previous_model") for note in own]
    study.columns += version.layout.needed_columns
    study.remarks.append(Notice("compared-with-previous", name=facts.name))
    return version


def _trained(study: Study, inputs: pd.DataFrame, labels: Floats) -> Model:
    try:
        return study.model.retrained(inputs, labels, study.seed)
    except ValueError as error:
        # The message may quote the data, so it stays out of the report.
        logging.getLogger("certify").warning("Training the model again failed: %s", error)
        raise DoesNotFit(Notice("retraining-failed")) from error


def _learns(study: Study, retrained: Model, inputs: pd.DataFrame, labels: Floats) -> bool:
    """A model that training leaves as it was must at least change when the labels are shuffled."""
    trial = inputs.iloc[spread(len(inputs), MAX_TRIAL_ROWS)]
    before = responses(study.model, trial)

    def changes(model: Model) -> bool:
        return not np.array_equal(before, responses(model, trial), equal_nan=True)

    order = np.argsort(uniform(study.seed, "shuffled labels", np.arange(len(labels))))
    return changes(retrained) or changes(_trained(study, inputs, labels[order]))


def _retrained(study: Study) -> Version:
    if not study.model.signature.can_retrain:
        raise DoesNotFit(Notice("cannot-retrain"))
    training = study.other_table("train_data", labelled=True)
    order = study.shuffled(training, "retraining")
    batch = study.batch_of(training, order[: max(1, int(_KEPT * len(order)))])
    known = ~np.isnan(batch.labels)
    if not batch.is_regression:
        known &= batch.labels < len(study.model.signature.classes)
    inputs, labels = batch.inputs[known], batch.labels[known]
    model = _trained(study, inputs, labels)
    if not _learns(study, model, inputs, labels):
        raise DoesNotFit(Notice("retraining-learns-nothing"))
    study.remarks.append(Notice("compared-with-retrained", rows=len(labels), total=len(order)))
    return Version(model, study.layout)


def _other_version(study: Study, *, against: str | None = None) -> Version:
    return _previous(study) if _uses_previous(study.layout, against) else _retrained(study)


@register(review=_review, prepare=Prepare(_other_version), random=True)
def turned_wrong(
    batch: Batch, *, prepared: Version, against: str | None = None, tolerance: float | None = None
) -> Scores:
    """Among the rows that the earlier version gets right, 1 where the later one is wrong."""

    def is_right(answers: Floats, labels: Floats) -> Mask:
        return ~np.isnan(answers) & ~differ(batch, answers, labels, tolerance)

    other = Answers(prepared.layout, prepared.model, batch.rows)
    versions = [(batch.predictions, batch.labels), (other.predictions, other.labels)]
    earlier, later = reversed(versions) if _uses_previous(batch.layout, against) else versions
    return Scores(np.where(np.isnan(later[0]), np.nan, ~is_right(*later)), among=is_right(*earlier))

"""What a new version of a model breaks."""

import logging
from collections.abc import Iterable

import numpy as np

from certify.errors import DoesNotFit
from certify.inputs.extras import Version
from certify.inputs.layout import Layout
from certify.scores.answers import Answers
from certify.scores.batch import Batch
from certify.scores.outcomes import differ, review_tolerance
from certify.scores.registry import Prepare, Scores, register
from certify.scores.study import Study
from certify.stats.arrays import Floats, Mask
from certify.text import plural

_KEPT = 0.9


def _uses_previous(layout: Layout, against: str | None) -> bool:
    return against == "previous" or (against is None and bool(layout.target.previous_model))


def _review(
    layout: Layout, *, against: str | None = None, tolerance: float | None = None
) -> Iterable[str]:
    key = "previous_model" if _uses_previous(layout, against) else "train_data"
    if getattr(layout.target, key) is None:
        either = '"previous_model: FILE" or ' if against is None else ""
        raise DoesNotFit(f'It needs another version. Add {either}"{key}: FILE" to the target.')
    return review_tolerance(layout, tolerance=tolerance)


def _previous(study: Study) -> Version:
    extras = study.subject.extras
    version, facts = extras.open_previous()
    if facts.sha256 and extras.facts and facts.sha256 == extras.facts.sha256:
        raise DoesNotFit("previous_model is the model itself. Name the version before it.")
    if version.layout.outcomes.task != study.layout.outcomes.task:
        raise DoesNotFit("One version gives classes and the other numbers.")
    known = study.layout.notes
    study.notes += [f"For previous_model: {n}" for n in version.layout.notes if n not in known]
    study.columns += version.layout.needed_columns
    study.remarks.append(f"The earlier version is {facts.name}, and the later is this model.")
    return version


def _retrained(study: Study) -> Version:
    if not study.model.signature.can_retrain:
        raise DoesNotFit(
            'A model of this kind cannot be trained again here. Add "previous_model: FILE" to the '
            "target."
        )
    training = study.other_table("train_data", labelled=True)
    order = study.shuffled(training, "retraining")
    batch = study.batch_of(training, order[: max(1, int(_KEPT * len(order)))])
    known = ~np.isnan(batch.labels)
    if not batch.is_regression:
        known &= batch.labels < len(study.model.signature.classes)
    try:
        model = study.model.retrained(batch.inputs[known], batch.labels[known], study.seed)
    except ValueError as error:
        # The message may quote the data, so it stays out of the report.
        logging.getLogger("certify").warning("Training the model again failed: %s", error)
        raise DoesNotFit(
            "The model could not be trained again on train_data. Supply rows that it can learn "
            'from, or add "previous_model: FILE" to the target.'
        ) from error
    study.remarks.append(
        "The earlier version is this model. The later was trained by the same recipe on "
        f"{plural(int(known.sum()), 'random row')} of the training data's {len(order):,}."
    )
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

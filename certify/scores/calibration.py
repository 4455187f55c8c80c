"""Whether a model's probabilities can be taken at their word."""

from collections.abc import Iterator

import numpy as np

from certify.formats.setup import Outcomes
from certify.inputs.layout import Layout
from certify.inputs.spelling import Matcher
from certify.notices import Notice
from certify.scores.answers import require_probabilities
from certify.scores.batch import Batch
from certify.scores.outcomes import SIDES, chosen_classes
from certify.scores.registry import Scores, register


def _is_about_own_prediction(outcomes: Outcomes, outcome: str | None) -> bool:
    return outcome is None and not outcomes.favorable and len(outcomes.classes) > 2


def _classes(layout: Layout, outcome: str | None) -> list[int] | None:
    """Return the classes whose probability is meant, or None for each row's own prediction."""
    if _is_about_own_prediction(layout.outcomes, outcome):
        return None
    return chosen_classes(layout, outcome, symmetric=True)


def deciding_probability(
    outcomes: Outcomes, threshold: float | None, outcome: str | None
) -> float | None:
    """Return the probability from which the outcome is predicted, if there is one."""
    if _is_about_own_prediction(outcomes, outcome):
        return None
    if threshold is None:
        return 0.5
    if outcome is None or (
        len(outcomes.favorable) == 1 and Matcher(outcomes.favorable).find(outcome) is not None
    ):
        return threshold
    # A row at the threshold itself gets the favorable outcome, and so not the other one.
    return 1 - threshold + 1e-12 if len(outcomes.classes) == 2 else 0.5


def _review(layout: Layout, *, outcome: str | None = None) -> Iterator[Notice]:
    require_probabilities(layout)
    if (classes := _classes(layout, outcome)) is None:
        yield Notice("probabilities-of-own-prediction")
    elif classes != layout.favorable:
        yield Notice("probabilities-of", classes=[layout.outcomes.classes[at] for at in classes])


@register(review=_review)
def stated_probability(batch: Batch, *, bands: int, outcome: str | None = None) -> Scores:
    """The outcome's probability, and whether it came true. The statistic forms the `bands`."""
    if (classes := _classes(batch.layout, outcome)) is None:
        probabilities, came_true = batch.support(batch.inputs), batch.labels == batch.predictions
    else:
        probabilities, came_true = batch.probability(classes), np.isin(batch.labels, classes)
    return Scores(
        probabilities.clip(0, 1), parts=(came_true.astype(float), SIDES), label_decides=["parts"]
    )
